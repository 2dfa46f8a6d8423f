"""Compare two traces."""
