"""Record what the script evaluates, prints, logs and saves."""
