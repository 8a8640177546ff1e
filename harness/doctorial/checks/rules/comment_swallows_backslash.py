"""A comment inside a continued command ends it, whether or not the comment has a backslash."""

from collections.abc import Iterator

from doctorial.checks.findings import Fault
from doctorial.checks.reading.context import RuleContext


def check(context: RuleContext) -> Iterator[Fault]:
    for script, gap in context.breaks("swallowed"):
        message = "this comment ends the command, so the lines under it are not part of it"
        yield Fault(script.at(gap.start), message, "Move the comment above the command.")
