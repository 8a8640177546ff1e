"""Reads a reStructuredText page, as Sphinx and GitHub show it. Its settings come from `pages:` in the config."""

from pathlib import Path

from doctorial.errors import Refusal
from doctorial.pages.front_matter import read_front_matter
from doctorial.pages.model import FrontMatter, Line, Page
from doctorial.pages.settings import ReaderSettings

SUFFIXES = (".rst",)


def read(path: Path, settings: ReaderSettings, faults: list[Refusal] | None) -> Page:
    from doctorial.pages.rst.blocks import BlockFinder  # docutils is slow to import

    found: list[Refusal] = []
    front_matter = FrontMatter()
    try:
        front_matter = read_front_matter([Line("", path, 1)], settings)
    except Refusal as fault:
        found.append(fault)
    finder = BlockFinder(path, settings, found)
    lines, blocks = finder.find()
    if faults is not None:
        faults += found
    elif found:
        raise found[0]
    return Page(path, lines, front_matter, blocks, tuple(dict.fromkeys(finder.files.read_so_far)))
