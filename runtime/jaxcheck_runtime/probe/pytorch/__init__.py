"""Instrumentation of PyTorch."""
