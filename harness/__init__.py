"""Runs the tagged shell blocks of Markdown tutorials as tests."""
