"""Runs a plan out of everyone's way: in a copy of the project, with no reporter and no archive."""

import contextlib
import os
import shutil
import stat
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import psutil

from doctorial.clusters.local import LocalCluster, LocalSession
from doctorial.clusters.protocol import Session
from doctorial.emulator.session import DROPPED, real_caches
from doctorial.plan import Plan
from doctorial.runner import resume
from doctorial.runner.execution import Execution
from doctorial.runner.interrupts import Interrupts
from doctorial.runner.opening import Start, open_execution
from doctorial.runner.options import RunContext
from doctorial.runner.scratch import Kept, Scratch
from doctorial.runner.watchdog import Watchdog
from doctorial.secrets import Secrets

SNAPSHOT_BYTES = 2 << 30  # for all snapshots together


@dataclass(frozen=True)
class Snapshot:
    """A run as it stood between two steps."""

    done: int  # how many steps lie before it
    folder: Path
    kept: Kept
    environment: Mapping[str, str]


class StaleSnapshot(Exception):
    """The cluster came back with other addresses than the saved variables may hold."""


class LocalWithOwnHome(LocalCluster):
    def open(self, project: Path, scratch: Path, environment: Mapping[str, str], secrets: Secrets) -> Session:
        home, tmp = scratch / "home", scratch / "tmp"
        home.mkdir()
        tmp.mkdir()
        machine = {name: text for name, text in environment.items() if not DROPPED.fullmatch(name)}
        places = {"HOME": str(home), "TMPDIR": str(tmp)}
        return LocalSession(project, machine | real_caches(environment) | places)


class ScratchRunner:
    """Every run uses the same folder, since a cluster's state holds absolute paths."""

    def __init__(self, context: RunContext, interrupts: Interrupts, must_stop: Callable[[], str]) -> None:
        if context.profile.kind == "local":  # a mutant is a wrong command, so no profile lets it work in place
            context = context._replace(cluster=LocalWithOwnHome(), profile=replace(context.profile, in_place=False))
        self.context = context
        self._interrupts, self.must_stop = interrupts, must_stop
        self._scratch = Scratch()
        self._cluster = self._scratch.folder / "cluster"
        self._room = SNAPSHOT_BYTES
        self._count = 0
        self._processes = 0

    def close(self) -> None:
        self._scratch.release()

    @contextlib.contextmanager
    def open(self, plan: Plan, snapshot: Snapshot | None, *, in_place: bool = False) -> Iterator[Execution]:
        """With `in_place`, the folder still holds what the snapshot does."""
        if not in_place:
            self._empty()
            if snapshot:
                shutil.copytree(snapshot.folder, self._cluster, symlinks=True, dirs_exist_ok=True)
        start = Start(self._scratch.folder, snapshot.kept, snapshot.done) if snapshot else Start(self._scratch.folder)
        with contextlib.ExitStack() as stack:
            watchdog = Watchdog(self._interrupts, self.must_stop, lambda _: None)
            execution = open_execution(stack, self.context, plan, self.context.secrets_for([plan]), start, watchdog)
            if snapshot and execution.around.session.environment != snapshot.environment:
                raise StaleSnapshot
            self._processes = _process_count()
            yield execution

    def is_at_rest(self, execution: Execution) -> bool:
        """Whether all of a run's state is on disk or in its shell's variables."""
        if self.context.profile.kind == "local" or execution.late.backgrounds or execution.bash.last_job_at:
            return False
        is_busy = execution.workloads.unfinished() or any(execution.workloads.faults())
        return not is_busy and _process_count() <= self._processes and _size(self._cluster) < self._room

    def save(self, execution: Execution, done: int) -> Snapshot:
        """Ends the run's cluster, and keeps a copy of what it leaves."""
        session, kept = execution.around.session, resume.save(execution, "")
        execution.suspend()
        session.close()
        self._count += 1
        folder = self._scratch.folder / f"snapshot-{self._count}"
        shutil.copytree(self._cluster, folder, symlinks=True, copy_function=_copy_plain_file)
        self._room -= _size(folder)
        return Snapshot(done, folder, kept, dict(session.environment))

    def _empty(self) -> None:
        """A page may leave folders without write permission, which a Scratch knows how to remove."""
        used = Scratch()
        self._cluster.rename(used.folder / "used")
        self._cluster.mkdir()
        used.release()


def _process_count() -> int:
    return len(psutil.Process().children(recursive=True))


def _size(folder: Path) -> int:
    total = 0
    for parent, _, names in os.walk(folder):
        for name in names:
            with contextlib.suppress(OSError):
                total += os.lstat(f"{parent}/{name}").st_size
    return total


def _copy_plain_file(source: str, target: str) -> None:
    if stat.S_ISREG(os.lstat(source).st_mode):
        shutil.copy2(source, target)
