"""Save and restore trees of arrays with Orbax. Every host makes the same calls."""

from __future__ import annotations

import asyncio
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from etils import epath

from trainer import files, hosts
from trainer.checkpoints import credentials, folders
from trainer.checkpoints.orbax_import import ocp
from trainer.errors import InputError
from trainer.model.architecture import Params


def save(path: epath.Path, tree: Any) -> None:
    with _writing(path), ocp.Checkpointer(_writer(path)) as checkpointer:
        checkpointer.save(path, args=ocp.args.PyTreeSave(tree), force=True)


def start_save(path: epath.Path, tree: Any) -> Callable[[], None]:
    """Returns once the arrays have left the devices, with a way to wait for the rest that any thread may call."""
    options = ocp.options.MultiprocessingOptions(barrier_sync_key_prefix=f"{path.parent.name}-{path.name}")
    with _writing(path):
        checkpointer = ocp.AsyncCheckpointer(_writer(path), multiprocessing_options=options)
        checkpointer.save(path, args=ocp.args.PyTreeSave(tree), force=True)

    def wait() -> None:
        with _writing(path):
            checkpointer.close()

    return wait


def save_checkpoint(checkpoint: folders.Checkpoint, params: Params) -> None:
    save(checkpoint.path, params)
    if hosts.is_first():
        folders.complete(checkpoint)
    hosts.wait_for_all("checkpoint")


def restore(path: epath.Path, like: Any) -> Any:
    """Arrays with the types and shardings of `like`, whatever mesh saved them."""
    with _reading(path):
        handler, saved = _reader(path, like)
        with ocp.Checkpointer(handler) as checkpointer:
            return _cast(checkpointer.restore(path, args=_request(saved)), like)


def restore_alone(path: epath.Path, like: Any) -> Any:
    """The same with no barrier, so that one host may fail and still tell the others."""
    with _reading(path):
        handler, saved = _reader(path, like)
        return _cast(handler.restore(path, args=_request(saved)), like)


@jax.jit
def checksum(tree: Any) -> jax.Array:
    """A sum of the arrays' bits, whatever their mesh. Orbax's format notices a short file, but not a changed byte."""
    words = (jax.lax.bitcast_convert_type(x, f"uint{8 * x.dtype.itemsize}") for x in jax.tree.leaves(tree))
    return sum((x.sum(dtype=jnp.uint32) for x in words), jnp.uint32(1))  # from 1, so that all zeros do not pass


def checksum_on_host(tree: Any) -> int:
    """The same number. For arrays that lie whole in this host's memory, no program is compiled."""
    leaves = jax.tree.leaves(tree)
    if not all(x.is_fully_replicated and next(iter(x.devices())).platform == "cpu" for x in leaves):
        return int(checksum(tree))
    words = (np.asarray(x.addressable_data(0)).view(f"uint{8 * x.dtype.itemsize}") for x in leaves)
    return sum((int(x.sum(dtype=np.uint32)) for x in words), 1) % 2**32


def restore_to_host(checkpoint: folders.Checkpoint) -> Params:
    """The parameters as NumPy arrays of their saved type."""
    arguments = {name: ocp.RestoreArgs(np.ndarray) for name in checkpoint.weights()}
    with _reading(checkpoint.path), ocp.Checkpointer(_handler()) as checkpointer:
        return dict(checkpointer.restore(checkpoint.path, args=ocp.args.PyTreeRestore(restore_args=arguments)))


def _request(like: Any) -> ocp.args.PyTreeRestore:
    def placed(x: Any) -> ocp.ArrayRestoreArgs:
        return ocp.ArrayRestoreArgs(sharding=x.sharding, global_shape=x.shape, dtype=x.dtype)

    return ocp.args.PyTreeRestore(like, restore_args=jax.tree.map(placed, like))


def _cast(tree: Any, like: Any) -> Any:
    return jax.tree.map(lambda x, wanted: x if x.dtype == wanted.dtype else x.astype(wanted.dtype), tree, like)


@contextmanager
def _writing(path: epath.Path) -> Iterator[None]:
    with files.explained("write", path):
        _sign_in(path)
        try:
            yield
        except ValueError as error:
            if not re.match(r"[A-Z_]+: ", str(error)):  # as tensorstore begins, with PERMISSION_DENIED or the like
                raise
            raise OSError(_reason(error)) from None


@contextmanager
def _reading(path: epath.Path) -> Iterator[None]:
    with files.explained("read", path):
        _sign_in(path)
    try:
        yield
    except Exception as error:  # Orbax wraps tensorstore's errors in plain Exception
        reason = _reason(error.__cause__ or error)
        is_denied = reason.startswith(("UNAUTHENTICATED", "PERMISSION_DENIED"))
        advice = "Check your credentials and their roles" if is_denied else "Copy it again, or use another checkpoint"
        raise InputError(f"cannot restore {path} ({reason}). {advice}.") from None


def _sign_in(path: epath.Path) -> None:
    if _is_in_bucket(path):
        credentials.share_with_tensorstore()


def _is_in_bucket(path: epath.Path) -> bool:
    return str(path).startswith("gs://")


def _reason(error: BaseException) -> str:
    """Without tensorstore's notes on its own source and settings."""
    return re.sub(
        r" \[(source locations|http_response_code|tensorstore_spec\S*)='.*?'\]", "", str(error).split("\n")[0]
    )[:600]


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


def _writer(path: epath.Path) -> ocp.PyTreeCheckpointHandler:
    return _pathways_handler(path) or _handler()


def _reader(path: epath.Path, like: Any) -> tuple[ocp.PyTreeCheckpointHandler, Any]:
    """A handler that can read this checkpoint, and the arrays to ask it for."""
    # Pathways' workers cannot read OCDBT, in which all others save. Such arrays pass through the controller.
    if not (handler := _pathways_handler(path)) or ocp.type_handlers.is_ocdbt_checkpoint(path):
        return _handler(), like
    # The workers are told a shape and a type, which Orbax does not compare with the saved ones.
    found = ocp.tree.to_flat_dict(handler.metadata(path).tree, sep=".")

    def as_saved(keys: Any, x: Any) -> jax.ShapeDtypeStruct:
        name = jax.tree_util.keystr(keys, simple=True, separator=".")
        if name not in found or found[name].shape != x.shape:
            raise ValueError(f"it has no array {name} of shape {x.shape}")
        return jax.ShapeDtypeStruct(x.shape, found[name].dtype, sharding=x.sharding)

    return handler, jax.tree.map_with_path(as_saved, like)


def _pathways_handler(path: epath.Path) -> ocp.PyTreeCheckpointHandler | None:
    """With ENABLE_PATHWAYS_PERSISTENCE=1, pathwaysutils registers one by which the workers reach a bucket directly."""
    if (
        _is_in_bucket(path)
        and type(ocp.type_handlers.get_type_handler(jax.Array)) is not ocp.type_handlers.ArrayHandler
    ):
        return ocp.PyTreeCheckpointHandler(use_ocdbt=False, use_zarr3=False)  # the only layout that they write
    return None


def _handler() -> ocp.PyTreeCheckpointHandler:
    # Splitting a replicated array's write over its replicas would compile a slice for each array.
    registry = ocp.type_handlers.create_type_handler_registry(
        (jax.Array, _ArrayHandler(use_replica_parallel=False)),
        (np.ndarray, ocp.type_handlers.NumpyHandler()),
    )
    return ocp.PyTreeCheckpointHandler(type_handler_registry=registry)
