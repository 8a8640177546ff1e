"""What a project's own programs accept, read from their source. None of it is imported or run."""
