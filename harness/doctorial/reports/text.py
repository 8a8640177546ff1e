"""Results as plain text, for the console, JUnit and pytest alike."""

import re
import shlex
import sys
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from doctorial.results.ledger import FIDELITIES
from doctorial.results.records import Failure, PageResult, StepResult
from doctorial.text import clock, plural

WARNING = re.compile(r"(?P<path>.+?):(?P<line>\d+): warning: (?P<message>.+)")  # a note that must not be missed
CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff\ufffe\uffff]")
# CI runners obey these when a log holds them, and a page's text must not give orders.
RUNNER_COMMAND = re.compile(r"^(\s*):(?=:)|#(?=#(?:vso)?\[)", re.MULTILINE)
MARKS = {"passed": "ok", "failed": "FAIL", "skipped": "skip", "not-run": "-"}
CAUSES = {"page": "a reader would fail here", "workload": "the program failed", "gap": "Doctorial cannot judge this"}
MAY_BE_SHRINKING = "This run was shrunk. Check too that none of the changes in its ledger caused this."
OURS = " [a gap of Doctorial's: the page may be right]"


def headline(failure: Failure) -> str:
    """Its message, which for a gap must not read as the author's fault where nothing else is shown."""
    return failure.message + OURS * (failure.cause == "gap")


def printable(text: str) -> str:
    return RUNNER_COMMAND.sub(lambda found: f"{found[0]} ", CONTROL.sub("?", text))


def complain(message: str) -> None:
    print(printable(message), file=sys.stderr)


def counts(statuses: Iterable[str]) -> str:
    return ", ".join(f"{count} {status.replace('-', ' ')}" for status, count in Counter(statuses).items())


def count_pages(pages: Sequence[PageResult]) -> str:
    """As in `2 passed, shrunk; 1 failed`."""
    outcomes = Counter(page.outcome.replace("-", " ") for page in pages)
    separator = "; " if any(page.shrunk for page in pages) else ", "
    return separator.join(f"{count} {outcome}" for outcome, count in outcomes.items())


def step_outcome(step: StepResult) -> str:
    return "rehearsed" if step.rehearsed and step.status == "passed" else step.status


def describe_step(step: StepResult) -> str:
    remarks = [*([step.role] if step.role != "test" else []), *(["hidden"] if step.hidden else [])]
    remarks += ["rehearsed"] if step.rehearsed else []
    remarks += [step.note] if step.note else []
    time = f"  {clock(step.seconds)}" if step.status in ("passed", "failed") else ""
    return f"{step.id}{time}" + (f"  ({'; '.join(remarks)})" if remarks else "")


def describe_failure(failure: Failure, *, brief: bool = False) -> str:
    """Reads like a compiler's error, with the fix in it."""
    lines = [f"{failure.path}:{failure.line}: {headline(failure)}"]
    cause = f"   Cause: {failure.cause}" + (f" ({CAUSES[failure.cause]})" if failure.cause in CAUSES else "")
    if brief:
        return "\n".join([*lines, *(f"      | {line}" for line in failure.output[-2:]), cause])
    for source in failure.command:
        pointer = ">" if source.line == failure.line and len(failure.command) > 1 else " "
        lines.append(f"{pointer}{source.line:4} | {source.text}")
    if failure.output:
        lines.append(f"   The output of {failure.output_of} ends:")
        lines += [f"      | {line}" for line in failure.output]
    return "\n".join([*lines, *(f"   {line}" for line in failure.fix.splitlines()), cause])


def describe_failures(page: PageResult) -> str:
    """The first failure in full. Those after it mostly follow from it."""
    failures = [describe_failure(failure, brief=index > 0) for index, failure in enumerate(page.failures)]
    return "\n".join([*failures, f"   {MAY_BE_SHRINKING}"] if failures and page.shrunk else failures)


def ledger_rows(page: PageResult) -> list[tuple[str, str]]:
    """The replaced values and then the ledger, each with its fidelity. One that a later release added comes last."""
    entries = sorted(page.ledger, key=lambda entry: [*FIDELITIES, entry.fidelity].index(entry.fidelity))
    rows = [("value", replacement) for replacement in page.replacements]
    return rows + [(one.fidelity, f"{one.subject}: {one.detail}" if one.detail else one.subject) for one in entries]


def describe_ledger(page: PageResult) -> Iterator[str]:
    return (f"{fidelity:12} {words}" for fidelity, words in ledger_rows(page))


def describe_tries(page: PageResult) -> Iterator[str]:
    for number, failure in enumerate(page.earlier_failures, 1):
        yield f"Try {number} failed at {failure.path}:{failure.line}: {headline(failure)}"


def describe_blocks(pages: Iterable[PageResult]) -> str:
    counted = [page for page in pages if page.blocks]
    ran, blocks = sum(page.blocks_run for page in counted), sum(page.blocks for page in counted)
    return f"{ran} of {plural(blocks, 'block')} run" if blocks else ""


def describe_notes(page: PageResult) -> list[str]:
    """Without the one that says where to read its run, which every page on a bucket has."""
    return [note for note in page.notes if not (page.run and note.endswith(f"runs show {shlex.quote(page.run)}"))]


def describe_remarks(page: PageResult) -> Iterator[str]:
    """The page's notes, and why steps were skipped."""
    yield from describe_notes(page)
    yield from (f"{step.path}:{step.line}: {step.note}" for step in page.steps if step.status == "skipped")


def describe_outcome(page: PageResult) -> str:
    partial = f", from {page.resumed_from} on" if page.resumed_from else ""
    again = f" at try {page.attempt}" if page.attempt > 1 else ""
    steps = counts(map(step_outcome, page.steps))
    parts = [f"{page.title}: {page.outcome}{partial}{again}" + (f" in {clock(page.seconds)}" if page.run else "")]
    parts += [f" (steps: {steps})"] if steps else []
    parts += [f", {blocks}"] if (blocks := describe_blocks([page])) else []
    return "".join(parts)
