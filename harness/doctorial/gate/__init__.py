"""`run` and `check` as a gate: the pages that a git change touches, the check before a run, and the reports for CI."""
