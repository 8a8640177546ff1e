"""Chooses the pages that a git change touches. When it cannot tell, it chooses them all."""
