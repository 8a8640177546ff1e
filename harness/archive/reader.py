"""Reads stored runs, whole or partial, from folders and buckets."""

from __future__ import annotations

import fcntl
import json
from collections.abc import Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import IO, Any, Protocol, TypeVar

from harness.archive import FORMAT_VERSION, JOURNAL, MANIFEST
from harness.clusters.protocol import LedgerEntry
from harness.errors import Refusal
from harness.reports.results import Failure, PageResult, SourceLine, StepResult, WorkloadResult

T = TypeVar("T")


class Shelf(Protocol):
    def runs(self) -> list[str]: ...
    def address(self, run: str) -> str: ...
    def open(self, run: str, name: str) -> IO[bytes] | None: ...
    def is_running(self, run: str) -> bool: ...


@dataclass(frozen=True)
class FolderShelf:
    folder: Path

    def runs(self) -> list[str]:
        return [manifest.parent.name for manifest in self.folder.glob(f"*/{MANIFEST}")]

    def address(self, run: str) -> str:
        return str(self.folder / run)

    def open(self, run: str, name: str) -> IO[bytes] | None:
        path = (self.folder / run / name).resolve()
        return path.open("rb") if path.is_file() and path.is_relative_to((self.folder / run).resolve()) else None

    def is_running(self, run: str) -> bool:
        if journal := self.open(run, JOURNAL):
            with journal:
                try:
                    fcntl.flock(journal, fcntl.LOCK_SH | fcntl.LOCK_NB)
                except BlockingIOError:
                    return True
        return False


@dataclass(frozen=True)
class StoredRun:
    id: str
    shelf: Shelf
    result: PageResult  # its status may also be "running" or "killed"
    started: str
    cluster: str
    commit: str | None
    page_hash: str
    pages: dict[str, str]
    values: dict[str, str]
    versions: dict[str, str]

    def text(self, name: str, limit: int = -1) -> str:
        return _text(self.shelf, self.id, name, limit)


def read_run(shelf: Shelf, run: str) -> StoredRun:
    where = f"{shelf.address(run).rstrip('/')}/{MANIFEST}"
    try:
        manifest = json.loads(_text(shelf, run, MANIFEST))
        if manifest["version"] != FORMAT_VERSION:
            raise Refusal(f"is of version {manifest['version']}", path=where, fix="Upgrade doctorial to read it.")
        if manifest["status"] == "running":
            manifest["status"] = "running" if shelf.is_running(run) else "killed"
            manifest["steps"] = _journal_steps(_text(shelf, run, JOURNAL))
        values = {name: value["value"] for name, value in manifest["values"].items()}
        result = _page_result(manifest | {"run": run, "archive": shelf.address(run)})
        return _build(StoredRun, manifest, id=run, shelf=shelf, result=result, values=values)
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        line, problem = getattr(error, "lineno", None), getattr(error, "msg", repr(error))
        fix = "Restore the file, or delete this run."
        raise Refusal(f"is missing or damaged: {problem}", path=where, line=line, fix=fix) from None


def shelves_by_run(shelves: Sequence[Shelf]) -> dict[str, Shelf]:
    """Oldest first. A run that is on several shelves is read from the first."""
    found = {run: shelf for shelf in reversed(shelves) for run in shelf.runs()}
    return dict(sorted(found.items()))


def _text(shelf: Shelf, run: str, name: str, limit: int = -1) -> str:
    if file := shelf.open(run, name):
        with file:
            return file.read(limit).decode("utf-8-sig", errors="replace")
    return ""


def _journal_steps(journal: str) -> list[dict[str, Any]]:
    whole_lines = journal.split("\n")[:-1]  # the last may have been cut off
    steps = {}
    for line in whole_lines:
        try:
            step = json.loads(line)
        except ValueError:  # cut off by a full disk
            continue
        steps[step["log"]] = step
    return list(steps.values())


def _build(kind: type[T], data: dict[str, Any], **nested: Any) -> T:
    """Fields that a later release added are passed over."""
    names = {field.name for field in fields(kind)}  # type: ignore[arg-type]
    return kind(
        **{name: tuple(v) if isinstance(v, list) else v for name, v in (data | nested).items() if name in names}
    )


def _page_result(data: dict[str, Any]) -> PageResult:
    def failure(found: dict[str, Any] | None) -> Failure | None:
        if found is None:
            return None
        return _build(Failure, found, command=[_build(SourceLine, line) for line in found["command"]])

    return _build(
        PageResult,
        data,
        steps=[_build(StepResult, step, failure=failure(step.get("failure"))) for step in data["steps"]],
        workloads=[_build(WorkloadResult, workload) for workload in data.get("workloads", ())],
        ledger=[_build(LedgerEntry, entry) for entry in data.get("ledger", ())],
    )
