"""The console, and the reports for people and for CI. They read events and results in which secrets are masked."""
