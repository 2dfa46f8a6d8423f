"""Redirect the script's file operations into its sandbox."""
