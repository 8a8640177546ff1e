"""Save and restore trees of arrays with Orbax. Every host makes the same calls."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from etils import epath

from trainer import files, hosts
from trainer.checkpoints import folders
from trainer.checkpoints.orbax_import import ocp
from trainer.errors import InputError
from trainer.model.architecture import Params


def save(path: epath.Path, tree: Any) -> None:
    with files.explained("write", path), _checkpointer() as checkpointer:
        checkpointer.save(path, args=ocp.args.PyTreeSave(tree), force=True)


def start_save(path: epath.Path, tree: Any) -> Callable[[], None]:
    """Returns once the arrays have left the devices, with a way to wait for the rest that any thread may call."""
    options = ocp.options.MultiprocessingOptions(barrier_sync_key_prefix=f"{path.parent.name}-{path.name}")
    checkpointer = ocp.AsyncCheckpointer(_handler(), multiprocessing_options=options)
    with files.explained("write", path):
        checkpointer.save(path, args=ocp.args.PyTreeSave(tree), force=True)

    def wait() -> None:
        with files.explained("write", path):
            checkpointer.close()

    return wait


def save_checkpoint(checkpoint: folders.Checkpoint, params: Params) -> None:
    save(checkpoint.path, params)
    if hosts.is_first():
        folders.complete(checkpoint)
    hosts.wait_for_all("checkpoint")


def restore(path: epath.Path, like: Any) -> Any:
    """Arrays with the types and shardings of `like`, whatever mesh saved them."""
    return _restore(path, like, _placed_as(like))


def restore_alone(path: epath.Path, like: Any) -> Any:
    """The same with no barrier, so that one host may fail and still tell the others."""
    with _explained(path):
        return _handler().restore(path, args=ocp.args.PyTreeRestore(like, restore_args=_placed_as(like)))


@jax.jit
def checksum(tree: Any) -> jax.Array:
    """A sum of the arrays' bits, whatever their mesh. Orbax's format notices a short file, but not a changed byte."""
    words = (jax.lax.bitcast_convert_type(x, f"uint{8 * x.dtype.itemsize}") for x in jax.tree.leaves(tree))
    return sum((x.sum(dtype=jnp.uint32) for x in words), jnp.uint32(1))  # from 1, so that all zeros do not pass


def restore_to_host(checkpoint: folders.Checkpoint) -> Params:
    """The parameters as NumPy arrays of their saved type."""
    arguments = {name: ocp.RestoreArgs(np.ndarray) for name in checkpoint.weights()}
    return dict(_restore(checkpoint.path, None, arguments))


def _placed_as(like: Any) -> Any:
    return jax.tree.map(lambda x: ocp.ArrayRestoreArgs(sharding=x.sharding, global_shape=x.shape, dtype=x.dtype), like)


def _restore(path: epath.Path, like: Any, arguments: Any) -> Any:
    with _explained(path), _checkpointer() as checkpointer:
        return checkpointer.restore(path, args=ocp.args.PyTreeRestore(like, restore_args=arguments))


@contextmanager
def _explained(path: epath.Path) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # Orbax wraps tensorstore's errors in plain Exception
        reason = str(error.__cause__ or error).split("\n")[0][:300]
        raise InputError(f"cannot restore {path} ({reason}). Copy it again, or use another checkpoint.") from None


class _ArrayHandler(ocp.type_handlers.ArrayHandler):
    """When one read fails, lets the others end. Abandoned, each would print a traceback."""

    async def deserialize(self, *arguments: Any, **options: Any) -> Any:
        earlier = asyncio.all_tasks()
        try:
            return await super().deserialize(*arguments, **options)
        except Exception:
            # Not for ever: a read may be waiting for memory that the failed one had reserved.
            while (reads := asyncio.all_tasks() - earlier) and (await asyncio.wait(reads, timeout=5))[0]:
                pass
            raise


def _checkpointer() -> ocp.Checkpointer:
    return ocp.Checkpointer(_handler())


def _handler() -> ocp.PyTreeCheckpointHandler:
    # Splitting a replicated array's write over its replicas would compile a slice for each array.
    registry = ocp.type_handlers.create_type_handler_registry(
        (jax.Array, _ArrayHandler(use_replica_parallel=False)),
        (np.ndarray, ocp.type_handlers.NumpyHandler()),
    )
    return ocp.PyTreeCheckpointHandler(type_handler_registry=registry)
