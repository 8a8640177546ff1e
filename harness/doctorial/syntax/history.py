"""Finds the `!` that a reader's terminal would take for history expansion, which sourcing a file never does."""

import re

from doctorial.syntax import Node

EVENT = re.compile(r"(?<![\\\[])![A-Za-z0-9/][\w/.-]*")
SWITCH = re.compile(r"\bset +([-+])(?:[a-z]*H|o +histexpand)")


def history_event(node: Node, text: str) -> re.Match[str] | None:
    if node.kind in ("heredoc", "arithmetic", "parameter") or "!" not in text[node.start : node.end]:
        return None
    if node.kind == "literal":
        bangs = (at for at in range(node.start, node.end) if text[at] == "!")
        return next(filter(None, (EVENT.match(text, at) for at in bangs)), None)
    return next(filter(None, (history_event(child, text) for child in node.children)), None)


def expands_history_after(text: str, before: bool) -> bool:
    switches = SWITCH.findall(text)
    return switches[-1] == "-" if switches else before
