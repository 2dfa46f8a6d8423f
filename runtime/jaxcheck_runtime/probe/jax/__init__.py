"""Instrumentation of JAX."""
