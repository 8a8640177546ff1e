"""Console, JSON and JUnit: each reads the same events, in which secrets are already masked."""
