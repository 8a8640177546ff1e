"""ML Diagnostics."""
