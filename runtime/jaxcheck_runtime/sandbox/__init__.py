"""Isolate the file system writes of a run."""
