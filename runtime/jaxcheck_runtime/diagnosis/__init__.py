"""Find the root cause of a divergence by experiment."""
