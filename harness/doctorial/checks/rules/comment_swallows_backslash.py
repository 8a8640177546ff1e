"""A comment inside a continued command ends it, whether or not the comment has a backslash."""

import re
from collections.abc import Iterator

from doctorial.checks.findings import Fault
from doctorial.checks.reading.context import RuleContext

# The reader puts arguments in the place of such a comment.
STANDS_FOR_ARGUMENTS = re.compile(
    r"(?i)#+ *[(\[<]?(?:\.\.\.|…|(?:add|insert|your|rest of)\b|(?:other|more) .*(?:\.\.\.|here))"
)


def check(context: RuleContext) -> Iterator[Fault]:
    for script, gap in context.breaks("swallowed"):
        message = "this comment ends the command, so the lines under it are not part of it"
        at = script.at(gap.start)
        is_a_gap = STANDS_FOR_ARGUMENTS.match(script.text, gap.start) and not context.is_tagged(at)
        yield Fault(at, message, "Move the comment above the command.", certain=not is_a_gap)
