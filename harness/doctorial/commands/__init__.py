"""What a statement runs: its wrappers taken off, its nested scripts read, and its values followed. Runs nothing."""
