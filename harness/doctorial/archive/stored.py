"""A stored run, and where runs are read from: a folder here, and a bucket in bucket.py."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import IO, Any, NamedTuple, Protocol

from doctorial.archive import JOURNAL, MANIFEST
from doctorial.results.records import PageResult


class RunStore(Protocol):
    def runs(self) -> list[str]: ...
    def address(self, run: str) -> str: ...
    def open(self, run: str, name: str) -> IO[bytes] | None: ...
    def files(self, run: str, folder: str) -> list[str]: ...
    def is_running(self, run: str) -> bool: ...


class FolderStore:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def runs(self) -> list[str]:
        return [manifest.parent.name for manifest in self.folder.glob(f"*/{MANIFEST}")]

    def address(self, run: str) -> str:
        return str(self.folder / run)

    def open(self, run: str, name: str) -> IO[bytes] | None:
        """Never a file outside the run, whatever its manifest or a link says. Without pathlib, for speed."""
        path = f"{self.folder}/{run}"
        for part in name.split("/"):
            if part == ".." or os.path.islink(path := f"{path}/{part}"):  # noqa: PTH114
                return None
        return open(path, "rb") if os.path.isfile(path) else None  # noqa: PTH113, PTH123

    def files(self, run: str, folder: str) -> list[str]:
        top = self.folder / run
        return sorted(path.relative_to(top).as_posix() for path in (top / folder).rglob("*") if path.is_file())

    def is_running(self, run: str) -> bool:
        import fcntl  # a site is also built on Windows, which lacks it

        if journal := self.open(run, JOURNAL):
            with journal:
                try:
                    fcntl.flock(journal, fcntl.LOCK_SH | fcntl.LOCK_NB)
                except BlockingIOError:
                    return True
        return False


class StoredRun(NamedTuple):  # a dataclass would add 2 ms to every run
    id: str
    store: RunStore
    result: PageResult  # its status may also be "running" or "killed"
    started: str
    cluster: str
    commit: str | None
    page_hash: str
    pages: dict[str, str]
    values: dict[str, str]
    versions: dict[str, str]
    kind: str
    updating: bool
    dirty: bool
    altered: Sequence[str]
    page_hashes: Sequence[str]
    places: Sequence[tuple[int, int, int | None]]  # of each step: its page, block and line, from 0
    spans: Mapping[str, tuple[float, float]]  # by log: seconds to its start and end
    # For each page. The first release recorded none of these three.
    fingerprints: Sequence[str] = ()
    tagged: Sequence[Sequence[int]] = ()  # the places of its tagged blocks among all
    project_paths: Sequence[str] = ()
    private_names: Mapping[str, Sequence[str]] = {}  # of a real run, by their stock placeholder

    def text(self, name: str, limit: int = -1) -> str:
        return read_text(self.store, self.id, name, limit)


def stored_run(store: RunStore, run: str, manifest: dict[str, Any], result: PageResult) -> StoredRun:
    values = {name: value["value"] for name, value in manifest["values"].items()}
    known: dict[str, Any] = StoredRun._field_defaults | manifest
    known |= {"id": run, "store": store, "result": result, "values": values}
    return StoredRun(**{name: known[name] for name in StoredRun._fields})


def page_name(run: str) -> str:
    """The middle of an id, between its time and its random end."""
    return run.split("-", 2)[-1].rpartition("-")[0]


def stores_by_run(stores: Sequence[RunStore]) -> dict[str, RunStore]:
    """Oldest first. A run that is in several stores is read from the first."""
    found = {run: store for store in reversed(stores) for run in store.runs()}
    return dict(sorted(found.items()))


def read_text(store: RunStore, run: str, name: str, limit: int = -1) -> str:
    if file := store.open(run, name):
        with file:
            return file.read(limit).decode("utf-8-sig", errors="replace")
    return ""
