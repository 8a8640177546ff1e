"""`doctorial run`."""

import argparse
import re
import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal

from doctorial.cli.common import add_value_arguments, agrees, can_ask, options_from
from doctorial.errors import Refusal
from doctorial.gate.outputs import Outputs, add_gate_arguments
from doctorial.plan.unused_keys import unused_keys
from doctorial.reports import problems
from doctorial.reports.console import Console
from doctorial.reports.json_report import to_json
from doctorial.reports.text import complain
from doctorial.results.baseline import DEFAULT_NAME
from doctorial.results.records import Failure, Refused, RunResult
from doctorial.runner import run_agenda
from doctorial.runner.agenda import Entry, make_agenda
from doctorial.runner.options import RunContext, Shard, resolve
from doctorial.runner.selection import Found, MissingValues, find_tutorials, read_selected
from doctorial.text import plural


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("pages", nargs="*", metavar="PAGE", help="a page's name, its path, or a folder")
    add_value_arguments(parser)
    add("--keep", action="store_true", help="hold the cluster and the shell's state instead of cleaning up")
    add("--from", dest="resume_from", metavar="STEP", help="go on from this step of a kept run")
    add("--update", action="store_true", help="rewrite stale expected output in place")
    add("--jobs", type=_jobs, default=1, metavar="N|auto", help="run this many pages side by side, or as many as fit")
    add("--shard", type=_shard, metavar="I/N", help="run one share of the selected pages, such as 2/4")
    add("--retries", type=_count, default=0, metavar="N", help="run a page that fails again, up to this many times")
    add("--baseline", type=Path, metavar="FILE", help=f"known failures (default: {DEFAULT_NAME})")
    add("--write-baseline", action="store_true", help="record the present failures as known")
    add("--no-baseline", action="store_true", help="fail on the known failures too")
    add("--archive", metavar="gs://BUCKET/PREFIX|FOLDER", help="where the run is stored")
    add("--check-first", action="store_true", help="refuse a page if `check` finds an error in a block that would run")
    add_gate_arguments(parser)
    add("--yes", action="store_true", help="never ask: use a real cluster at once, and refuse a missing value")
    add("-v", "--verbose", action="store_true", help="print all output as it comes")


def main(arguments: argparse.Namespace) -> int:
    console = Console(sys.stdout, verbose=arguments.verbose, side_by_side=arguments.jobs != 1)
    outputs = Outputs(arguments)
    outputs.prepare()
    try:
        _refuse_conflicts(arguments)
        context = resolve(options_from(arguments))
        pages, vanished = _find(context, console, outputs)
        _check_keys(context, pages, console, outputs)
        context, entries = _plan(context, pages, vanished, console, outputs)
        result = _execute(context, entries, console, arguments)
    except Refusal as refusal:
        result = RunResult((), (Refused(refusal),))
    return _report(result, console, outputs)


def _find(context: RunContext, console: Console, outputs: Outputs) -> tuple[Sequence[Found], Sequence[Failure]]:
    """The pages to run, and under --changed the tests that have vanished."""
    for slip in context.project.unmatched_keys():
        complain(f"warning: {slip}")
        outputs.problems.append(problems.of_refusal(slip)._replace(rule=problems.CONFIG, severity="warning"))
    if outputs.arguments.changed is None:
        return find_tutorials(context.project, context.options.pages), ()
    from doctorial.gate.changes import find_change
    from doctorial.gate.run_selection import select_for_run

    project, arguments = context.project, outputs.arguments
    outputs.change = find_change(project.root, arguments.changed)
    reports = (arguments.json, arguments.junit, arguments.sarif, arguments.summary)
    selection = select_for_run(context, outputs.change, map(Path, filter(None, reports)))
    _note("\n".join(selection.notes), console, outputs)
    readable = [path for path in selection.pages if path not in selection.refused]
    refused = [Found(path, refusal=refusal) for path, refusal in selection.refused.items() if path in selection.pages]
    return [*read_selected(project, readable, context.options.pages), *refused], selection.vanished


def _check_keys(context: RunContext, pages: Sequence[Found], console: Console, outputs: Outputs) -> None:
    """A key of --set that matches nothing is likely mistyped."""
    if not pages or any(found.refusal for found in pages):
        return
    for refusal, is_exported in unused_keys(context.sources.given, [page for found in pages for page in found.chain]):
        if outputs.change:  # it may be meant for a page that this change does not select
            _note(str(refusal), console, outputs)
        elif is_exported:
            complain(f"warning: {refusal}")
            outputs.problems.append(problems.of_refusal(refusal)._replace(rule=problems.UNUSED, severity="warning"))
        else:
            raise refusal


