"""A Google Cloud project with a TPU cluster, played by local processes. docs/emulator.md says how far."""
