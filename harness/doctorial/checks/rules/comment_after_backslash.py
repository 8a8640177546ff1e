"""A comment after a backslash ends the command there."""

from collections.abc import Iterator

from doctorial.checks.findings import Fault
from doctorial.checks.reading.context import RuleContext


def check(context: RuleContext) -> Iterator[Fault]:
    for script, gap in context.breaks("comment"):
        message = "a comment follows the backslash, so the line is not continued"
        yield Fault(script.at(gap.start), message, "Move the comment above the command.")
