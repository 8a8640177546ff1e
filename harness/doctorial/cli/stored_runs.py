"""What the actions of `doctorial runs` share."""

from collections.abc import Mapping
from pathlib import Path

from doctorial.archive.bucket import read_in_short
from doctorial.archive.gcs import in_parallel
from doctorial.archive.reader import read_run
from doctorial.archive.report import to_html
from doctorial.archive.stored import RunStore, StoredRun
from doctorial.errors import Refusal
from doctorial.gate.outputs import refuse_own_file
from doctorial.reports.text import complain


def readable(runs: Mapping[str, RunStore]) -> list[StoredRun]:
    """In short, and in the order in which they started. One damaged run does not hide the others."""

    def read(run: str) -> StoredRun | None:
        try:
            return read_in_short(runs[run], run)
        except Refusal as refusal:
            complain(str(refusal))
            return None

    return sorted(filter(None, in_parallel(read, runs)), key=lambda run: run.started)


def find_run(runs: Mapping[str, RunStore], name: str | None) -> StoredRun:
    """The newest run whose id holds `name`. An id gives its start only to the second."""
    part = "" if name in (None, "latest") else (name or "").rstrip("/").rpartition("/")[2]
    by_folder = {store.address(run).rstrip("/").rpartition("/")[2]: run for run, store in runs.items()}
    part = by_folder.get(part, part)
    matches = [part] if part in runs else [run for run in runs if part in run]
    if not matches:
        problem = f'no run is named "{name}"' if part else "no runs are stored here"
        raise Refusal(problem, fix="See: doctorial runs list")
    newest = [run for run in matches if run[:15] == matches[-1][:15]]
    return max((read_run(runs[run], run) for run in newest), key=lambda run: run.started)


def write_report(run: StoredRun, path: Path) -> None:
    try:
        refuse_own_file(path)
        path.write_text(to_html(run), encoding="utf-8")
    except OSError as error:
        fix = "Check that its folder exists and has room."
        raise Refusal(f"the report cannot be written: {error.strerror}", path=path, fix=fix) from None
