"""Join the hosts of a workload, from the variables that its pods get."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import Any

from trainer.errors import InputError


def start() -> None:
    """Make every device of the workload visible. Call it before anything touches a device."""
    if "proxy" in os.environ.get("JAX_PLATFORMS", "").split(","):
        _start_pathways()
    elif (arguments := distributed_arguments(os.environ)) is not None:
        import jax

        # The service would swallow SIGTERM, and nothing here asks it whether one came.
        jax.config.update("jax_enable_preemption_service", False)
        if not any(name.lower().endswith("_proxy") and name.lower() != "no_proxy" for name in os.environ):
            jax.config.update("jax_check_proxy_envs", False)  # it would warn of no_proxy alone
        jax.distributed.initialize(**arguments)


def distributed_arguments(environment: Mapping[str, str]) -> dict[str, Any] | None:
    """The arguments of `jax.distributed.initialize`, or None for a host on its own."""
    count = len([name for name in environment.get("TPU_WORKER_HOSTNAMES", "").split(",") if name.strip()])
    if count < 2:
        return None
    address = environment.get("JAX_COORDINATOR_ADDRESS")
    if not address:
        return {}  # JAX finds the coordinator of a GKE slice itself
    worker = environment.get("TPU_WORKER_ID", "")
    if not worker.isdecimal() or int(worker) >= count:
        raise InputError(f"TPU_WORKER_ID is {worker!r}, but TPU_WORKER_HOSTNAMES calls for 0 to {count - 1}. Set it.")
    host, _, port = address.rpartition(":")
    if not host or not port.isdecimal():
        raise InputError(f"JAX_COORDINATOR_ADDRESS is {address!r}. Set it to HOST:PORT of the first host.")
    arguments = {
        "coordinator_address": address,
        "num_processes": count,
        "process_id": int(worker),
        "cluster_detection_method": "deactivate",  # detection may ask the metadata server
    }
    if host in ("127.0.0.1", "localhost", "[::1]") and "JAX_COORDINATOR_BIND_ADDRESS" not in environment:
        arguments["coordinator_bind_address"] = address  # JAX's default is every interface
    return arguments


def _start_pathways() -> None:
    try:
        import pathwaysutils
    except ModuleNotFoundError as error:
        raise InputError(
            f"JAX_PLATFORMS=proxy asks for Pathways, but the image lacks {error.name}. "
            "Add `pip install pathwaysutils` to the image, or submit with `xpk workload create`."
        ) from None
    pathwaysutils.initialize()


def is_first() -> bool:
    import jax

    return jax.process_index() == 0


def wait_for_all(name: str) -> None:
    import jax
    from jax.experimental import multihost_utils

    if jax.process_count() > 1:
        multihost_utils.sync_global_devices(name)


def on_all(holds: bool) -> bool:
    """Whether a condition holds on every host, so that all of them take the same branch."""
    import jax
    import numpy as np
    from jax.experimental import multihost_utils

    return holds if jax.process_count() == 1 else bool(multihost_utils.process_allgather(np.uint32(holds)).all())
