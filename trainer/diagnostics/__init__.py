"""Metrics for Google's ML Diagnostics, JAX profiles, and the command that reads both back."""