def _plan(
    context: RunContext, pages: Sequence[Found], vanished: Sequence[Failure], console: Console, outputs: Outputs
) -> tuple[RunContext, list[Entry]]:
    """On a terminal, missing values are asked for, and then the context has them."""
    entries = make_agenda(context, pages, vanished)
    missing = [value for one in entries if isinstance(one.refusal, MissingValues) for value in one.refusal.values]
    if missing and not outputs.arguments.yes and can_ask():
        context = resolve(replace(context.options, typed=_ask(MissingValues(missing), console)))
        entries = make_agenda(context, pages, vanished)
    if shard := context.options.shard:
        count = len({entry.path for entry in entries})
        _note(f"Shard {shard.number}/{shard.of} has {plural(count, 'page')}.", console, outputs)
    return context, entries


def _execute(context: RunContext, entries: list[Entry], console: Console, arguments: argparse.Namespace) -> RunResult:
    def consent(preview: str) -> None:
        for refusal in dict.fromkeys(str(entry.refusal) for entry in entries if entry.refusal):
            console.say(f"Left out: {refusal}")
        console.say(preview)
        if not arguments.yes and not can_ask():
            raise Refusal("nothing was run: a real cluster needs your consent", fix="Use a terminal, or pass --yes.")
        if not arguments.yes and not agrees("Run it?"):
            raise Refusal("nothing was run")

    result = run_agenda(context, entries, console.page_reporter, consent)
    # A change or a shard may well hold nothing for this profile. Whoever asks for pages expects one to run.
    if result.status == "skipped" and arguments.changed is None and not arguments.shard:
        message = f"every step that a reader sees is skipped on the {context.profile.name} cluster"
        return replace(result, refused=(Refused(Refusal(f"{message}, so nothing has passed")),))
    return result


def _report(result: RunResult, console: Console, outputs: Outputs) -> int:
    console.summarise(result)
    if result.refusal:
        complain(result.refusal)
    outputs.problems += problems.of_run(result)
    outputs.notes = [*outputs.notes, *result.notes]

    def as_junit() -> str:
        from doctorial.reports.junit import to_junit

        return to_junit(result)

    try:
        outputs.finish(f"doctorial run: {result.status}", lambda: to_json(result), as_junit, result.pages)
    except Refusal as refusal:
        complain(str(refusal))
        return result.exit_status if result.exit_status in (2, 130) else 1
    return result.exit_status


def _note(words: str, console: Console, outputs: Outputs) -> None:
    if words:
        console.say(words)
        outputs.notes = [*outputs.notes, words]


def _ask(missing: MissingValues, console: Console) -> dict[str, str]:
    from getpass import getpass

    console.say(str(missing))
    try:
        typed = {one.name: (getpass if one.secret else input)(f"{one.name}: ") for one in missing.values}
    except EOFError:
        return {}
    return {name: text for name, text in typed.items() if text}


def _refuse_conflicts(arguments: argparse.Namespace) -> None:
    partial = "--keep" if arguments.keep else "--from" if arguments.resume_from else ""
    whole = "--retries" if arguments.retries else "--write-baseline" if arguments.write_baseline else ""
    if partial and whole:
        raise Refusal(f"{whole} needs whole runs, so it does not go with {partial}", fix="Leave out one of the two.")


def _count(text: str) -> int:
    if not re.fullmatch("[0-9]{1,9}", text):
        raise argparse.ArgumentTypeError("give a whole number")
    return int(text)


def _jobs(text: str) -> int | Literal["auto"]:
    if text == "auto":
        return "auto"
    if not re.fullmatch("[0-9]{1,9}", text) or int(text) < 1:
        raise argparse.ArgumentTypeError("give a whole number above zero, or auto")
    return int(text)


def _shard(text: str) -> Shard:
    found = re.fullmatch("([0-9]{1,9})/([0-9]{1,9})", text)
    if not found or not 1 <= int(found[1]) <= int(found[2]):
        raise argparse.ArgumentTypeError("give this job's number and the number of jobs, from 1/4 to 4/4 for four")
    return Shard(int(found[1]), int(found[2]))
