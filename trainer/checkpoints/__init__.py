"""Checkpoints: `folders` finds and describes them without JAX, and `arrays` moves their contents with Orbax."""
