"""Join the hosts of a workload, from the variables that its pods get."""

from __future__ import annotations

import os
import signal
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from trainer import files
from trainer.config.groups import TrainingKeys
from trainer.errors import Failure, InputError

_SECONDS_TO_JOIN = 300


def start(training: TrainingKeys | None = None) -> None:
    """Make every device of the workload visible. Call it before anything touches a device."""
    is_pathways = "proxy" in os.environ.get("JAX_PLATFORMS", "").split(",")
    if training and training.enable_multi_tier_checkpointing:
        if is_pathways:
            raise InputError("multi-tier checkpointing needs a process on each host. Submit without Pathways.")
        _join_through_replicator(training)
    elif is_pathways:
        _start_pathways()
    elif has_peers(os.environ):
        _configure_jax().distributed.initialize()


def _configure_jax() -> Any:
    import jax

    # The service swallows SIGTERM, so it stays off until `sigterm_watch`, when there is something to save.
    jax.config.update("jax_enable_preemption_service", False)
    if not any(name.lower().endswith("_proxy") and name.lower() != "no_proxy" for name in os.environ):
        jax.config.update("jax_check_proxy_envs", False)  # it would warn of no_proxy alone
    return jax


def _join_through_replicator(config: TrainingKeys) -> None:
    """GKE gives each node the rank that its RAM disk had, and stages the checkpoint to resume from."""
    folder = files.locate(config.local_checkpoint_directory or "")
    advice = f"Submit with --mtc-enabled --ramdisk-directory={folder}, or gcluster's --gke-mtc-* flags."
    if str(folder).startswith("gs://") or not folder.is_dir():
        raise InputError(f"local_checkpoint_directory={folder}: no RAM disk is mounted there. {advice}")
    if not (folder / "jax-init-info.txt").exists():
        print(f"waiting for GKE to write {folder}/jax-init-info.txt, which it does only on a RAM disk", flush=True)
    _configure_jax()
    from orbax.checkpoint.experimental.emergency.multi_tier_checkpointing import initialization

    # Orbax counts the slices, and names as a node's peers those at its place in the others. GKE repairs a slice as a
    # whole, so a copy within it would be lost with the original.
    try:
        initialization.initialize_multi_tier_checkpointing(
            folder,
            run_name=config.run_name,
            backup_interval_minutes=config.multi_tier_checkpointing_backup_interval_minutes,
            backup_interval_steps=config.multi_tier_checkpointing_backup_interval_steps,
            jax_initialization_timeout_seconds=_SECONDS_TO_JOIN,
        )
    except TimeoutError as error:
        raise Failure(f"GKE's replicator does not answer in {folder} ({error}). {advice}") from None


def has_peers(environment: Mapping[str, str]) -> bool:
    """Whether this is one of several hosts. A pod's variables tell, and on a TPU VM its metadata server does."""
    has_slices = environment.get("MEGASCALE_NUM_SLICES", "") not in ("", "1")
    if environment.get("TPU_PROCESS_BOUNDS") == "1,1,1" and not has_slices:
        return False  # which gives a process one host's chips, apart from the slice
    if names := environment.get("TPU_PROCESS_ADDRESSES") or environment.get("TPU_WORKER_HOSTNAMES"):
        return "," in names.strip(", ") or has_slices
    return environment.get("JAX_PLATFORMS") != "cpu" and _workers_of_vm() > 1


def _workers_of_vm() -> int:
    """As `jax.distributed` would count them. A lone one skips that call, which needs the VM's own network."""
    from jax._src import cloud_tpu_init, clusters

    if not cloud_tpu_init.running_in_cloud_tpu_vm:
        return 1
    kinds = (kind for kind in clusters.ClusterEnv._cluster_types if not kind.opt_in_only_method)
    return next((kind.get_process_count() for kind in kinds if kind.is_env_present()), 1)


def _start_pathways() -> None:
    try:
        import pathwaysutils
    except ModuleNotFoundError as error:
        raise InputError(
            f"JAX_PLATFORMS=proxy asks for Pathways, but the image lacks {error.name}. "
            "Add `pip install pathwaysutils` to the image, or submit with `xpk workload create`."
        ) from None
    pathwaysutils.initialize()


@contextmanager
def sigterm_watch(first_step: int) -> Iterator[Callable[[int], bool]]:
    """Gives a function to call after each step. Once any host has had SIGTERM, it is true at the same step on all."""
    import jax

    if jax.process_count() > 1:
        with _preemption_service() as is_stop:
            # It stops at the number after the last that it was asked about. To it -1 means none, so count from 1.
            is_stop(first_step)
            yield lambda step: is_stop(step + 1)
        return
    signalled = threading.Event()
    before = signal.signal(signal.SIGTERM, lambda *_: signalled.set())
    try:
        yield lambda _: signalled.is_set()
    finally:
        signal.signal(signal.SIGTERM, before)


@contextmanager
def _preemption_service() -> Iterator[Callable[[int], bool]]:
    """JAX's, which agrees on a step through the coordinator, and only after a signal. Until then asking is free."""
    import jax
    from jax._src.distributed import global_state

    jax.config.update("jax_enable_preemption_service", True)
    global_state.initialize_preemption_sync_manager()
    # Hide it from Orbax, which asks about a save's step when the save ends. The stop could then be set in the past.
    manager, global_state.preemption_sync_manager = global_state.preemption_sync_manager, None
    assert manager
    try:
        yield manager.reached_sync_point
    finally:
        global_state.preemption_sync_manager = manager  # JAX must shut it down before its client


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
