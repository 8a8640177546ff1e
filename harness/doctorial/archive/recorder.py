"""Writes a run to disk as it happens, so that whatever ends it, the part so far can be read and holds no secret."""

import contextlib
import fcntl
import json
import threading
import time
from collections.abc import Iterator, Mapping
from dataclasses import replace
from io import FileIO
from pathlib import Path
from typing import Any

from doctorial.archive import JOURNAL, MANIFEST, PENDING, REPORT
from doctorial.archive.remasking import Remasker, overwrite
from doctorial.archive.report import to_html
from doctorial.archive.stored import FolderStore, stored_run
from doctorial.reports.json_report import fields_of
from doctorial.results import events
from doctorial.results.records import PageResult, StepResult
from doctorial.secrets import Secrets

# Held back, and given up when the disk fills, so that cleanup's logs and the manifest still fit.
RESERVE_BYTES = 256 * 1024
_encode = json.JSONEncoder(default=fields_of, check_circular=False).encode


class Recorder:
    """A reporter. A write that fails sets `trouble`, and never raises into the run.

    Each new secret is masked in what it has written, also after the run's end: a later try may find one.
    """

    def __init__(self, folder: Path, manifest: dict[str, Any], files: Mapping[str, str], secrets: Secrets) -> None:
        self.folder, self.manifest, self.secrets = folder, manifest, secrets
        self.trouble = ""
        self._logs: dict[str, FileIO] = {}
        self._cut_short: set[str] = set()
        self._steps: list[StepResult] = []  # the journal's lines
        self._first_secrets = secrets.values
        self._result: PageResult | None = None
        self._began = time.monotonic()
        self._spans: dict[str, list[float]] = {}
        self._reserve = folder / ".reserve"
        self._remasker = Remasker(folder, secrets, self._give_up)
        self._lock = threading.RLock()
        folder.mkdir(parents=True)
        self._journal = FileIO(folder / JOURNAL, "a")
        fcntl.flock(self._journal, fcntl.LOCK_EX)  # how readers tell a running run from a killed one
        for name, text in files.items():
            _write_all(self._open(name), text if name == PENDING else secrets.mask(text))
            self._logs.pop(name).close()
            if name != PENDING:
                self._remasker.add_file(name)
        self._mask_values()
        self._replace(MANIFEST, _to_json(manifest))
        self._reserve.write_bytes(bytes(RESERVE_BYTES))
        secrets.when_added(self._mask_again)
        self._mask_again()  # another thread may have found one meanwhile

    def __call__(self, event: events.Event) -> None:
        with self._lock:
            if isinstance(event, events.Output) and event.log not in self._cut_short:
                self._note_time(event.log)
                with self._guarded(event.log):
                    self._remasker.append(event.log, event.text, lambda text: _write_all(self._open(event.log), text))
            elif isinstance(event, (events.StepStarted, events.StepFinished)):
                with self._guarded(JOURNAL):
                    may_be_stale = self.secrets.values is not self._first_secrets
                    self._steps.append(self.secrets.mask_fields(event.step) if may_be_stale else event.step)
                    _write_all(self._journal, _encode(self._steps[-1]) + "\n")
                    if isinstance(event, events.StepStarted):
                        self._note_time(event.step.log)
                        self._open(event.step.log)
                    elif log := self._logs.pop(event.step.log, None):
                        log.close()
            self._remasker.catch_up()

    def close_logs(self) -> None:
        """They are then as they will be stored."""
        with self._lock:
            while self._logs:
                self._logs.popitem()[1].close()
            self._remasker.settle()

    def finish(self, result: PageResult) -> PageResult:
        """Returns the result with its report. The verdict does not depend on there being room for that."""
        with self._lock:
            self.manifest["spans"] = self._spans
            self._reserve.unlink(missing_ok=True)
            self.close_logs()
            self._result = result = self.secrets.mask_fields(result)
            with self._guarded(MANIFEST), self._journal:
                self._replace(MANIFEST, self._final_manifest(result))
                (self.folder / JOURNAL).unlink()
            try:
                self._write_report(result)
            except OSError as error:
                note = f"The HTML report could not be written: {error.strerror}"
                return replace(result, notes=(*result.notes, note))
            return replace(result, report=str(self.folder / REPORT))

    def _mask_again(self) -> None:
        with self._lock:
            if self._result:
                with contextlib.suppress(OSError):
                    (self.folder / REPORT).unlink()
            self._remasker.take_new_secrets()
            steps = list(map(self.secrets.mask_fields, self._steps))
            if steps != self._steps and (self.folder / JOURNAL).exists():
                with self._guarded(JOURNAL):
                    self._steps = steps
                    overwrite(self.folder / JOURNAL, "".join(f"{_encode(step)}\n" for step in steps))
            has_changed = self._mask_values()
            if self._result:
                self._mask_finished(self.secrets.mask_fields(self._result))
            elif has_changed:
                with self._guarded(MANIFEST):
                    overwrite(self.folder / MANIFEST, _to_json(self.manifest) + "\n")

    def _mask_finished(self, result: PageResult) -> None:
        self._result = result
        with contextlib.suppress(OSError):  # `runs report` makes a report that is missing
            overwrite(self.folder / MANIFEST, self._final_manifest(result) + "\n")
            self._remasker.settle()
            self._write_report(result)

    def _mask_values(self) -> bool:
        """Returns whether any has changed."""
        before = self.manifest["values"]
        self.manifest["values"] = {
            name: one | {"value": self.secrets.mask(one["value"])} for name, one in before.items()
        }
        return self.manifest["values"] != before

    def _final_manifest(self, result: PageResult) -> str:
        outcome = {name: value for name, value in fields_of(result).items() if name not in ("archive", "report")}
        return _to_json(self.manifest | outcome)

    def _write_report(self, result: PageResult) -> None:
        run = stored_run(FolderStore(self.folder.parent), self.folder.name, self.manifest, result)
        self._replace(REPORT, to_html(run))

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
        return self._logs[name]

    def _replace(self, name: str, text: str) -> None:
        draft = self.folder / ".draft"
        try:
            draft.write_text(text + "\n", encoding="utf-8")
            draft.replace(self.folder / name)
        except OSError:
            draft.unlink(missing_ok=True)
            raise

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
