"""Tables, warnings and questions."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Sequence

from trainer.errors import Failure


def table(heads: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    lines = [list(heads), *([_one_line(cell) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        print("  ".join(cell.ljust(width) for cell, width in zip(line, widths, strict=True)).rstrip())


def _one_line(cell: object) -> str:
    return "".join(character if character.isprintable() else " " for character in str(cell))


def count(number: int, noun: str, plural: str = "") -> str:
    return f"{number} {noun if number == 1 else plural or noun + 's'}"


def warn(message: str) -> None:
    print(f"warning: {message}", file=sys.stderr, flush=True)


def confirm(question: str, *, yes: bool) -> None:
    if yes:
        return
    try:
        answer = input(f"{question} [y/N] ")
    except EOFError:
        print()
        raise Failure("there was no answer, so nothing was changed. Pass --yes to go ahead without one.") from None
    if answer.strip().lower() not in ("y", "yes"):
        raise Failure("nothing was changed.")
