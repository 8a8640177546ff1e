"""Bash takes the `>` of a version bound, or the `&` of an address, as an operator."""

import re
from collections.abc import Iterator

from doctorial.checks.findings import Fault
from doctorial.checks.reading.context import RuleContext

OPERATORS = {
    re.compile(r"[<>]=\d"): "is a redirection, and the version bound is lost",
    re.compile(r"&(?<=\w&)\w+="): "ends the command, and the rest of the address is lost",
}


def check(context: RuleContext) -> Iterator[Fault]:
    for script in context.scripts:
        for pattern, outcome in OPERATORS.items():
            for match in pattern.finditer(script.code):
                at = match.start()
                if script.context[at] == "." and not any(one.start <= at < one.end for one in script.unreadable):
                    message = f"this unquoted `{match[0][0]}` {outcome}"
                    yield Fault(script.at(at), message, "Put the argument in quotes.", certain=match[0][0] != ">")
