"""A flag starts with three dashes or a typographic one, or has spaces around its `=`."""

import re
from collections.abc import Iterator

from doctorial.checks.findings import Change, Fault
from doctorial.checks.reading.context import RuleContext
from doctorial.commands.programs import words

DASHES = re.compile("(?<![^\\s\"'=])(-{3}|-?[\u2010-\u2015\u2212]-?)([a-zA-Z][\\w-]*)")
SPACED = re.compile(r"(?<!\S)(--[a-z][\w-]*)( += *)(?=[^\s\\])")
EM_DASH = "\u2014"  # what editors make of two dashes
PRINTS = words("echo printf grep sed git test [")


def check(context: RuleContext) -> Iterator[Fault]:
    for call in context.calls:
        script = call.scope.script
        if call.program in PRINTS:
            continue
        for match in DASHES.finditer(script.code, call.node.start, call.node.end):
            is_sentence = not script.is_bare(match.start()) and not script.code.startswith("=", match.end())
            if is_sentence or script.context[match.start()] == "#" or match[2].endswith("---"):
                continue
            at, dashes = script.at(match.start()), "-" if len(match[2]) == len(match[1]) == 1 else "--"
            is_clear = _is_clear(match, script.code[call.node.start : call.node.end])
            is_flag = script.code[match.start() - 1].isspace() or script.code.startswith("=", match.end())
            is_safe = is_clear and is_flag and script.context[match.start()] != "h"
            changes = (Change(at, match[1], dashes),) if is_safe else ()
            what = "three dashes" if match[1] == "---" else "a typographic dash"
            fix = f"Write {dashes}{match[2]}." if is_clear else "Type plain dashes."
            yield Fault(at, f"{match[0]} starts with {what}", fix, changes=changes)
        for match in SPACED.finditer(script.code, call.node.start, call.node.end):
            is_the_value = re.search("delim|sep", match[1]) or script.code.startswith("--", match.end())
            if script.is_bare(match.start()) and not is_the_value:
                at = script.at(match.start(2))
                message = f"{match[1]} gets the `=` as its value"
                yield Fault(at, message, f"Write {match[1]}=VALUE.", changes=(Change(at, match[2], "="),))


def _is_clear(match: re.Match[str], command: str) -> bool:
    """Whether the number of dashes is. A short dash may stand for two, or for one as in `find -name`."""
    dash, name = match.groups()
    if len(dash) > 1 or len(name) == 1:
        return True
    is_long = dash == EM_DASH or "-" in name or "_" in name or re.search(r"\s--\w", command)
    return len(name) > 3 and name[0].islower() and bool(is_long or match.string.startswith("=", match.end()))
