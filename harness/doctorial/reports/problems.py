"""Failures, refusals and findings in the one shape that annotations, SARIF and summaries are made from."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from doctorial.errors import Refusal
from doctorial.reports.text import describe_failure
from doctorial.results.records import RunResult

if TYPE_CHECKING:
    from doctorial.checks import Finding

STEP_FAILED, REFUSED = "step-failed", "refused"
RULES = {
    STEP_FAILED: "A step of a tutorial failed when it was run.",
    REFUSED: "A page, a value or an option was refused.",
}


class Problem(NamedTuple):
    path: str  # from the current folder, or absolute; empty when no file is at fault
    line: int
    rule: str
    severity: str
    message: str
    detail: str = ""

    @property
    def text(self) -> str:
        return f"{self.message}\n{self.detail}".rstrip()

    def path_from(self, top: Path) -> str:
        """Its file as a CI system names it, from the top of the repository. Empty if it lies elsewhere."""
        path = Path(os.path.realpath(self.path))
        return path.relative_to(top).as_posix() if self.path and top in path.parents else ""


class Findings(Refusal):
    """A refusal on account of what `check` found."""

    def __init__(self, message: str, findings: Sequence[Finding], fix: str) -> None:
        super().__init__(message, fix=fix)
        self.findings = findings


def of_findings(findings: Iterable[Finding]) -> list[Problem]:
    return [Problem(one.path, one.line, one.rule, one.severity, one.message, one.fix) for one in findings]


def of_refusal(refusal: Refusal) -> Problem:
    return Problem(str(refusal.path or ""), refusal.line or 1, REFUSED, "error", refusal.message, refusal.fix)


def of_run(result: RunResult) -> Iterator[Problem]:
    for page in result.pages:
        for failure in page.failures:
            detail = describe_failure(failure).removeprefix(f"{failure.path}:{failure.line}: {failure.message}")
            within = f" (in the run of {page.title})" if page.title != failure.path else ""
            yield Problem(failure.path, failure.line, STEP_FAILED, "error", failure.message + within, detail[1:])
        if page.status == "failed" and not page.failures:
            yield Problem(page.path, 1, STEP_FAILED, "error", "\n".join(page.notes) or "the page failed")
    if result.refusal:
        place = re.match(r"([^\n]+?):(\d+): ", result.refusal)
        if place and os.path.isfile(place[1]):  # noqa: PTH113 - unlike Path's, it takes a name of any length
            yield Problem(place[1], int(place[2]), REFUSED, "error", result.refusal[place.end() :])
        else:
            yield Problem("", 1, REFUSED, "error", result.refusal)
