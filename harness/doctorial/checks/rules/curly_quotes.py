"""Bash takes curly quotes as ordinary letters."""

from collections.abc import Iterator
from itertools import groupby

from doctorial.checks.findings import Change, Fault
from doctorial.checks.reading.context import RuleContext
from doctorial.commands.script import STRAIGHT


def check(context: RuleContext) -> Iterator[Fault]:
    for script in context.scripts:
        changes = [Change(script.at(at), script.text[at], STRAIGHT[script.text[at]]) for at in script.curly_quotes]
        for _, group in groupby(changes, key=lambda change: context.source.line_end(change.at)):
            on_line = tuple(group)
            # Inside another pair of quotes a straight one may need escaping, and a lone one would open a string.
            safe = () if script.is_quoted or script.unreadable else on_line
            yield Fault(on_line[0].at, "curly quotes do not quote anything", "Use straight quotes.", changes=safe)
