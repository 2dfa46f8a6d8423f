"""Analyses over the linked project that several rules share."""
