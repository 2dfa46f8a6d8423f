"""What jaxcheck knows about other libraries. Tests hold these against the real ones."""
