"""Settings: how they are read, and the groups of keys that commands share. Imports no JAX."""
