"""Stands in for pathwaysutils in an image that asked for it and was not given it.

`_tpu_host` adds `initialize()`, as it does to the real one. Without that call JAX has no "proxy" backend, and fails.
"""

import os


def is_pathways_backend_used() -> bool:
    return "proxy" in os.environ.get("JAX_PLATFORMS", "")
