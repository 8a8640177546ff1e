"""A command as plain text, in which patterns can find a secret's place whatever its quotes."""

from collections.abc import Collection, Iterator
from typing import NamedTuple

from doctorial.shell.origins.places import BREAK, HOLE, Place, places_in
from doctorial.syntax import Node

OURS = "__doctorial_"


class Outline(NamedTuple):
    text: str  # without quotes, with BREAK around each word, and HOLE for each expansion
    holes: dict[int, Node]  # by their offsets in `text`

    def parts(self, start: int, end: int) -> Iterator[str | Node]:
        for offset in (offset for offset in self.holes if start <= offset < end):
            yield from filter(None, (self.text[start:offset], self.holes[offset]))
            start = offset + 1
        yield from filter(None, [self.text[start:end]])


def outline_of(command: Node) -> Outline:
    """Its words, and after them what it reads from a here-document or a here-string."""
    words = [child for child in command.children if child.kind != "redirect"]
    inputs = [part for one in command.of_kind("redirect") if one.operator.startswith("<<") for part in one.children]
    text, holes = BREAK, {}
    for word in (*words, *inputs):
        text += f"{word.value}=" if word.kind == "assignment" else "\n" if word.kind == "heredoc" else ""
        for part in _leaves(word):
            if part.kind in ("literal", "single", "ansi"):
                text += part.value.replace(BREAK, " ").replace(HOLE, " ")
            elif not (part.kind == "parameter" and part.value.startswith("BASH[")):  # a check of ours, which is empty
                holes[len(text)] = part
                text += HOLE
        text += BREAK
    return Outline(text, holes)


def places_of(command: Node, outline: Outline, names: Collection[str]) -> list[Place]:
    """As `places_in`, but the value of the command's own assignment is whole, whatever it holds."""
    own = {f"{BREAK}{one.value}=" for one in command.of_kind("assignment")}
    return [
        place._replace(end=outline.text.index(BREAK, place.start), is_loose=False)
        if outline.text.endswith(tuple(own), 0, place.start)
        else place
        for place in dict.fromkeys(places_in(outline.text, names))
    ]


def _leaves(node: Node) -> Iterator[Node]:
    for child in node.children:
        if child.kind == "array":
            for word in child.children:
                yield from (Node("literal", word.start, value=" "), *_leaves(word))
        elif child.kind in ("word", "double"):
            yield from _leaves(child)
        else:
            yield child
