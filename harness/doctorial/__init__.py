"""Runs the tagged shell and Python blocks of tutorials as tests."""

__version__ = "0.1.0"
