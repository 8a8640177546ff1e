"""`doctorial runs`."""

import argparse
import contextlib
import shlex
import shutil
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from doctorial.archive import REPORT
from doctorial.archive.destinations import Archive, choose_archive
from doctorial.archive.diff import diff_runs
from doctorial.archive.gcs import BucketError
from doctorial.archive.reader import read_run
from doctorial.archive.sources import ONLY_HERE, open_bucket, open_emulated
from doctorial.archive.stored import FolderStore, RunStore, StoredRun, page_name, stores_by_run
from doctorial.cli.stored_runs import find_run, readable, write_report
from doctorial.cli.uploads import Uploads
from doctorial.config import Project, find_project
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
    send = actions.add_parser("upload", help="upload the runs that did not reach their archive")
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
    with contextlib.ExitStack() as stack:
        try:
            if arguments.action == "upload":
                uploads = Uploads(stack, project, archive, is_named=bool(arguments.archive))
                return uploads.send(arguments.runs, profile if arguments.cluster else None)
            runs = stores_by_run(_stores(stack, project, archive, is_named=bool(arguments.archive)))
            actions: Actions = {"list": _list, "show": partial(_show, archive), "report": _report, "diff": _diff}
            for line in actions[arguments.action](runs, arguments):
                print(text.printable(line))
        except BucketError as error:
            fix = f"Runs that are still on disk can be read with --archive {archive.folder}"
            raise Refusal(f"the bucket cannot be read: {error}", fix=fix) from None
    return 0


def _stores(stack: contextlib.ExitStack, project: Project, archive: Archive, *, is_named: bool) -> list[RunStore]:
    """With --archive, only what lies there. Without, also what has stayed on this machine."""
    bucket = archive.bucket
    if is_named:
        return [*open_bucket(stack, project, bucket, complain)] if bucket else [FolderStore(archive.folder)]
    stores: list[RunStore] = []
    try:
        stores += open_bucket(stack, project, bucket, complain) if bucket and not bucket.emulated_at else []
    except BucketError as error:
        complain(f"{ONLY_HERE} {error}")
    folders = dict.fromkeys((archive.folder, project.state / "runs"))
    return [*stores, *open_emulated(stack, project), *map(FolderStore, folders)]


def _list(runs: dict[str, RunStore], arguments: argparse.Namespace) -> Iterator[str]:
    wanted = [run for run in runs if arguments.page in run][-max(1, arguments.limit) :]
    if not wanted:
        yield "No runs are stored here."
    listed = readable({run: runs[run] for run in wanted})
    width = max([len("interrupted"), *(len(run.result.outcome) for run in listed)])
    for run in listed:
        page = run.result
        yield f"{run.id}  {page.outcome:{width}} {text.clock(page.seconds):>7}  {run.cluster:9} {page.title}"


def _show(archive: Archive, runs: dict[str, RunStore], arguments: argparse.Namespace) -> Iterator[str]:
    run = find_run(runs, arguments.run)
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
    run = find_run(runs, arguments.run)
    path = arguments.output or Path(f"{file_name(run.id)}.html")
    write_report(run, path)
    yield str(path)


def _diff(runs: dict[str, RunStore], arguments: argparse.Namespace) -> Iterator[str]:
    if len(arguments.runs) > 2:
        raise Refusal("diff compares two runs", fix="Give OLD and NEW.")
    new = find_run(runs, arguments.runs[-1] if arguments.runs else None)
    if len(arguments.runs) == 2:
        return diff_runs(find_run(runs, arguments.runs[0]), new)
    for old in reversed(readable({run: store for run, store in runs.items() if page_name(run) == page_name(new.id)})):
        is_good = old.result.status in ("passed", "flaky") or (
            old.result.status == "rehearsed" and old.cluster == new.cluster
        )
        if old.started < new.started and is_good and old.result.title == new.result.title:
            return diff_runs(read_run(old.store, old.id), new)
    raise Refusal(f"no run of {new.result.title} passed before {new.id}", fix="Name two runs: runs diff OLD NEW")
