"""The cells of an `.ipynb` file, with the line of the JSON on which each of their lines stands."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from doctorial import limits
from doctorial.pages.model import Line, Unread
from doctorial.text import LINE_END, read_file, shown

BETWEEN = re.compile(r"[ \t\r\n,:]*")
PASTED = re.compile(r"(?<=;base64,)[A-Za-z0-9+/=]+")  # Colab keeps a pasted picture in its cell's source
DECODER = json.JSONDecoder()
SAVE_AGAIN = "Open it in Jupyter, and save it again."


class Cell(NamedTuple):
    kind: str  # as in the file: code, markdown or raw
    opening: Line
    lines: list[Line]
    language: str = ""  # what an editor has marked this one cell as, in lower case


class Notebook(NamedTuple):
    language: str  # the kernel's, in lower case
    cells: list[Cell]


def read_notebook(path: Path) -> Notebook:
    text = read_file(path, limits.NOTEBOOK_BYTES).text
    notebook = _parse(text, path)
    cells: list[Cell] = []
    positions, size = _Positions(text), 0
    for number, (cell, at) in enumerate(_cells_in(notebook, 0, positions, path), 1):
        key = "input" if "input" in cell else "source"  # nbformat 3 has another name for code
        at = positions.member(at, key) if key in cell else at
        source = cell.get(key, "")
        pieces = source if isinstance(source, list) else [source]
        where = Line("", path, positions.line(at), f"cell {number}")
        if not all(isinstance(piece, str) for piece in pieces):
            raise where.refuse(f"the source of cell {number} is not text", SAVE_AGAIN)
        if cell.get("cell_type") == "markdown":
            pieces = [PASTED.sub("", piece) for piece in pieces]
        if (size := size + sum(map(len, pieces)) + 1) > limits.FILE_BYTES:
            raise where.refuse(f"the cells pass the limit of {limits.FILE_BYTES >> 20} MiB", "Split the notebook.")
        numbers = map(positions.line, positions.items(at) if isinstance(source, list) else [at])
        lines = _lines(zip(pieces, numbers, strict=True), where)
        cells.append(
            Cell(str(cell.get("cell_type")), where, lines, _given(cell.get("metadata"), "vscode", "languageId"))
        )
    return Notebook(_language(notebook.get("metadata")), cells)


def _parse(text: str, path: Path) -> dict[str, Any]:
    if text.startswith("version https://git-lfs"):
        raise Unread("is a Git LFS pointer, so the notebook was not read", path=shown(path), fix="Run git lfs pull.")
    if not text.strip():
        raise Unread("is empty, so it is not a notebook", path=shown(path), fix="Restore it or remove it.")
    where = Line("", path, 1)
    try:
        notebook = json.loads(text)
    except json.JSONDecodeError as error:
        conflict = text.startswith(("<<<<<<<", "=======", ">>>>>>>"), error.pos)
        fix = "Resolve the merge conflict." if conflict else "Jupyter cannot open it. Mend the JSON at this line."
        problem = error.msg.removesuffix(" at").removesuffix(" starting")
        raise where._replace(number=error.lineno).refuse(f"the notebook is not valid JSON: {problem}", fix) from None
    except (RecursionError, ValueError):
        raise where.refuse("the notebook's JSON is nested too deeply, or has too long a number", SAVE_AGAIN) from None
    if not isinstance(notebook, dict) or not notebook.keys() & {"cells", "worksheets"}:
        raise where.refuse('this JSON is not a notebook: it has no "cells"', SAVE_AGAIN)
    return notebook


class _Positions:
    """Finds values in JSON that is known to be valid. The decoder steps over the others, however large."""

    def __init__(self, text: str) -> None:
        self.text, self._at, self._line = text, 0, 1

    def line(self, at: int) -> int:
        """The line of an offset. Offsets are asked for in order."""
        self._line += self.text.count("\n", self._at, at)
        self._at = at
        return self._line

    def items(self, at: int) -> Iterator[int]:
        """Where each item of an array starts. For an object, keys and values in turn."""
        at = self._skip(self._skip(at) + 1)
        while self.text[at] not in "]}":
            yield at
            at = self._skip(DECODER.raw_decode(self.text, at)[1])

    def member(self, at: int, key: str) -> int:
        """Where an object's value starts. As in `json`, the last of two equal keys counts."""
        starts = list(self.items(at))
        keys = (DECODER.raw_decode(self.text, start)[0] for start in starts[::2])
        return dict(zip(keys, starts[1::2], strict=True))[key]

    def _skip(self, at: int) -> int:
        return match.end() if (match := BETWEEN.match(self.text, at)) else at


def _cells_in(holder: dict[str, Any], at: int, positions: _Positions, path: Path) -> Iterator[tuple[Any, int]]:
    """Each cell and its offset. Up to nbformat 3, cells lie in worksheets."""
    key = "cells" if "cells" in holder or at else "worksheets"
    items = holder.get(key)
    if not isinstance(items, list) or not all(isinstance(item, dict) for item in items):
        raise Line("", path, 1).refuse(f'"{key}" is not a list of objects', SAVE_AGAIN)
    for item, start in zip(items, positions.items(positions.member(at, key)), strict=True):
        yield from [(item, start)] if key == "cells" else _cells_in(item, start, positions, path)


def _lines(pieces: Iterator[tuple[str, int]], opening: Line) -> list[Line]:
    """Jupyter saves one string for each line, but a string may hold several lines, or part of one."""
    found: list[tuple[str, int]] = []
    is_open = False
    for piece, number in pieces:
        *whole, rest = LINE_END.split(piece.encode(errors="replace").decode())  # JSON can spell half a character
        texts = [*whole, rest] if rest else whole
        if is_open and texts:
            found[-1] = (found[-1][0] + texts.pop(0), found[-1][1])
        found += [(text, number) for text in texts]
        is_open = bool(rest) or (is_open and not whole)
    return [Line(text, opening.path, at, f"{opening.cell}, line {n}") for n, (text, at) in enumerate(found, 1)]


def _language(metadata: object) -> str:
    by_kernel = {"ir": "r", "bash": "bash", "julia": "julia"}.get(_given(metadata, "kernelspec", "name"), "python")
    return _given(metadata, "kernelspec", "language") or _given(metadata, "language_info", "name") or by_kernel


def _given(metadata: object, part: str, key: str) -> str:
    holder = metadata.get(part) if isinstance(metadata, dict) else None
    return str(holder.get(key) or "").lower() if isinstance(holder, dict) else ""
