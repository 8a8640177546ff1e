"""Stands in for pathwaysutils in a pod. Without `initialize()`, JAX has no "proxy" backend and fails, as it would."""

import importlib
import os


def is_pathways_backend_used() -> bool:
    return "proxy" in os.environ.get("JAX_PLATFORMS", "")


def initialize() -> None:
    """Give JAX a CPU device for every chip of the slice."""
    config = importlib.import_module("jax").config
    if "proxy" in (config.jax_platforms or "") and "DOCTORIAL_SLICE_CHIPS" in os.environ:
        config.update("jax_platforms", "cpu")
        config.update("jax_num_cpu_devices", int(os.environ["DOCTORIAL_SLICE_CHIPS"]))
