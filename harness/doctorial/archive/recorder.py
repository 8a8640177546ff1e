"""Writes a run to disk as it happens, so that whatever ends it, the part so far can be read."""

import contextlib
import fcntl
import json
import time
from collections.abc import Iterator, Mapping
from dataclasses import replace
from io import FileIO
from pathlib import Path
from typing import Any

from doctorial.archive import JOURNAL, MANIFEST, REPORT
from doctorial.archive.report import to_html
from doctorial.archive.stored import FolderStore, stored_run
from doctorial.reports.json_report import fields_of
from doctorial.results import events
from doctorial.results.records import PageResult
from doctorial.secrets import MaskedStream, Secrets

# Held back, and given up when the disk fills, so that cleanup's logs and the manifest still fit.
RESERVE_BYTES = 256 * 1024
_encode = json.JSONEncoder(default=fields_of, check_circular=False).encode


class Recorder:
    """A reporter. A write that fails sets `trouble`, and never raises into the run."""

    def __init__(self, folder: Path, manifest: dict[str, Any], files: Mapping[str, str]) -> None:
        self.folder, self.manifest = folder, manifest
        self.trouble = ""
        self._logs: dict[str, FileIO] = {}
        self._cut_short: set[str] = set()
        self._names = list(files)
        self._began = time.monotonic()
        self._spans: dict[str, list[float]] = {}
        self._reserve = folder / ".reserve"
        folder.mkdir(parents=True)
        self._journal = FileIO(folder / JOURNAL, "a")
        fcntl.flock(self._journal, fcntl.LOCK_EX)  # how readers tell a running run from a killed one
        for name, text in files.items():
            _write_all(self._open(name), text)
            self._logs.pop(name).close()
        self._replace(MANIFEST, _to_json(manifest))
        self._reserve.write_bytes(bytes(RESERVE_BYTES))

    def __call__(self, event: events.Event) -> None:
        if isinstance(event, events.Output) and event.log not in self._cut_short:
            self._note_time(event.log)
            try:
                _write_all(self._open(event.log), event.text)
            except OSError as error:
                self._give_up(event.log, error)
        elif isinstance(event, (events.StepStarted, events.StepFinished)):
            try:
                _write_all(self._journal, _encode(event.step) + "\n")
                if isinstance(event, events.StepStarted):
                    self._note_time(event.step.log)
                    self._open(event.step.log)
                elif log := self._logs.pop(event.step.log, None):
                    log.close()
            except OSError as error:
                self._give_up(JOURNAL, error)

    def mask_again(self, secrets: Secrets) -> None:
        """For secrets that the page made after something had already been written."""
        self._close_logs()
        self.manifest["values"] = {
            name: value | {"value": secrets.mask(value["value"])} for name, value in self.manifest["values"].items()
        }
        for name in self._names:
            stream, draft = MaskedStream(secrets), self.folder / ".draft"
            with self._guarded(name), (self.folder / name).open(encoding="utf-8", newline="") as old:
                with FileIO(draft, "w") as new:
                    while chunk := old.read(1 << 20):
                        _write_all(new, stream.feed(chunk))
                    _write_all(new, stream.flush())
                draft.replace(self.folder / name)

    def finish(self, result: PageResult) -> PageResult:
        """Returns the result with its report. The verdict does not depend on there being room for that."""
        self.manifest["spans"] = self._spans
        self._close_logs()
        self._reserve.unlink(missing_ok=True)
        outcome = {name: value for name, value in fields_of(result).items() if name not in ("archive", "report")}
        with self._guarded(MANIFEST), self._journal:
            self._replace(MANIFEST, _to_json(self.manifest | outcome))
            (self.folder / JOURNAL).unlink()
        try:
            run = stored_run(FolderStore(self.folder.parent), self.folder.name, self.manifest, result)
            self._replace(REPORT, to_html(run))
        except OSError as error:
            with contextlib.suppress(OSError):
                (self.folder / ".draft").unlink()
            return replace(result, notes=(*result.notes, f"The HTML report could not be written: {error.strerror}"))
        return replace(result, report=str(self.folder / REPORT))

    def _note_time(self, log: str) -> None:
        now = round(time.monotonic() - self._began, 3)
        self._spans.setdefault(log, [now, now])[1] = now

    def _open(self, name: str) -> FileIO:
        if name not in self._logs:
            try:
                self._logs[name] = FileIO(f"{self.folder}/{name}", "a")
            except FileNotFoundError:
                (self.folder / name).parent.mkdir(parents=True)
                self._logs[name] = FileIO(f"{self.folder}/{name}", "a")
            if self._logs[name].tell() == 0:
                self._names.append(name)
        return self._logs[name]

    def _close_logs(self) -> None:
        while self._logs:
            self._logs.popitem()[1].close()

    def _replace(self, name: str, text: str) -> None:
        draft = self.folder / ".draft"
        draft.write_text(text + "\n", encoding="utf-8")
        draft.replace(self.folder / name)

    @contextlib.contextmanager
    def _guarded(self, name: str) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            self._give_up(name, error)

    def _give_up(self, name: str, error: OSError) -> None:
        self.trouble = self.trouble or f"{name} could not be written in {self.folder}: {error.strerror}"
        self._cut_short.add(name)
        with contextlib.suppress(OSError):
            self._reserve.unlink()


def _to_json(manifest: dict[str, Any]) -> str:
    """A line for each field, step, workload and ledger entry. `indent` would take json's slow path."""

    def written(value: Any) -> str:
        is_tuple = isinstance(value, tuple) and value
        return "[\n  " + ",\n  ".join(map(_encode, value)) + "\n ]" if is_tuple else _encode(value)

    return "{\n" + ",\n".join(f' "{name}": {written(value)}' for name, value in manifest.items()) + "\n}"


def _write_all(file: FileIO, text: str) -> None:
    data = text.encode(errors="replace")
    done = file.write(data)
    while done < len(data):
        done += file.write(data[done:])
