"""Read the state of the process. Nothing here installs a hook."""
