"""Finds the `!` that a reader's terminal would take for history expansion, which sourcing a file never does."""

from __future__ import annotations

import re

from harness.syntax import Node

EVENT = re.compile(r"(?<![\\\[])![A-Za-z/][\w/.-]*")
SWITCH = re.compile(r"\bset +([-+])(?:[a-z]*H|o +histexpand)")


def history_event(node: Node, text: str) -> re.Match[str] | None:
    if node.kind == "literal":
        return EVENT.match(text, bang) if (bang := text.find("!", node.start, node.end)) >= 0 else None
    if node.kind in ("heredoc", "arithmetic", "parameter"):
        return None
    return next(filter(None, (history_event(child, text) for child in node.children)), None)


def expands_history_after(text: str, before: bool) -> bool:
    switches = SWITCH.findall(text)
    return switches[-1] == "-" if switches else before
