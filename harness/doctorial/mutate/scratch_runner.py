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
from doctorial.emulator.reader.home import DROPPED, real_caches
from doctorial.files import remove_tree
from doctorial.machine.layers import is_deletion
from doctorial.machine.setup import Setup
from doctorial.plan import Plan
from doctorial.runner import resume
from doctorial.runner.execution import Execution
from doctorial.runner.interrupts import Interrupts
from doctorial.runner.opening import Start, open_execution
from doctorial.runner.options import RunContext
from doctorial.runner.project_copy import ProjectCopy
from doctorial.runner.scratch import Kept, Scratch
from doctorial.runner.watchdog import Watchdog
from doctorial.secrets import Secrets
from doctorial.workspace.readers_project import READERS_COPY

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
    def open(
        self, project: Path, scratch: Path, environment: Mapping[str, str], secrets: Secrets, setup: Setup
    ) -> Session:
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
        # As in a kept run, the project is a plain copy, which a mutant can edit and a snapshot can hold.
        self.context = context._replace(options=replace(context.options, keep=True))
        self._interrupts, self.must_stop = interrupts, must_stop
        self._scratch = Scratch()
        self._cluster = self._scratch.folder / "cluster"
        self._room = SNAPSHOT_BYTES
        self._count = 0
        self._processes = 0

    @property
    def project_copy(self) -> Path:
        """The project's own folder in an open run, wherever the page starts."""
        if self.context.profile.kind == "emulated":
            return self._cluster / READERS_COPY
        return ProjectCopy(self.context, self._scratch.folder, Setup(), is_kept=True).root

    def close(self) -> None:
        self._scratch.release()

    @contextlib.contextmanager
    def open(self, plan: Plan, snapshot: Snapshot | None, *, in_place: bool = False) -> Iterator[Execution]:
        """With `in_place`, the folder still holds what the snapshot does."""
        if not in_place:
            self._empty()
            if snapshot:
                _copy_state(snapshot.folder, self._cluster)
        kept, done = (snapshot.kept, snapshot.done) if snapshot else (None, 0)
        start = Start(self._scratch.folder, kept, done, is_trial=True)
        with contextlib.ExitStack() as stack:
            watchdog = Watchdog(self._interrupts, self.must_stop, lambda _: None)
            execution = open_execution(stack, self.context, plan, self.context.secrets_for([plan]), start, watchdog)
            if snapshot and execution.around.session.environment != snapshot.environment:
                raise StaleSnapshot
            self._processes = _process_count()
            yield execution

    def is_at_rest(self, execution: Execution) -> bool:
        """Whether all of a run's state is on disk or in its shell's variables."""
        if (
            self.context.profile.kind == "local"
            or execution.late.backgrounds
            or execution.bash.last_job_at
            or execution.shells.has_logged_in
            or execution.shells.pythons.has_started
        ):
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
        _copy_state(self._cluster, folder)
        self._room -= _size(folder)
        return Snapshot(done, folder, kept, dict(session.environment))

    def _empty(self) -> None:
        remove_tree(self._cluster)
        self._cluster.mkdir()


def _process_count() -> int:
    return len(psutil.Process().children(recursive=True))


def _size(folder: Path) -> int:
    total = 0
    for parent, _, names in os.walk(folder):
        for name in names:
            with contextlib.suppress(OSError):
                info = os.lstat(path := f"{parent}/{name}")
                total += 0 if _is_linked_package(path, info) else info.st_size
    return total


def _copy_state(source: Path, target: Path) -> None:
    shutil.copytree(source, target, symlinks=True, dirs_exist_ok=True, copy_function=_copy_file)


def _copy_file(source: str, target: str) -> None:
    """Leaves out pipes and sockets."""
    info = os.lstat(source)
    if is_deletion(info):  # without it, a file that the page deleted on its machine would be back
        os.mknod(target, stat.S_IFCHR, 0)
    elif _is_linked_package(source, info):
        os.link(source, target)
    elif stat.S_ISREG(info.st_mode):
        shutil.copy2(source, target)


def _is_linked_package(path: str, info: os.stat_result) -> bool:
    return info.st_nlink > 1 and "/site-packages/" in path
