"""A comment after a backslash ends the command there."""

from collections.abc import Iterator

from doctorial.checks.findings import Fault
from doctorial.checks.reading.context import RuleContext


def check(context: RuleContext) -> Iterator[Fault]:
    for script, gap in context.breaks("comment"):
        message = "a comment follows the backslash, so the line is not continued"
        at = script.at(gap.start)
        # Flags with no command may only be listed to explain them.
        is_a_list = context.is_excerpt(script) or (script.code.lstrip().startswith("-") and not context.is_tagged(at))
        yield Fault(at, message, "Move the comment above the command.", certain=not is_a_list)
