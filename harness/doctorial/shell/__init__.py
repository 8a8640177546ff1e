"""One bash on a terminal: statements, verdicts, prompts, timeouts and teardown."""
