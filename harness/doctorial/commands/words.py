"""Expands words as far as the page alone allows, keeping where each character was written."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from typing import NamedTuple

from doctorial.commands.nested import flag_places
from doctorial.commands.script import HOLE, Script
from doctorial.syntax import Node

LONGEST_VALUE = 20_000  # `A=$A$A`, line after line, doubles
DATE = re.compile(r"""(?:\$\(|`)date(?: -u)? ["']?\+["']?((?:%[YymdHMSFTs]|[\w:.-])+)["']?[)`]""")
FIELD = re.compile(r"\S+|\s+")
SOME_DAY = datetime(2030, 11, 22, 10, 44, 55)
Piece = tuple[str, Sequence[int], bool]  # text, its origins, and whether bash splits it at spaces


class Word(NamedTuple):
    text: str  # with a hole for each part that is not known
    origins: Sequence[int]  # for a variable's value, they lie in its assignment
    at: int  # where the word itself is written
    spelling: str = ""

    @property
    def is_known(self) -> bool:
        return HOLE not in self.text

    @property
    def shown(self) -> str:
        return without_holes(self.text)

    def origin(self, index: int = 0) -> int:
        return self.origins[min(index, len(self.origins) - 1)] if self.origins else self.at

    def after(self, count: int) -> Word:
        return Word(self.text[count:], self.origins[count:], self.at, self.spelling)


def expand(node: Node, script: Script, values: Mapping[str, Word], *, split: bool = True) -> list[Word]:
    """The words that a word becomes. Without `split`, as in an assignment, there is exactly one."""
    at, spelling = script.at(node.start), script.code[node.start : node.end]
    if len(node.children) == 1 and node.children[0].value == spelling != "":  # most words are plain text
        return [Word(spelling, script.origins[node.start : node.end], at, spelling)]
    fields: list[tuple[str, list[int]]] = [("", [])]
    for text, origins, splits in _pieces(node, script, values, quoted=not split):
        for start, end in (part.span() for part in FIELD.finditer(text)) if splits else [(0, len(text))]:
            if splits and text[start].isspace():
                fields.append(("", []))
            else:
                fields[-1][1].extend(origins[start:end])
                fields[-1] = (fields[-1][0] + text[start:end], fields[-1][1])
    if sum(len(text) for text, _ in fields) > LONGEST_VALUE:
        return [Word(HOLE, [at], at, spelling)]
    keeps_empty = not split or any(child.kind in ("single", "double") for child in node.children)
    return [Word(text, origins, at, spelling) for text, origins in fields if text or (keeps_empty and len(fields) == 1)]


def _pieces(node: Node, script: Script, values: Mapping[str, Word], *, quoted: bool) -> Iterator[Piece]:
    for part in node.children:
        here = script.at(part.start)
        if part.kind in ("literal", "single"):
            end = part.end - (part.kind == "single")
            yield part.value, script.origins[end - len(part.value) : end], False
        elif part.kind == "double":
            yield from _pieces(part, script, values, quoted=True)
        elif part.kind == "parameter" and part.value in values and _is_plain(part, script):
            yield values[part.value].text, values[part.value].origins, not quoted
        elif (
            part.kind == "substitution"
            and not script.is_exact
            and (date := DATE.fullmatch(script.code, part.start, part.end))
        ):
            sample = SOME_DAY.strftime(date[1])  # any day gives the same length and the same kinds of character
            yield sample, [here] * len(sample), False
        else:
            yield HOLE, [here], False


def _is_plain(parameter: Node, script: Script) -> bool:
    return parameter.operator in ("", "?", ":?") and not script.code.startswith(("${#", "${!"), parameter.start)


def without_holes(text: str) -> str:
    return re.sub(f"{HOLE}+", "...", text)


def flag_values(command: Sequence[Word], *names: str) -> Iterator[Word]:
    """The value of each `--name VALUE` and `--name=VALUE`."""
    return (command[index].after(offset) for index, offset in flag_places([word.text for word in command], *names))


def as_written(word: Node, text: str) -> str:
    """A word without its quotes, and with its expansions as the page spells them."""
    return text[word.start : word.end].replace('"', "") if word.literal is None else word.literal
