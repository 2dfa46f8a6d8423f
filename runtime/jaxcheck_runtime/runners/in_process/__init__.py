"""Run one step in this process, on copies of its arguments."""
