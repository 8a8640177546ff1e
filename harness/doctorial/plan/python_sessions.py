"""Cuts a `>>>` session into what a reader types and what Python answers."""

import re
from collections.abc import Sequence
from itertools import dropwhile
from typing import NamedTuple

from doctorial.errors import Refusal
from doctorial.pages.model import Block, Line, join_lines

TRACEBACK = "Traceback (most recent call last):"


class Exchange(NamedTuple):
    typed: list[Line]  # without prompts
    output: list[Line]  # of a traceback, only the exception
    raises: bool


def split_session(lines: Sequence[Line]) -> list[Exchange]:
    found: list[tuple[list[Line], list[Line]]] = []
    for line in lines:
        if prompt := re.match(r"\s*>>>(?: |$)", line.text):
            found.append(([line._replace(text=line.text[prompt.end() :])], []))
        elif found and not found[-1][1] and (prompt := re.match(r"\s*\.\.\.(?: |$)", line.text)):
            found[-1][0].append(line._replace(text=line.text[prompt.end() :]))
        elif found:
            found[-1][1].append(line)
        elif line.text.strip()[:1] not in ("", "#"):
            raise line.refuse("this session does not start with a statement", "Start each statement with `>>> `.")
    return [_exchange(typed, output) for typed, output in found]


def code_of(block: Block) -> str:
    """What a reader types from a Python block, with its blanks unfilled."""
    try:
        exchanges = split_session(block.lines) if block.is_python_session else None
    except Refusal:
        return block.text
    return block.text if exchanges is None else "".join(join_lines(one.typed) for one in exchanges)


def _exchange(typed: list[Line], output: list[Line]) -> Exchange:
    output = [line for line in output if line.text.strip() != "<BLANKLINE>"]
    at = next((at for at, line in enumerate(output) if line.text.strip() == TRACEBACK), None)
    if at is None:
        return Exchange(typed, output, raises=False)
    margin = output[at].text.index(TRACEBACK)
    exception = dropwhile(lambda line: not line.text[margin : margin + 1].isidentifier(), output[at + 1 :])
    return Exchange(typed, [*output[:at], *exception], raises=True)
