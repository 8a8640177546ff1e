"""A quote is never closed, so the shell waits for more."""

from collections.abc import Iterator

from doctorial.checks.findings import Fault
from doctorial.checks.reading.context import RuleContext


def check(context: RuleContext) -> Iterator[Fault]:
    for script in context.scripts:
        for statement in script.unreadable[:1]:  # later ones may only follow from the first
            if statement.error.message.startswith("the quote") and not script.has_curly_quotes(statement):
                at = script.at(statement.error.offset)
                fix = "Close it, or escape it with a backslash."
                yield Fault(at, statement.error.message, fix, certain=context.is_surely_shell(script, statement))
