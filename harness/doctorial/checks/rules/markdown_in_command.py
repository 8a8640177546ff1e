"""Markdown or HTML was pasted into a command."""

import re
from collections.abc import Iterator

from doctorial.checks.findings import Change, Fault
from doctorial.checks.reading.context import RuleContext

ENTITY = re.compile(r"&(?:amp|lt|gt|quot);")
BOLD = re.compile(r"\*(?<![^\s=]\*)\*([\w-][\w =./-]*\w)\*\*(?!\S)")
BACKTICKS = re.compile(r"`(?<![^\s=]`)((?:gs|s3|https?)://[^`\s]+|--[^`\s]+)`")


def check(context: RuleContext) -> Iterator[Fault]:
    for script in context.scripts:
        for link in script.links:
            at = script.at(link.start())
            changes = (Change(at, link[0], link[2]),) if link[1] == link[2] else ()
            message = "a Markdown link is a syntax error in a command"
            yield Fault(at, message, "Keep only the address.", changes=changes)
        for pattern, what in ((ENTITY, "an HTML escape"), (BOLD, "Markdown's bold"), (BACKTICKS, "Markdown's code")):
            for match in pattern.finditer(script.text):
                if script.is_bare(match.start()):
                    message = f"{match[0]} is {what}, which bash reads differently"
                    yield Fault(script.at(match.start()), message, "Write the plain text.")
