"""A no-break or zero-width space becomes part of a word."""

import re
from collections.abc import Iterator

from doctorial.checks.findings import Change, Fault
from doctorial.checks.reading.context import RuleContext

INVISIBLE = re.compile("[\xa0\u2002-\u200d\u202f\u2060\u3000\ufeff]")
HAS_NO_WIDTH = "\u200b\u200c\u200d\u2060\ufeff"


def check(context: RuleContext) -> Iterator[Fault]:
    for script in context.scripts:
        by_line: dict[int, list[Change]] = {}
        for match in INVISIBLE.finditer(script.code):
            if script.is_bare(match.start()):
                change = Change(script.at(match.start()), match[0], "" if match[0] in HAS_NO_WIDTH else " ")
                by_line.setdefault(context.source.line_end(change.at), []).append(change)
        for changes in by_line.values():
            message = f"bash does not take U+{ord(changes[0].old):04X} as a space, and keeps it in the word"
            yield Fault(changes[0].at, message, "Type the line again with plain spaces.", changes=tuple(changes))
