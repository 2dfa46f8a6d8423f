"""The runtime half: launch -> probe -> trace -> compare -> explain."""
