"""This host's part of a checkpoint, on its node's RAM disk.

Orbax saves it there. GKE's replicator then takes it away, copies it, and hands the newest one back at the next start.
"""

from __future__ import annotations

import logging
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import orbax.checkpoint as ocp
from absl import flags
from jax.sharding import NamedSharding, PartitionSpec
from orbax.checkpoint.experimental.emergency import mesh_consistency
from orbax.checkpoint.experimental.emergency.multi_tier_checkpointing import replicator_checkpoint_manager as replicated

from trainer import files
from trainer.checkpoints import arrays
from trainer.checkpoints.run import State
from trainer.errors import Failure, InputError
from trainer.model.sharding import put

VERSION = 1
_SMALL_BYTES = 1 << 20
"""Orbax stalls training for each array, however small, so replicated arrays up to this size are saved as one."""


class RamDisk:
    def __init__(self, directory: str, mesh: jax.sharding.Mesh, settings: dict[str, Any]) -> None:
        flags.FLAGS.mark_as_parsed()  # Orbax reads flags of its own, and expects absl to have started the program
        # A save passes nine barriers. Through the coordinator they stall training less than as collectives do.
        flags.FLAGS["experimental_orbax_use_distributed_barrier"].value = True
        logging.getLogger("absl").addFilter(lambda record: "size logging disabled" not in str(record.msg))
        self.folder, self._mesh, self._settings = files.locate(directory), mesh, settings
        staged = [path for path in Path(self.folder).iterdir() if path.name.isdecimal() and path.is_symlink()]
        self.step = max((int(path.name) for path in staged), default=None)
        """The step that the replicator offers to resume from."""
        self._manager: replicated.ReplicatorCheckpointManager | None = None

    def tier(self) -> str:
        """Where the replicator found that step."""
        folder, notice = Path(self.folder), Path(self.folder, "replicator.prerestore")
        if notice.exists() and "restore-backup" in notice.read_text():
            return "backup"
        # jax-init-info.txt is written when the pod mounts the disk, so anything newer was fetched for this start.
        info = folder / "jax-init-info.txt"
        mounted, rank = info.stat().st_mtime, info.read_text().split()[0]
        own = folder.glob(f"*-s{self.step}-n{rank}-w0.meta")
        return "peer" if any(path.stat().st_mtime > mounted for path in own) else "local"

    def origin(self) -> dict[str, Any]:
        """The settings that made that step, or none if their file is damaged."""
        path = self.folder / str(self.step) / "_CHECKPOINT_METADATA"
        try:
            described = files.read_json(path).get("custom_metadata") or {}
        except InputError:
            return {}
        if described.get("version") != VERSION:
            raise InputError(
                f"{path} has format version {described.get('version')}, and this trainer reads {VERSION}. "
                "Use the program that wrote it, or choose another run_name."
            )
        return described.get("origin", {})

    def restore(self, like: State) -> tuple[State, int]:
        """The state and its recorded checksum.

        The manager's own restore ends at a barrier, where the other hosts would hang if this one's files were damaged.
        """
        folder = self.folder / str(self.step)
        if not self.origin():
            raise InputError("its _CHECKPOINT_METADATA is damaged")
        try:
            device_ids, order = mesh_consistency.read_process_metadata(folder / "process_metadata")
            now = ocp.multihost.distributed_to_device_ids()
            # Devices may be numbered anew after a restart. In this mesh, each has the place that it had before.
            before = mesh_consistency.consistent_restore_mesh_from_metadata(self._mesh, now, device_ids, order)
        except (OSError, ValueError, LookupError, AssertionError) as error:
            raise InputError(f"cannot restore {folder} on these devices ({error})") from None

        def placed(x: Any, spec: PartitionSpec) -> jax.ShapeDtypeStruct:
            return jax.ShapeDtypeStruct(x.shape, x.dtype, sharding=NamedSharding(before, spec))

        leaves = jax.tree.leaves(like)
        wanted = {name: placed(x, x.sharding.spec) for name, x in _large(leaves).items()}
        wanted |= {name: placed(x, PartitionSpec()) for name, x in jax.eval_shape(_join, _small(leaves)).items()}
        found = arrays.restore_alone(folder / "state", wanted | {"checksum": placed(np.uint32(0), PartitionSpec())})
        return jax.tree.unflatten(jax.tree.structure(like), _split(found, leaves)), int(found["checksum"])

    def start_save(self, step: int, state: State, *, backup: bool) -> Callable[[], None]:
        """Returns once the arrays have left the devices, with a way to wait for the rest."""
        manager = self._manager = self._manager or self._open()
        leaves = jax.tree.leaves(state)
        packed = _large(leaves) | _join(_small(leaves))
        tree = ocp.args.PyTreeSave(packed | {"checksum": arrays.checksum(packed)})
        described = {"version": VERSION, "origin": self._settings}
        with files.explained("write", self.folder):
            manager.save(step, ocp.args.Composite(state=tree), force=True, custom_metadata=described, backup=backup)

        def wait() -> None:
            try:
                manager.wait_until_finished()
            except (OSError, ValueError) as error:  # tensorstore reports a full disk as a ValueError
                reason = str(error).split("\n")[0][:300]
                raise Failure(f"cannot save step {step} in {self.folder} ({reason}). Is the RAM disk full?") from None

        return wait

    def _open(self) -> replicated.ReplicatorCheckpointManager:
        # The link has served. If its checkpoint was passed over, the step is yet to be saved under that name.
        Path(self.folder, str(self.step)).unlink(missing_ok=True)
        return replicated.ReplicatorCheckpointManager(self.folder, global_mesh=self._mesh)


def _is_small(x: jax.Array) -> bool:
    return x.is_fully_replicated and x.nbytes <= _SMALL_BYTES


def _small(leaves: list[jax.Array]) -> list[jax.Array]:
    return list(filter(_is_small, leaves))


def _large(leaves: list[jax.Array]) -> dict[str, Any]:
    return {f"leaf_{index}": x for index, x in enumerate(leaves) if not _is_small(x)}


@jax.jit
def _join(small: list[jax.Array]) -> dict[str, jax.Array]:
    """One flat array for each type."""
    types = {x.dtype.name for x in small}
    return {name: jnp.concatenate([x.ravel() for x in small if x.dtype.name == name]) for name in types}


def _split(packed: dict[str, jax.Array], like: list[jax.Array]) -> list[jax.Array]:
    rest = {name: np.asarray(packed[name]) for name in {x.dtype.name for x in _small(like)}}
    leaves = []
    for index, x in enumerate(like):
        if _is_small(x):
            values, rest[x.dtype.name] = np.split(rest[x.dtype.name], [x.size])
            leaves.append(put(values.reshape(x.shape), x.sharding))
        else:
            leaves.append(packed[f"leaf_{index}"])
    return leaves
