"""Runs the tagged shell blocks of Markdown tutorials as tests."""

__version__ = "0.1.0"
