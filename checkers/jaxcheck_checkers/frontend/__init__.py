"""Each file reduced, on its own, to plain data that can be cached."""
