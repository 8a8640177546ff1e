"""Bash takes a placeholder that a run does not know for one as two redirections."""

import re
from collections.abc import Iterator

from doctorial.checks.findings import Fault
from doctorial.checks.reading.context import RuleContext
from doctorial.checks.reading.source import PLACEHOLDER
from doctorial.commands.script import HOLE
from doctorial.plan.blanks import Offers
from doctorial.plan.placeholders import blank_out


def check(context: RuleContext) -> Iterator[Fault]:
    # A reader replaces it. A run cannot.
    if not (scripts := [script for script in context.scripts if context.is_tagged(script.at(0))]):
        return
    known = blank_out(context.source.text, Offers(context.source.given))  # the placeholders that `run` fills
    for script in scripts:
        lines = set()
        for hole in re.finditer(f"{HOLE}+", script.text):
            at = script.at(hole.start())
            match = PLACEHOLDER.match(known, at) if known[at] == "<" and script.is_bare(hole.start()) else None
            if match and context.line_number(at) not in lines:
                lines.add(context.line_number(at))
                name = re.sub(r"\W+", "_", match[0]).strip("_").upper() or "NAME"
                message = f"left as it is, {match[0]} redirects the command's input and output"
                fix = f"Write <{name}>, or set {name} above and write ${{{name}}}."
                yield Fault(at, message, fix)
