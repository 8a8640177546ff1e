"""A comment inside a quoted command takes the rest of that command with it."""

import re
from collections.abc import Iterator

from doctorial.checks.findings import Fault
from doctorial.checks.reading.context import RuleContext


def check(context: RuleContext) -> Iterator[Fault]:
    for script in context.scripts:
        for comment in re.finditer("#+", script.context) if script.is_quoted else ():
            start, end = comment.span()
            at, text = script.at(start), script.text[start:end].rstrip()
            # The outer shell joins the continued lines first, so the comment runs on through them.
            runs_on = context.line_number(script.at(start + len(text) - 1)) != context.line_number(at)
            is_only_line = "\n" not in script.text.strip()
            if runs_on or (is_only_line and re.search(r"\s(?:--\w|[\w.]+=\S|&& )", text)):
                message = "this comment is inside the quoted command, and all that follows it is lost"
                yield Fault(at, message, "Move the comment above the command.", certain=runs_on)
