"""Follow JAX's random keys, and find those that are consumed twice."""
