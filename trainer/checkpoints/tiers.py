"""When a run saves to which tier, and which checkpoint it resumes from. Every host makes the same calls."""

from __future__ import annotations

import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TYPE_CHECKING

import jax

from trainer import hosts
from trainer.checkpoints import arrays
from trainer.checkpoints.run import RunCheckpoints, State
from trainer.config.groups import TrainingKeys
from trainer.errors import InputError, warn
from trainer.progress import say

if TYPE_CHECKING:
    from trainer.checkpoints.ramdisk import RamDisk

LOCAL, BUCKET = "local", "bucket"


class Tiers:
    def __init__(self, config: TrainingKeys, bucket: RunCheckpoints, mesh: jax.sharding.Mesh, steps: int) -> None:
        self._config, self._bucket, self._last = config, bucket, steps - 1
        self._disk: RamDisk | None = None
        if config.local_checkpoint_directory:
            from trainer.checkpoints import ramdisk

            self._disk = ramdisk.RamDisk(config.local_checkpoint_directory, mesh, bucket.settings)
        self._waiters = ThreadPoolExecutor(2, "checkpoints")
        self._in_flight: dict[str, Future[None]] = {}  # at most one save to each tier

    def resume(self, fresh: State) -> tuple[State, int]:
        """The newest state that every host can read whole, from the nearest tier, and the step that comes next."""
        candidates = [(step, False) for step in self._bucket.saved_steps]
        if self._disk and self._disk.step is not None:
            candidates.append((self._disk.step, True))
        for step, is_on_disk in sorted(candidates, reverse=True):
            disk = self._disk if is_on_disk else None
            if (state := self._restore(step, disk, fresh)) is None:
                continue
            say(f"resumed after step {step}, with {max(self._last - step, 0)} steps left")
            self._report("restore", step, disk.tier() if disk else BUCKET)
            if step not in self._bucket.saved_steps and self.is_due_in_bucket(step):  # that save was cut short
                self.save_to_bucket(step, state)
            return state, step + 1
        if self._bucket.saved_steps:  # the bucket may only have been out of reach, and a new start would write over it
            raise InputError(
                f"no checkpoint in {self._bucket.run_folder} can be read. "
                "Try again, or to start from step 0, choose another run_name or delete that folder."
            )
        if candidates:
            warn("no checkpoint can be used, so training starts again from step 0")
        return fresh, 0

    def is_due_locally(self, step: int, *, stopping: bool) -> bool:
        period = self._config.local_checkpoint_period
        return period is not None and (stopping or step == self._last or step % period == 0)

    def is_due_in_bucket(self, step: int, *, stopping: bool = False) -> bool:
        config = self._config
        is_periodic = step % config.checkpoint_period == 0 if step else config.save_checkpoint_on_start
        return config.enable_checkpointing and (is_periodic or step >= self._last or (stopping and not self._disk))

    def save_locally(self, step: int, state: State, meanwhile: Callable[[], None], *, stopping: bool) -> None:
        """`meanwhile` runs in the background too. `stopping` asks for a backup, since the node may be about to go."""
        assert self._disk
        started = self._await_turn(LOCAL)
        wait = self._disk.start_save(step, state, backup=stopping)
        stalled = time.perf_counter() - started

        def finish() -> None:
            meanwhile()
            wait()
            self._report("save", step, LOCAL, stalled_seconds=round(stalled, 4))

        self._in_flight[LOCAL] = self._waiters.submit(finish)

    def save_to_bucket(self, step: int, state: State) -> None:
        started = self._await_turn(BUCKET)
        complete = self._bucket.start_save(step, state, in_background=self._config.async_checkpointing)
        if not self._config.async_checkpointing:
            complete()
        stalled = time.perf_counter() - started

        def finish() -> None:
            if self._config.async_checkpointing:
                complete()
            say(f"saved checkpoint: {self._bucket.path(step)}")
            self._report("save", step, BUCKET, stalled_seconds=round(stalled, 4))

        self._in_flight[BUCKET] = self._waiters.submit(finish)

    def wait(self) -> None:
        """Until every save is complete. Raises what any of them raised."""
        for tier in (LOCAL, BUCKET):
            self._await_turn(tier)

    def _await_turn(self, tier: str) -> float:
        started = time.perf_counter()
        if tier in self._in_flight:
            self._in_flight.pop(tier).result()
        return started

    def _restore(self, step: int, disk: RamDisk | None, like: State) -> State | None:
        place, problem = (disk.folder / str(step) if disk else self._bucket.path(step).parent), ""
        if disk:
            # The disks know a run by its name alone, so its output folder must tell it from another.
            remedy = "empty the RAM disks and delete the run's backups"
            self._bucket.refuse_other_settings(disk.origin(), place, remedy, also="base_output_directory")
        try:
            state, recorded = disk.restore(like) if disk else self._bucket.restore(step, like)
        except InputError as error:
            problem = str(error)
        # All hosts must get this far before any computes on arrays that they share.
        if hosts.on_all(not problem):
            state = jax.device_put(state, jax.tree.map(lambda x: x.sharding, like))
            if recorded is not None and recorded != arrays.checksum_on_host(state):
                problem = "its arrays do not match their checksum"
            if hosts.on_all(not problem):
                return state
        warn(f"passing over the checkpoint {place}: {problem or 'another host cannot read its part'}")
        return None

    def _report(self, event: str, step: int, tier: str, **details: float) -> None:
        """In the form of Orbax's own events, which log queries for multi-tier checkpointing look for."""
        if self._disk:
            directory = self._bucket.path(step).parents[1] if tier == BUCKET else self._disk.folder
            fields = {"event_type": event, "step": step, "host": jax.process_index(), "tier": tier}
            say(str({**fields, "directory": str(directory), **details}))
