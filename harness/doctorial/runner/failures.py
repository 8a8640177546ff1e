"""Puts a fault in its place on the page."""

from collections.abc import Sequence

from doctorial.pages.model import Line
from doctorial.plan import Step
from doctorial.results.records import Cause, Failure, SourceLine
from doctorial.shell.expect import Expectation
from doctorial.shell.input_wait import ANSWERS_FIX
from doctorial.shell.verdict import Fault
from doctorial.text import shown

MOST_LINES = 14
# Left out of an excerpt, where it tells nothing and reads as if Doctorial itself had crashed. The log has it.
TRACEBACK_HEADING = "Traceback (most recent call last):"


def describe(fault: Fault, steps: Sequence[Step], output: tuple[str, ...], output_of: str = "the step") -> Failure:
    command = tuple(SourceLine(line.number, line.text) for line in _command_around(fault.line, steps))
    output = tuple(line for line in output if line != TRACEBACK_HEADING)
    cause: Cause = "gap" if fault.is_gap else "workload" if fault.in_workload else "page"
    return Failure(
        shown(fault.line.path), fault.line.number, fault.message, fault.fix, command, output, output_of, cause
    )


def unmet(expectation: Expectation) -> Fault | None:
    if not (line := expectation.unmet):
        return None
    fix = f"{expectation.why_unmet()}If the output is right, run with --update. `...` stands for any text."
    return Fault("expectation", line.line, f"the output has no line like: {line.text}", fix)


def unanswered(line: Line, prompt: str, *, has_answers: bool) -> Fault:
    unmatched = "No prompt in answers= matches what it printed. " if has_answers else ""
    lacking = "" if prompt else " It printed no prompt, so it may lack a file name, or the pipe before it."
    return Fault("timeout", line, "the command waits for input", f"{unmatched}{ANSWERS_FIX}{lacking}", prompt=prompt)


def _command_around(blamed: Line, steps: Sequence[Step]) -> Sequence[Line]:
    for step in steps:
        for statement in step.statements:
            if blamed in statement.lines:
                first = max(0, statement.lines.index(blamed) - MOST_LINES + 4)
                return [line for line in statement.lines[first : first + MOST_LINES] if line.path == blamed.path]
    return [blamed]
