"""A quote is never closed, so the shell waits for more."""

import re
from collections.abc import Iterator

from doctorial.checks.findings import Fault
from doctorial.checks.reading.context import RuleContext
from doctorial.checks.reading.statements import has_shell_arguments, is_cut_short

APOSTROPHE = re.compile(r"(?<=[A-Za-z])'(?:s|t|re|ll|ve|d|m)\b")


def check(context: RuleContext) -> Iterator[Fault]:
    for script in context.scripts:
        for statement in script.unreadable[:1]:  # later ones may only follow from the first
            if statement.error.message.startswith("the quote") and not script.has_curly_quotes(statement):
                at = script.at(statement.error.offset)
                fix = "Close it, or escape it with a backslash."
                block, text = context.source.block(at), script.text[statement.start : statement.end]
                # An apostrophe belongs to a remark or a blank, unless it is printed. An ellipsis may hide the quote.
                if not block.is_run and APOSTROPHE.match(script.text, statement.error.offset) and "echo " not in text:
                    continue
                is_unsure = text.rstrip().endswith(("...", "…")) or is_cut_short(block, context.page)
                is_shell = context.is_surely_shell(script, statement) or has_shell_arguments(context, at)
                yield Fault(at, statement.error.message, fix, block.is_run or (is_shell and not is_unsure))
