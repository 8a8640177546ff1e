"""`doctorial run`."""

import argparse
import sys
from collections.abc import Sequence
from dataclasses import replace

from doctorial.cli.common import add_value_arguments, agrees, can_ask, options_from
from doctorial.errors import Refusal
from doctorial.gate.outputs import Outputs, add_gate_arguments
from doctorial.plan import Value
from doctorial.reports import problems
from doctorial.reports.console import Console
from doctorial.reports.json_report import to_json
from doctorial.reports.text import complain
from doctorial.results.records import RunResult
from doctorial.runner import run_plans
from doctorial.runner.options import Options, resolve, select_plans
from doctorial.runner.selection import MissingValues


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("pages", nargs="*", metavar="PAGE", help="a page's name, its path, or a folder")
    add_value_arguments(parser)
    add("--keep", action="store_true", help="hold the cluster and the shell's state instead of cleaning up")
    add("--from", dest="resume_from", metavar="STEP", help="go on from this step of a kept run")
    add("--update", action="store_true", help="rewrite stale expected output in place")
    add("--jobs", type=_positive, default=1, metavar="N", help="run this many pages side by side")
    add("--archive", metavar="gs://BUCKET/PREFIX|FOLDER", help="where the run is stored")
    add("--check-first", action="store_true", help="refuse if `check` finds an error in a block that would run")
    add_gate_arguments(parser)
    add("--yes", action="store_true", help="never ask: use a real cluster at once, and refuse a missing value")
    add("-v", "--verbose", action="store_true", help="print all output as it comes")


def main(arguments: argparse.Namespace) -> int:
    console = Console(sys.stdout, verbose=arguments.verbose, side_by_side=arguments.jobs > 1)
    outputs = Outputs(arguments)
    outputs.prepare()
    try:
        options = _select(options_from(arguments), console, outputs)
        result = _run(options, console, arguments) if options else NothingSelected(())
        outputs.problems += problems.of_run(result)
    except Refusal as refusal:
        result = RunResult((), str(refusal))
        outputs.problems += _problems_in(refusal)
    console.summarise(result)
    if result.refusal:
        complain(result.refusal)
    try:
        outputs.finish(f"doctorial run: {result.status}", lambda: to_json(result), lambda: _junit(result), result.pages)
    except Refusal as refusal:
        complain(str(refusal))
        return result.exit_status or 1
    return result.exit_status


class NothingSelected(RunResult):
    """No page passed, and none had to."""

    @property
    def status(self) -> str:
        return "skipped"

    @property
    def exit_status(self) -> int:
        return 0


def _select(options: Options, console: Console, outputs: Outputs) -> Options | None:
    """The options with only the pages that --changed selects, or None if it selects none."""
    if outputs.arguments.changed is None:
        return options
    from doctorial.gate.changes import find_change
    from doctorial.gate.selection import tutorials_to_run

    context = resolve(options)
    outputs.change = find_change(context.project.root, outputs.arguments.changed)
    rehearse = context.profile.rehearse
    settings = [*options.env_files, *([rehearse.stand_ins] if rehearse and rehearse.stand_ins else [])]
    selection = tutorials_to_run(context.project, options.pages, outputs.change, settings)
    outputs.notes = selection.notes
    console.say("\n".join(selection.notes))
    return replace(options, pages=[str(path) for path in selection.pages]) if selection.pages else None


def _run(options: Options, console: Console, arguments: argparse.Namespace, *, has_asked: bool = False) -> RunResult:
    context = resolve(options)
    plans = select_plans(context)
    if arguments.check_first and not has_asked:
        from doctorial.runner.precheck import check_first

        check_first(context, plans)

    def consent(preview: str) -> None:
        console.say(preview)
        if not arguments.yes and not can_ask():
            raise Refusal("nothing was run: a real cluster needs your consent", fix="Use a terminal, or pass --yes.")
        if not arguments.yes and not agrees("Run it?"):
            raise Refusal("nothing was run")

    try:
        return run_plans(context, plans, console.page_reporter, consent)
    except MissingValues as missing:
        if has_asked or arguments.yes or not can_ask():
            raise
        console.say(str(missing))
        try:
            typed = _ask(missing.values)
        except EOFError:
            raise missing from None
    return _run(replace(options, typed=typed), console, arguments, has_asked=True)


def _problems_in(refusal: Refusal) -> list[problems.Problem]:
    if isinstance(refusal, problems.Findings):
        return problems.of_findings(refusal.findings)
    if isinstance(refusal, MissingValues):
        fix = "Give it under `values` in the profile in doctorial.yaml, or with --set."
        each = [one.needed_at.refuse(f"no value for {one.name}", fix) for one in refusal.values if one.needed_at]
        return [problems.of_refusal(one) for one in each or [refusal]]
    return [problems.of_refusal(refusal)]


def _junit(result: RunResult) -> str:
    from doctorial.reports.junit import to_junit

    return to_junit(result)


def _ask(values: Sequence[Value]) -> dict[str, str]:
    from getpass import getpass

    typed = {value.name: getpass(f"{value.name}: ") if value.secret else input(f"{value.name}: ") for value in values}
    return {name: text for name, text in typed.items() if text}


def _positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError("give a whole number above zero")
    return int(text)
