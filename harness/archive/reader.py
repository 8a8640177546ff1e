"""Reads stored runs, whole or partial, from folders and buckets."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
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
    def files(self, run: str, folder: str) -> list[str]: ...
    def is_running(self, run: str) -> bool: ...


@dataclass(frozen=True)
class FolderShelf:
    folder: Path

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
    # The rest is missing from some stored runs.
    kind: str | None = None
    updating: bool | None = None
    dirty: bool = False
    altered: tuple[str, ...] = ()
    page_hashes: tuple[str, ...] = ()
    places: Sequence[tuple[int, int, int | None]] = ()  # of each step: its page, block and line, from 0
    spans: Mapping[str, Sequence[float]] = field(default_factory=dict)  # by log: seconds to its start and end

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
        result = _page_result(manifest | {"run": run, "archive": shelf.address(run)})
        return _checked(stored_run(shelf, run, manifest, result))
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        line, problem = getattr(error, "lineno", None), getattr(error, "msg", repr(error))
        fix = "Restore the file, or delete this run."
        raise Refusal(f"is missing or damaged: {problem}", path=where, line=line, fix=fix) from None


def stored_run(shelf: Shelf, run: str, manifest: dict[str, Any], result: PageResult) -> StoredRun:
    values = {name: value["value"] for name, value in manifest["values"].items()}
    return _build(StoredRun, manifest, id=run, shelf=shelf, result=result, values=values)


def shelves_by_run(shelves: Sequence[Shelf]) -> dict[str, Shelf]:
    """Oldest first. A run that is on several shelves is read from the first."""
    found = {run: shelf for shelf in reversed(shelves) for run in shelf.runs()}
    return dict(sorted(found.items()))


def _checked(run: StoredRun) -> StoredRun:
    """Refuse here what would otherwise fail far away, in a report or a site's build."""
    page = run.result
    texts = [run.started, run.cluster, run.commit or "", run.kind or "", page.path, page.status, *run.altered]
    texts += [*run.pages.values(), *run.page_hashes, *(log for found in page.workloads for log in found.logs)]
    texts += [text for step in page.steps for text in (step.id, step.status, step.log, step.note, step.role)]
    numbers = [page.seconds, *(n for step in page.steps for n in (step.seconds, step.line, step.number))]
    numbers += [n for a, b, c in run.places for n in (a, b, c or 0)] + [
        n for a, b in run.spans.values() for n in (a, b)
    ]
    if not all(isinstance(text, str) for text in texts) or not all(0 <= number < 1e12 for number in numbers):
        raise ValueError("a field has the wrong type")
    return run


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
    names = {found.name for found in fields(kind)}  # type: ignore[arg-type]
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
