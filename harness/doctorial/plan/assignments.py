"""Where bash text sets and reads its variables."""

from collections.abc import Iterator
from typing import NamedTuple

from doctorial.syntax import Node

DECLARERS = ("export", "declare", "readonly", "typeset")


class Assignment(NamedTuple):
    name: str
    word: Node
    program: str | None  # such as `export`, or empty; None unless it sets the whole variable, and for good


def assignments_in(tree: Node, text: str) -> Iterator[Assignment]:
    for command in tree.walk():
        for node in command.of_kind("assignment"):
            word = node.children[0]
            program = command.program if command.of_kind("word") else ""
            is_whole = text[node.start : word.start] == f"{node.value}=" and not word.of_kind("array")
            yield Assignment(node.value, word, program if is_whole and program in ("", *DECLARERS) else None)


def reads(tree: Node, name: str, before: int | None = None) -> bool:
    found = (node for node in tree.walk() if node.kind in ("parameter", "name") and node.value == name)
    return any(before is None or node.start < before for node in found)
