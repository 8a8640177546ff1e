"""The options that `run` and `check` share for CI, and the reports that those ask for."""

from __future__ import annotations

import argparse
import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from doctorial.errors import Refusal
from doctorial.pages import is_page
from doctorial.reports.problems import Problem
from doctorial.results.baseline import DEFAULT_NAME
from doctorial.results.records import PageResult

if TYPE_CHECKING:
    from doctorial.gate.changes import Change

SOURCES = (".py", ".sh", ".toml", ".yaml", ".yml")


def add_gate_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--changed", metavar="GIT_REF", help="only the pages that changes since this branch or commit touch")
    add("--json", type=Path, metavar="FILE", help="write a JSON report")
    add("--junit", type=Path, metavar="FILE", help="write a JUnit report")
    add("--sarif", type=Path, metavar="FILE", help="write a SARIF report")
    add("--summary", type=Path, metavar="FILE", help="add a Markdown summary to this file")
    add("--annotations", action="store_true", help="print each problem as a GitHub Actions annotation")


@dataclass
class Outputs:
    """Gathers what a command selected and found, and writes the reports."""

    arguments: argparse.Namespace
    root: Path = field(default_factory=Path.cwd)
    change: Change | None = None
    notes: Sequence[str] = ()
    problems: list[Problem] = field(default_factory=list)

    def prepare(self) -> None:
        """Before the work, so that a wrong path costs no run, and no old report outlives a killed one."""
        arguments = self.arguments
        for path in filter(None, (arguments.json, arguments.junit, arguments.sarif)):
            write_report(path, "")
        if arguments.summary:
            write_report(arguments.summary, "", "a")

    def finish(
        self,
        title: str,
        json: Callable[[], str],
        junit: Callable[[], str],
        pages: Sequence[PageResult] = (),
        rules: Mapping[str, str] | None = None,
    ) -> None:
        arguments = self.arguments
        if arguments.annotations or arguments.sarif or arguments.summary:
            self._for_ci(title, pages, rules or {})
        if arguments.json:
            write_report(arguments.json, json())
        if arguments.junit:
            write_report(arguments.junit, junit())

    def _for_ci(self, title: str, pages: Sequence[PageResult], rules: Mapping[str, str]) -> None:
        from doctorial.gate.changes import repository_top
        from doctorial.reports.annotations import to_annotation
        from doctorial.reports.sarif import to_sarif
        from doctorial.reports.summary import to_summary

        arguments, top = self.arguments, repository_top(self.root.resolve())
        changed = self.change.paths if self.change else ()
        # GitHub shows only the first ten errors of a step, so those in the files under review go first.
        problems = sorted(self.problems, key=lambda one: (one.severity, top / one.path_from(top) not in changed))
        with suppress(BrokenPipeError):
            for problem in problems if arguments.annotations else ():
                print(to_annotation(problem, top), flush=True)
        if arguments.sarif:
            write_report(arguments.sarif, to_sarif(problems, top, rules))
        if arguments.summary:
            write_report(arguments.summary, to_summary(title, self.notes, pages, problems, top), "a")


def refuse_own_file(path: Path, *, is_added_to: bool = False) -> None:
    """In `check --json docs/*.md`, the report's name was forgotten, and the first page would take its place."""
    if not (is_page(path) or path.suffix in SOURCES or path.name == DEFAULT_NAME) or not path.is_file():
        return
    text = path.read_text(errors="replace")
    if not is_page(path):
        is_own = bool(text)
    elif is_added_to:  # other tools may have added to a summary, too
        is_doc = "docs" in path.parts or path.stem == "README" or "```" in text or path.suffix != ".md"
        is_own = is_doc and bool(text) and not re.search("^#+ doctorial (run|check): ", text, re.MULTILINE)
    else:
        is_own = bool(text) and not text.startswith(("{\n", '{"', "<?xml"))
    if is_own:
        fix = "Give the report a name of its own, straight after its flag."
        raise Refusal("is not a report, so it is not written over", path=path, fix=fix)


def write_report(path: Path, text: str, mode: str = "w") -> None:
    try:
        refuse_own_file(path, is_added_to=mode == "a")
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open(mode, encoding="utf-8") as file:
            file.write(text)
    except OSError as error:
        raise Refusal(f"cannot be written: {error.strerror}", path=path, fix="Give another path.") from None
