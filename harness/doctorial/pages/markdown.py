"""Reads a Markdown page, in the dialects of GitHub, mkdocs and MyST."""

from dataclasses import replace
from pathlib import Path

from doctorial.errors import Refusal
from doctorial.pages.blocks import BlockFinder
from doctorial.pages.front_matter import front_matter_length, read_front_matter
from doctorial.pages.model import FrontMatter, Page
from doctorial.pages.settings import SnippetSettings
from doctorial.pages.snippets import Includer, file_lines

SUFFIXES = (".md", ".markdown")


def read(path: Path, settings: SnippetSettings, faults: list[Refusal] | None) -> Page:
    includer = Includer(replace(settings, folders=settings.folders or (Path.cwd(), path.parent)))
    finder = BlockFinder(includer, faults)
    lines = file_lines(path)
    length = front_matter_length(lines)
    front_matter, body = FrontMatter(), lines[length:]
    try:
        front_matter = read_front_matter(lines, settings)
    except Refusal as fault:
        finder.report(fault)
    try:
        body = list(includer.expand(body))
    except Refusal as fault:
        finder.report(fault)
    blocks = finder.find(body)
    return Page(path, (*lines[:length], *body), front_matter, blocks, tuple(dict.fromkeys(includer.files)))
