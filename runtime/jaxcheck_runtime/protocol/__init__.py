"""Data that the probe and the controller exchange."""
