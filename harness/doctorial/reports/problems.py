"""Failures, refusals and findings in the one shape that annotations, SARIF and summaries are made from."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from doctorial.errors import Refusal
from doctorial.reports.text import WARNING, describe_failure, headline
from doctorial.results.records import Failure, PageResult, RunResult

if TYPE_CHECKING:
    from doctorial.checks import Finding

STEP_FAILED, REFUSED, KNOWN, FLAKY = "step-failed", "refused", "known-failure", "flaky"
NOT_ARCHIVED, CONFIG = "not-archived", "config"
UNUSED = "unused-value"
RULES = {
    UNUSED: "A given value matches nothing, or the page overwrites it.",
    STEP_FAILED: "A step of a tutorial failed when it was run.",
    REFUSED: "A page, a value or an option was refused.",
    KNOWN: "A step failed as the baseline records.",
    FLAKY: "A step failed, and the page did not fail there at a later try.",
    CONFIG: "A setting in doctorial.yaml has no effect.",
    NOT_ARCHIVED: "A run did not reach its archive.",
}


class Problem(NamedTuple):
    path: str  # from the current folder, or absolute; empty when no file is at fault
    line: int
    rule: str
    severity: str
    message: str
    detail: str = ""
    cause: str = ""  # of a failure

    @property
    def text(self) -> str:
        return f"{self.message}\n{self.detail}".rstrip()

    def path_from(self, top: Path) -> str:
        """Its file as a CI system names it, from the top of the repository. Empty if it lies elsewhere."""
        path = Path(os.path.realpath(self.path))
        return path.relative_to(top).as_posix() if self.path and top in path.parents else ""


class Itemised(Refusal):
    """A refusal for several faults, each at a line of its own."""

    def __init__(self, message: str, problems: Sequence[Problem], fix: str) -> None:
        super().__init__(message, fix=fix)
        self.problems = problems


def of_findings(findings: Iterable[Finding]) -> list[Problem]:
    return [Problem(one.path, one.line, one.rule, one.severity, one.message, one.fix) for one in findings]


def of_refusal(refusal: Refusal) -> Problem:
    return Problem(str(refusal.path or ""), refusal.line or 1, REFUSED, "error", refusal.message, refusal.fix)


def of_run(result: RunResult) -> list[Problem]:
    found = [problem for page in result.pages for problem in _of_page(page)]
    for refusal, page in result.refused:
        each = refusal.problems if isinstance(refusal, Itemised) and refusal.problems else [of_refusal(refusal)]
        found += [_within(one if one.path else one._replace(path=page), page) for one in each]
    return list(dict.fromkeys(found))


def _of_page(page: PageResult) -> Iterator[Problem]:
    rule, severity = (KNOWN, "warning") if page.status == "known" else (STEP_FAILED, "error")
    yield from (_of_failure(failure, page, rule, severity) for failure in page.failures)
    if page.status != "failed":
        yield from (_of_failure(failure, page, FLAKY, "warning") for failure in page.earlier_failures)
    elif not page.failures:
        yield Problem(page.path, 1, STEP_FAILED, "error", "\n".join(page.notes) or "the page failed")
    for found in filter(None, map(WARNING.fullmatch, page.notes)):
        yield _within(Problem(found["path"], int(found["line"]), UNUSED, "warning", found["message"]), page.title)
    if page.archive_error:
        message = f"a run of {page.title} did not reach its archive: {page.archive_error}"
        yield Problem("", 1, NOT_ARCHIVED, "error", message, "Upload it later with: doctorial runs upload")


def _of_failure(failure: Failure, page: PageResult, rule: str, severity: str) -> Problem:
    detail = describe_failure(failure).removeprefix(f"{failure.path}:{failure.line}: {headline(failure)}")[1:]
    problem = Problem(failure.path, failure.line, rule, severity, headline(failure), detail, failure.cause)
    return _within(problem, page.title)


def _within(problem: Problem, title: str) -> Problem:
    is_elsewhere = title and title != problem.path
    return problem._replace(message=f"{problem.message} (in the run of {title})") if is_elsewhere else problem
