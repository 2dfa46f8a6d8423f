"""Record each random draw with the state that it starts from, for `jaxcheck seeds`."""
