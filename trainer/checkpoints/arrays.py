"""Save and restore trees of arrays with Orbax. Every host makes the same calls."""

from __future__ import annotations

from typing import Any

import jax
import numpy as np
import orbax.checkpoint as ocp
from etils import epath

from trainer import files, hosts
from trainer.checkpoints import folders
from trainer.errors import InputError
from trainer.model.architecture import Params


def save(path: epath.Path, tree: Any) -> None:
    with files.explained("write", path), _checkpointer() as checkpointer:
        checkpointer.save(path, args=ocp.args.PyTreeSave(tree), force=True)


def save_checkpoint(checkpoint: folders.Checkpoint, params: Params) -> None:
    save(checkpoint.path, params)
    if hosts.is_first():
        folders.complete(checkpoint)
    hosts.wait_for_all("checkpoint")


def restore(path: epath.Path, like: Any) -> Any:
    """Arrays with the types and shardings of `like`, whatever mesh saved them."""
    arguments = jax.tree.map(
        lambda x: ocp.ArrayRestoreArgs(sharding=x.sharding, global_shape=x.shape, dtype=x.dtype), like
    )
    return _restore(path, like, arguments)


def restore_to_host(checkpoint: folders.Checkpoint) -> Params:
    """The parameters as NumPy arrays of their saved type."""
    arguments = {name: ocp.RestoreArgs(np.ndarray) for name in checkpoint.weights()}
    return dict(_restore(checkpoint.path, None, arguments))


def _restore(path: epath.Path, like: Any, arguments: Any) -> Any:
    try:
        with _checkpointer() as checkpointer:
            return checkpointer.restore(path, args=ocp.args.PyTreeRestore(like, restore_args=arguments))
    except Exception as error:  # Orbax wraps tensorstore's errors in plain Exception
        reason = str(error.__cause__ or error).split("\n")[0][:300]
        raise InputError(f"cannot restore {path} ({reason}). Copy it again, or use another checkpoint.") from None


def _checkpointer() -> ocp.Checkpointer:
    # Splitting a replicated array's write over its replicas would compile a slice for each array.
    registry = ocp.type_handlers.create_type_handler_registry(
        (jax.Array, ocp.type_handlers.ArrayHandler(use_replica_parallel=False)),
        (np.ndarray, ocp.type_handlers.NumpyHandler()),
    )
    return ocp.Checkpointer(ocp.PyTreeCheckpointHandler(type_handler_registry=registry))
