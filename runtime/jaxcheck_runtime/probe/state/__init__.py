"""Find the values that a run is compared on."""
