"""Find a script's checkpoints, and carry the state that they lack into a resumed run."""
