"""Checkpoints: `folders` finds and describes them without JAX, and `arrays` moves their contents with Orbax.

A training run keeps them in its folder (`run`) and on RAM disks (`ramdisk`), and `tiers` chooses between those.
"""
