"""Execute a run and return its trace."""
