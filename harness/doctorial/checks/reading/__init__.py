"""Reads a page as one shell would, and the repository around it, without running either. The rules judge the result."""
