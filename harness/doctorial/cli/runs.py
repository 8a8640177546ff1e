"""`doctorial runs`."""

import argparse
import contextlib
import shlex
import shutil
import sys
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from pathlib import Path

from doctorial.archive import REPORT
from doctorial.archive.bucket import BucketAddress, BucketError
from doctorial.archive.destinations import Archive, choose_archive, pending_bucket, shared_bucket, upload
from doctorial.archive.diff import diff_runs
from doctorial.archive.reader import read_run
from doctorial.archive.report import to_html
from doctorial.archive.stored import FolderStore, RunStore, StoredRun, page_name, stores_by_run
from doctorial.config import Profile, Project, find_project
from doctorial.errors import Refusal, suggest
from doctorial.reports import text
from doctorial.reports.text import complain
from doctorial.text import file_name

Actions = dict[str, Callable[[dict[str, RunStore], argparse.Namespace], Iterator[str]]]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", required=True)
    listing = actions.add_parser("list", help="list runs, oldest first")
    listing.add_argument("page", nargs="?", default="", help="only runs whose id holds this text")
    listing.add_argument("--limit", type=int, default=50, metavar="N", help="the newest N runs (default 50)")
    show = actions.add_parser("show", help="show a run, or one of its logs")
    show.add_argument("run", nargs="?", help="an id, or a part of one; none means the newest")
    show.add_argument("--log", metavar="STEP|FILE", help="print this log alone")
    report = actions.add_parser("report", help="write a run's HTML report, also of a killed run or one in a bucket")
    report.add_argument("run", nargs="?", help="an id, or a part of one; none means the newest")
    report.add_argument("--output", type=Path, metavar="FILE", help="where to write it (default RUN.html)")
    diff = actions.add_parser("diff", help="show what changed between two runs")
    diff.add_argument("runs", nargs="*", metavar="RUN", help="OLD NEW; by default the newest, and its last green run")
    send = actions.add_parser("upload", help="upload the runs that did not reach their bucket")
    send.add_argument("runs", nargs="*", metavar="RUN", help="none means all that are pending")
    for action in (listing, show, report, diff, send):
        action.add_argument("--archive", metavar="gs://BUCKET/PREFIX|FOLDER", help="as it was given to `run`")
    for action in (listing, show, report, diff):
        action.add_argument("--cluster", default="emulated", metavar="NAME", help="as it was given to `run`")
    send.add_argument("--cluster", metavar="NAME", help="also send this profile's runs that its bucket lacks")


def main(arguments: argparse.Namespace) -> int:
    project = find_project()
    profile = project.profile(arguments.cluster or "emulated")
    archive = choose_archive(project, profile, arguments.archive)
    if arguments.action == "upload":
        if arguments.cluster and not arguments.archive and not arguments.runs:
            return _upload_profile(project, profile, archive)
        return _upload(project, archive if arguments.archive else None, arguments.runs)
    with contextlib.ExitStack() as stack:
        try:
            runs = stores_by_run(list(_stores(stack, archive, with_local=not arguments.archive)))
            actions: Actions = {"list": _list, "show": partial(_show, archive), "report": _report, "diff": _diff}
            for line in actions[arguments.action](runs, arguments):
                print(text.printable(line))
        except BucketError as error:
            fix = f"Runs that are still on disk can be read with --archive {archive.folder}"
            raise Refusal(f"the bucket cannot be read: {error}", fix=fix) from None
    return 0


def _stores(stack: contextlib.ExitStack, archive: Archive, *, with_local: bool) -> Iterator[RunStore]:
    bucket = archive.bucket
    if bucket and bucket.may_hold_runs:
        yield stack.enter_context(bucket.connect())
    if with_local or not bucket:
        yield FolderStore(archive.folder)


def _list(runs: dict[str, RunStore], arguments: argparse.Namespace) -> Iterator[str]:
    wanted = [run for run in runs if arguments.page in run][-max(1, arguments.limit) :]
    if not wanted:
        yield "No runs are stored here."
    for run in _readable({run: runs[run] for run in wanted}):
        page = run.result
        yield f"{run.id}  {page.status:11} {text.clock(page.seconds):>7}  {run.cluster:9} {page.title}"


def _show(archive: Archive, runs: dict[str, RunStore], arguments: argparse.Namespace) -> Iterator[str]:
    run = _find(runs, arguments.run)
    page = run.result
    logs = {step.id: step.log for step in page.steps} | {log: log for found in page.workloads for log in found.logs}
    if arguments.log:
        if not (log := run.store.open(run.id, logs.get(arguments.log, arguments.log))):
            raise Refusal(f'this run has no log "{arguments.log}"', fix=suggest(arguments.log, logs))
        with log:
            shutil.copyfileobj(log, sys.stdout.buffer)
        return
    yield from (f"Run:      {run.id}", f"Started:  {run.started}, on the {run.cluster} cluster")
    yield from (f"Commit:   {run.commit or 'none'}", f"Hash:     {run.page_hash}", f"Archive:  {page.archive}")
    yield f"Report:   {_report_place(archive, run, arguments)}"
    sections = {
        "Values": [f"{name}={value}" for name, value in run.values.items()],
        "Steps": [f"{text.MARKS.get(s.status, '?'):4} {s.path}:{s.line} {text.describe_step(s)}" for s in page.steps],
        "Workloads": [f"{w.name}: {w.state}, {w.verdict}; logs: {' '.join(w.logs)}" for w in page.workloads],
        "Ledger": list(text.describe_ledger(page)),
        "Notes": list(page.notes),
    }
    for title, lines in sections.items():
        if lines:
            yield from (f"{title}:", *(f"  {line}" for line in lines))
    yield from filter(None, (text.describe_failures(page), text.describe_outcome(page)))


