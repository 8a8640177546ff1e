"""Cuts a `>>>` session into what a reader types and what Python answers."""

import re
from collections.abc import Sequence
from itertools import dropwhile
from typing import NamedTuple

from doctorial.pages.model import Block, Line, join_lines
from doctorial.plan.python_blanks import STRING_OR_COMMENT

TRACEBACK = "Traceback (most recent call last):"
PROMPT = re.compile(r"\s*(>>>|\.\.\.)(?: |$)")
CONTINUES = re.compile(r"\s+\S|[)\]}]|(?:else|elif|except|finally)\b")


class Exchange(NamedTuple):
    typed: list[Line]  # without prompts
    output: list[Line]  # of a traceback, only the exception
    raises: bool


def split_session(lines: Sequence[Line]) -> list[Exchange]:
    """The first has nothing typed, and as its output what stands above any prompt."""
    found: list[tuple[list[Line], list[Line]]] = [([], [])]
    above = ""
    for line in lines:
        typed, output = found[-1]
        prompt = PROMPT.match(line.text)
        code = line._replace(text=line.text[prompt.end() :]) if prompt else line
        if prompt and prompt[1] == "..." and code.text.strip() and not any(one.text.strip() for one in output):
            output.clear()  # blank lines within a statement
        if prompt and typed and not output and (prompt[1] == "..." or _continues(code, typed[-1])):
            typed.append(code)
        elif prompt and prompt[1] == ">>>":
            found.append(([code], []))
        elif not output and _has_open_bracket(typed):  # pages often leave out the dots
            typed.append(line)
        elif not above and line.text.lstrip().startswith("#"):  # a remark on the next statement
            continue
        else:
            output.append(line)
        above = line.text.strip()
    return [_exchange(typed, output) for typed, output in found]


def typed_in(block: Block) -> Sequence[Line]:
    """What a reader types from a Python block: no prompts and no output. Its blanks are unfilled."""
    if not any(line.text.lstrip().startswith(">>>") for line in block.lines):
        return block.lines
    return [line for exchange in split_session(block.lines) for line in exchange.typed]


def code_of(block: Block) -> str:
    return join_lines(typed_in(block)) if block.is_python_session else block.text


def _continues(line: Line, above: Line) -> bool:
    """Pages often put `>>>` on every line of a statement."""
    return bool(CONTINUES.match(line.text)) or above.text.startswith("@")


def _has_open_bracket(typed: Sequence[Line]) -> bool:
    code = STRING_OR_COMMENT.sub("", join_lines(typed))
    return sum(map(code.count, "([{")) > sum(map(code.count, ")]}"))


def _exchange(typed: list[Line], output: list[Line]) -> Exchange:
    output = [line for line in output if line.text.strip() != "<BLANKLINE>"]
    at = next((at for at, line in enumerate(output) if line.text.strip() == TRACEBACK), None)
    if at is None:
        return Exchange(typed, output, raises=False)
    margin = output[at].text.index(TRACEBACK)
    exception = dropwhile(lambda line: not line.text[margin : margin + 1].isidentifier(), output[at + 1 :])
    return Exchange(typed, [*output[:at], *exception], raises=True)
