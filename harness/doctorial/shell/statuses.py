"""Finds the commands whose failure is handled by the next one, which reads `$?` or `PIPESTATUS`."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from doctorial.shell.guards import PRINTERS
from doctorial.syntax import Node, parse

READS_STATUS = re.compile(r"\$\{?(\?|PIPESTATUS)")
# Their status is an answer, so to print it is to use it.
QUESTIONS = frozenset({"grep", "egrep", "test", "[", "diff", "cmp", "false", "which", "type", "command", "pgrep"})
DECLARERS = frozenset({"export", "local", "declare", "readonly", "typeset"})
SOME_STATUS = re.compile(r"(?<![\w.])[1-9]\d{0,2}(?!\w|\.\d)")
TAKES_STATUS = r"(\[|\btest|\bcase|\bexit|\breturn)\s[^\n;]*?\$\{{?{name}\b|\(\([^\n]*\b{name}\b"


class Entered(NamedTuple):
    """A statement, and the output that the page expects of it."""

    text: str
    expected: str = ""


def read_statuses(statements: Sequence[Entered]) -> dict[int, frozenset[int]]:
    """By the index of a statement, the start of each list in it whose status the page goes on to use."""
    found: dict[int, frozenset[int]] = {}
    for index, statement in enumerate(statements):
        if not READS_STATUS.search(statement.text):
            continue
        earlier = "\n".join(one.text for one in statements[:index])
        later = "\n".join(one.text for one in statements[index + 1 :])
        for owner, before, reader in _neighbours(statements, index):
            past = f"{earlier}\n{statement.text[: reader.start]}"
            if is_set("e", "errexit", past):  # the shell ends before the status is read
                continue
            future = f"{statement.text[reader.start :]}\n{later}"
            if _handles(reader, before, statement.expected, future, pipefail=is_set("", "pipefail", past)):
                found[owner] = found.get(owner, frozenset()) | {before.start}
    return found


def _neighbours(statements: Sequence[Entered], index: int) -> Iterator[tuple[int, Node, Node]]:
    """Each list of a statement, after the list that runs just before it and the index of that one's statement."""
    tree = parse(statements[index].text)
    if index and tree.children:
        yield from ((index - 1, last, tree.children[0]) for last in parse(statements[index - 1].text).children[-1:])
    for script in (node for node in tree.walk() if node.kind == "script"):
        yield from ((index, *pair) for pair in pairwise(script.children))


def is_set(letter: str, option: str, text: str) -> bool:
    """Whether the last `set` in `text` that names this option turns it on."""
    short = rf"|(?=[a-zA-Z]*{letter})" if letter else ""
    signs = re.findall(rf"(?:^|[\s;({{])set(?: +[-+]?\w+)*? +([-+])(?:[a-zA-Z]*o +{option}{short})", text)
    return signs[-1:] == ["-"]


def _handles(reader: Node, before: Node, expected: str, future: str, *, pipefail: bool) -> bool:
    stages = before.children[-1].children
    first = next((node for node in reader.walk() if node.kind in ("command", "test", "calculation", "case")), None)
    if not stages or not first or any(node.kind == "function" for node in reader.children[0].children):
        return False
    parts = [part for child in first.children if child.kind != "script" for part in child.walk()]
    names = {part.value.partition("[")[0] for part in parts if part.kind in ("parameter", "name")}
    if names.isdisjoint(("?", "PIPESTATUS")) or stages[-1].program in DECLARERS | PRINTERS:
        return False
    if stages[-1].kind not in ("command", "test", "calculation", "subshell"):
        return False  # the status of a loop or an `if` says little of the commands in it
    is_question = stages[-1].kind in ("test", "calculation") or stages[-1].program in QUESTIONS
    is_question |= before.children[-1].operator == "!"
    if len(stages) > 1 and not (pipefail or is_question or "PIPESTATUS" in names):
        return False  # after `train | tee log`, the status is tee's
    if first.kind == "command" and (first.program in DECLARERS or not first.of_kind("word")):
        kept = (node.value for node in first.of_kind("assignment"))
        if any(re.search(TAKES_STATUS.format(name=name), future) for name in kept):
            return True
    elif first.kind != "command" or first.program in ("[", "test"):
        return True
    # The status is only printed. That handles nothing, unless the page shows that it means the command to fail.
    exits = any(node.kind in ("literal", "single") and re.search(r"\bexit\b", node.value) for node in before.walk())
    return (is_question and len(stages) == 1) or exits or bool(SOME_STATUS.search(expected))
