"""Examples from files or generators, and batches that depend only on the seed and the step. Imports no JAX."""
