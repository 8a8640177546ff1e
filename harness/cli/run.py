"""`doctorial run`."""

from __future__ import annotations

import argparse
import os
import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from harness.cli import complain
from harness.cli.common import add_value_arguments, options_from
from harness.errors import Refusal
from harness.plan import Value
from harness.reports.console import Console
from harness.reports.json_report import to_json
from harness.reports.results import RunResult
from harness.runner import run_plans
from harness.runner.options import Options, resolve
from harness.runner.selection import MissingValues, select_plans


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("pages", nargs="*", metavar="PAGE", help="a page's name, its path, or a folder")
    add_value_arguments(parser)
    add("--keep", action="store_true", help="hold the cluster and the shell's state instead of cleaning up")
    add("--from", dest="resume_from", metavar="STEP", help="go on from this step of a kept run")
    add("--update", action="store_true", help="rewrite stale expected output in place")
    add("--jobs", type=_positive, default=1, metavar="N", help="run this many pages side by side")
    add("--archive", metavar="gs://BUCKET/PREFIX|FOLDER", help="where the run is stored")
    add("--json", type=Path, metavar="FILE", help="write a JSON report")
    add("--junit", type=Path, metavar="FILE", help="write a JUnit report")
    add("--yes", action="store_true", help="never ask: a missing value is an error, on a terminal too")
    add("-v", "--verbose", action="store_true", help="print all output as it comes")


def main(arguments: argparse.Namespace) -> int:
    console = Console(sys.stdout, verbose=arguments.verbose, side_by_side=arguments.jobs > 1)
    for path in filter(None, (arguments.json, arguments.junit)):
        _write(path, "")  # now, so that a wrong path costs no run, and no old report outlives a killed one
    try:
        result = _run(options_from(arguments), console, may_ask=sys.stdin.isatty() and not arguments.yes)
    except Refusal as refusal:
        result = RunResult((), str(refusal))
    console.summarise(result)
    if result.refusal:
        complain(result.refusal)
    try:
        if arguments.json:
            _write(arguments.json, to_json(result))
        if arguments.junit:
            from harness.reports.junit import to_junit

            _write(arguments.junit, to_junit(result))
    except Refusal as refusal:
        complain(str(refusal))
        return result.exit_status or 1
    return result.exit_status


def _run(options: Options, console: Console, *, may_ask: bool) -> RunResult:
    setting = resolve(options)
    try:
        return run_plans(setting, select_plans(setting), console.page_reporter)
    except MissingValues as missing:
        if not may_ask or os.environ.get("CI"):
            raise
        console.say(str(missing))
        try:
            typed = _ask(missing.values)
        except EOFError:
            raise missing from None
    return _run(replace(options, typed=typed), console, may_ask=False)


def _ask(values: Sequence[Value]) -> dict[str, str]:
    from getpass import getpass

    typed = {value.name: getpass(f"{value.name}: ") if value.secret else input(f"{value.name}: ") for value in values}
    return {name: text for name, text in typed.items() if text}


def _write(path: Path, text: str) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")
    except OSError as error:
        raise Refusal(f"cannot be written: {error.strerror}", path=path, fix="Give another path.") from None


def _positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError("give a whole number above zero")
    return int(text)
