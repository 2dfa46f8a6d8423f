"""An abstract interpreter that records what each function call does."""
