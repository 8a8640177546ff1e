"""What a run has submitted, on disk before it is submitted, so that a crash leaves nothing unaccounted for."""

import contextlib
import fcntl
import hashlib
import json
import os
import threading
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path

from doctorial.errors import Refusal
from doctorial.files import read_state, write_atomically
from doctorial.results.workloads import WorkloadState

JOURNAL_VERSION = 2  # version 1 knew only JobSets, and its records lack the fields that say otherwise
FOLDER = "real"  # in the project's state


@dataclass
class Record:
    """One thing that a page asked for. It holds a digest of the command, since the command may hold a secret."""

    id: str
    name: str
    namespace: str  # or a machine's zone
    launcher: str
    announced: float
    command_length: int = 0
    command_digest: str = ""
    earlier_uid: str = ""  # of this run's object that had the name then
    uid: str = ""  # of its object, once that has been seen
    is_gone: bool = False  # deleted, or never made
    state: WorkloadState = "running"
    reason: str = ""
    fix: str = ""
    failed_host: str = ""
    is_abandoned: bool = False
    kind: str = "jobsets.jobset.x-k8s.io"  # a Kubernetes resource with its group, or a kind of machine
    details: dict[str, str] = field(default_factory=dict)  # what else its kind needs to find it

    def is_well_formed(self) -> bool:
        """Whether one that was read from disk can be acted on."""
        details = self.details.values() if isinstance(self.details, dict) else [None]
        has_names = all(isinstance(text, str) for text in (self.name, self.namespace, self.uid, self.kind, *details))
        return has_names and isinstance(self.announced, int | float) and isinstance(self.command_length, int)

    def is_run_by(self, scripts: Iterable[str]) -> bool:
        """Whether a script holds the command. Launchers wrap it in a script of their own, and indent it."""
        texts, length = (_without_spaces(script) for script in scripts), self.command_length
        spans = (text[start : start + length] for text in texts for start in range(len(text) - length + 1))
        return any(hashlib.sha256(span).hexdigest() == self.command_digest for span in spans)


def fingerprint(command: str) -> tuple[int, str]:
    return len(text := _without_spaces(command)), hashlib.sha256(text).hexdigest()


def _without_spaces(text: str) -> bytes:
    return "".join(text.split()).encode(errors="replace")


class Journal:
    """Locked while it is open, which tells a crashed run's from a running one's. Raises BlockingIOError."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.profile = self.cluster = ""
        self.records: list[Record] = []
        self._saving = threading.RLock()
        path.parent.mkdir(exist_ok=True)
        self._lock = path.with_suffix(".lock").open("a")
        try:
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError:
            self._lock.close()
            raise

    def load(self, path: Path) -> None:
        def take(profile: str, cluster: str, workloads: list[dict], **_: object) -> None:
            self.profile, self.cluster, self.records = profile, cluster, [Record(**record) for record in workloads]
            if not all(record.is_well_formed() for record in self.records):
                raise ValueError

        fix = "Upgrade doctorial. Or delete the workloads that it names with kubectl, and then the file."
        problem = "this journal is damaged, or from another version"
        try:
            read_state(path, JOURNAL_VERSION, take, problem, fix)
        except Refusal:
            read_state(path, 1, take, problem, fix)

    def add(self, record: Record) -> None:
        """Gives it its id, and has it on disk before the page may go on. Raises OSError, and then forgets it."""
        with self._saving:
            record.id = f"{len(self.records) + 1}-{record.name}"
            self.records.append(record)
            try:
                self.save()
            except OSError:
                self.records.pop()
                raise

    def save(self, path: Path | None = None) -> None:
        with self._saving:
            records = [asdict(record) for record in self.records]
            data = {"version": JOURNAL_VERSION, "profile": self.profile, "cluster": self.cluster, "workloads": records}
            write_atomically(path or self.path, json.dumps(data, indent=1).encode())

    def update(self) -> None:
        """Saves if it can. A full disk must not stop the watch, and the earlier entry still finds the workload."""
        with contextlib.suppress(OSError):
            self.save()

    def heartbeat(self) -> None:
        with contextlib.suppress(OSError):
            os.utime(self._lock.name)

    @property
    def last_heartbeat(self) -> float:
        """About when its run ended. A workload that was made later is not that run's."""
        return max(os.fstat(self._lock.fileno()).st_mtime, *(record.announced for record in self.records))

    def release(self, *, forget: bool) -> None:
        for path in (self.path, Path(self._lock.name)) if forget else ():
            with contextlib.suppress(OSError):
                path.unlink()
        self._lock.close()


def journals_left_behind(state: Path) -> Sequence[Path]:
    """The journals of runs that have ended and may have left something."""
    found = []
    for path in sorted((state / FOLDER).glob("*.json")):
        with contextlib.suppress(BlockingIOError):
            Journal(path).release(forget=False)
            found.append(path)
    return found
