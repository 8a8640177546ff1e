"""A backslash in the middle of a line escapes a space, which becomes part of the next argument."""

import re
from collections.abc import Iterator

from doctorial.checks.findings import Change, Fault
from doctorial.checks.reading.context import RuleContext


def check(context: RuleContext) -> Iterator[Fault]:
    for script, gap in context.breaks("text"):
        at = script.at(gap.start)
        is_before_flag = script.text.startswith("--", gap.end)
        is_before_flag &= not re.search(r"(?:delim|sep)\w* $", script.text[: gap.start])  # the space may be its value
        changes = (Change(at, script.text[gap.start : gap.end], ""),) if is_before_flag else ()
        message = "text follows the backslash, so the command gets an argument that starts with a space"
        yield Fault(at, message, "Start a new line after the backslash, or delete it.", changes=changes)