def _report_place(archive: Archive, run: StoredRun, arguments: argparse.Namespace) -> str:
    if (stored := archive.folder / run.id / REPORT).is_file():
        return str(stored)
    options = ["--archive", arguments.archive] if arguments.archive else []
    options += ["--cluster", arguments.cluster] if arguments.cluster != "emulated" else []
    return f"write it with: {shlex.join(['doctorial', 'runs', 'report', run.id, *options])}"


def _report(runs: dict[str, RunStore], arguments: argparse.Namespace) -> Iterator[str]:
    run = _find(runs, arguments.run)
    path = arguments.output or Path(f"{file_name(run.id)}.html")
    _write_report(run, path)
    yield str(path)


def _write_report(run: StoredRun, path: Path) -> None:
    try:
        path.write_text(to_html(run), encoding="utf-8")
    except OSError as error:
        fix = "Check that its folder exists and has room."
        raise Refusal(f"the report cannot be written: {error.strerror}", path=path, fix=fix) from None


def _diff(runs: dict[str, RunStore], arguments: argparse.Namespace) -> Iterator[str]:
    if len(arguments.runs) > 2:
        raise Refusal("diff compares two runs", fix="Give OLD and NEW.")
    new = _find(runs, arguments.runs[-1] if arguments.runs else None)
    if len(arguments.runs) == 2:
        return diff_runs(_find(runs, arguments.runs[0]), new)
    for old in reversed(_readable({run: store for run, store in runs.items() if page_name(run) == page_name(new.id)})):
        is_good = old.result.status in ("passed", "flaky") or (
            old.result.status == "rehearsed" and old.cluster == new.cluster
        )
        if old.started < new.started and is_good and old.result.title == new.result.title:
            return diff_runs(old, new)
    raise Refusal(f"no run of {new.result.title} passed before {new.id}", fix="Name two runs: runs diff OLD NEW")


def _upload(project: Project, elsewhere: Archive | None, names: list[str]) -> int:
    if elsewhere and not elsewhere.bucket:
        raise Refusal("runs are uploaded to a bucket", fix="Give --archive gs://BUCKET/PREFIX.")
    store = FolderStore(project.state / "runs")
    local = stores_by_run([store])
    pending = [run for run in local if pending_bucket(project, store.folder / run) and not store.is_running(run)]
    chosen = [store.folder / run for run in [_find(local, name).id for name in names] or pending]
    return _send({run: elsewhere.bucket if elsewhere else pending_bucket(project, run) for run in chosen})


def _upload_profile(project: Project, profile: Profile, archive: Archive) -> int:
    """The pending runs, and those made with this profile that its bucket lacks."""
    store = FolderStore(archive.folder)
    ended = [run for run in sorted(store.runs()) if not store.is_running(run)]
    waiting = {store.folder / run: found for run in ended if (found := pending_bucket(project, store.folder / run))}
    if not (bucket := shared_bucket(project, profile)):
        print(f"The profile {profile.name} names no bucket as its `archive`.")
        return _send(waiting) if waiting else 0
    try:
        with bucket.connect() as remote:
            lacking = remote.lacking(ended)
    except BucketError as error:
        complain(f"{bucket.url} cannot be read: {error}\n   The runs stay on disk. Try again when the bucket answers.")
        return 1
    own = (run.id for run in _readable(dict.fromkeys(lacking, store)) if run.cluster == profile.name)
    return _send({store.folder / run: bucket for run in own} | waiting)


def _send(runs: Mapping[Path, BucketAddress | None]) -> int:
    status = 0
    for run, bucket in runs.items():
        if bucket and not (run / REPORT).exists():  # it was killed
            with contextlib.suppress(Refusal):  # its logs are still worth sending
                _write_report(read_run(FolderStore(run.parent), run.name), run / REPORT)
        try:
            print(f"{run.name}: " + (f"uploaded to {upload(run, bucket)}" if bucket else "not pending"))
        except BucketError as error:
            complain(f"{run.name}: not uploaded: {error}\n   It stays on disk. Try again when the bucket answers.")
            status = 1
    if not runs:
        print("No run waits to be uploaded.")
    return status


def _readable(runs: dict[str, RunStore]) -> list[StoredRun]:
    """In the order in which they started. One damaged run does not hide the others."""
    found = []
    for run, store in runs.items():
        try:
            found.append(read_run(store, run))
        except Refusal as refusal:
            complain(str(refusal))
    return sorted(found, key=lambda run: run.started)


def _find(runs: dict[str, RunStore], name: str | None) -> StoredRun:
    """The newest run whose id holds `name`. An id gives its start only to the second."""
    part = "" if name in (None, "latest") else (name or "").rstrip("/").rpartition("/")[2]
    matches = [part] if part in runs else [run for run in runs if part in run]
    if not matches:
        problem = f'no run is named "{name}"' if part else "no runs are stored here"
        raise Refusal(problem, fix="See: doctorial runs list")
    newest = [run for run in matches if run[:15] == matches[-1][:15]]
    return max((read_run(runs[run], run) for run in newest), key=lambda run: run.started)
