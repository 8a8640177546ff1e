"""The machine on which the page's shell runs: what it sees, its home and its sudo."""
