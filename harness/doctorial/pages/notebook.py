"""Reads a Jupyter notebook as the page that it shows: Markdown cells as they are, and code cells in fences."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from doctorial.errors import Refusal
from doctorial.pages.blocks import BlockFinder
from doctorial.pages.front_matter import read_front_matter
from doctorial.pages.model import SHELL_LANGUAGES, Block, Line, Page
from doctorial.pages.settings import ReaderSettings
from doctorial.pages.snippets import Includer

SUFFIXES = (".ipynb",)
PYTHONS = ("python", "ipython")
NOT_RUN = "Notebooks are checked, and not run. Put the commands that are to run on a page of another format."


def is_notebook(path: Path) -> bool:
    return path.suffix.lower() in SUFFIXES


def read(path: Path, settings: ReaderSettings, faults: list[Refusal] | None) -> Page:
    from doctorial.pages.ipython import Kernel
    from doctorial.pages.notebook_file import read_notebook

    language, cells = read_notebook(path)
    kernel = Kernel(cell.lines for cell in cells if cell.kind == "code")
    lines, blocks = [Line("", path, 1)], list[Block]()
    prose = BlockFinder(Includer(settings, lambda _: None), [])
    for kind, opening, own, marked in cells:
        if kind == "markdown":
            lines += [*own, *_unclosed_fence(own, opening)]
            blocks += _shown_in(own, prose, faults)
        elif kind == "code" and own:
            marks = "`" + max(_fences(own), default="``")
            cell = Block(opening._replace(text=marks + language), language, tuple(own), heading=prose.heading)
            lines += [cell.opening, *own, opening._replace(text=marks, cell=f"{opening.cell}, end")]
            if language.startswith(PYTHONS) and _is_another_language(marked, own):
                blocks.append(replace(cell, language=""))  # as an unmarked block, since editors guess the language
            elif language.startswith(PYTHONS):
                blocks += kernel.blocks(cell)
            else:
                blocks.append(replace(cell, runs_in="kernel") if language in SHELL_LANGUAGES else cell)
        lines.append(lines[-1]._replace(text="", cell=f"{opening.cell}, gap"))
    return Page(path, tuple(lines), read_front_matter(lines[:1], settings), tuple(blocks))


def _is_another_language(marked: str, lines: Sequence[Line]) -> bool:
    """Editors also mark a cell of `!` or `%` lines as shell, and the kernel does run that one."""
    is_marked = bool(marked) and not marked.startswith(PYTHONS)
    return is_marked and not any(line.text.lstrip().startswith(("!", "%")) for line in lines)


def _shown_in(lines: Sequence[Line], prose: BlockFinder, faults: list[Refusal] | None) -> Iterator[Block]:
    """The blocks of a Markdown cell, which a reader types in a terminal."""
    prose.blocks = []
    for block in prose.find(lines):
        if block.tags:
            fault = block.opening.refuse("a block in a notebook cannot be tagged", NOT_RUN)
            if faults is None:
                raise fault
            faults.append(fault)
        if not block.hidden:
            yield replace(block, tags=None)


def _fences(lines: Sequence[Line]) -> list[str]:
    return [fence[1] for line in lines if (fence := re.match(r"[ \t>]*(`{3,})[^`]*$", line.text))]


def _unclosed_fence(lines: Sequence[Line], opening: Line) -> list[Line]:
    """The end of a cell closes a fence, so the page must not take the next cells for its code."""
    marks = ""
    for fence in _fences(lines):
        marks = fence if not marks else "" if fence.startswith(marks) else marks
    return [opening._replace(text=marks, cell=f"{opening.cell}, end")] if marks else []
