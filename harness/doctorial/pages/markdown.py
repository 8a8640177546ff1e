"""Reads a Markdown page, in the dialects of GitHub, mkdocs and MyST."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from doctorial.errors import Refusal
from doctorial.pages.blocks import BlockFinder
from doctorial.pages.front_matter import front_matter_length, read_front_matter
from doctorial.pages.model import Block, FrontMatter, Line, Page, Tags, join_lines
from doctorial.pages.settings import ReaderSettings, Templating
from doctorial.pages.snippets import Includer, file_lines
from doctorial.pages.unfollowed import Unfollowed

SUFFIXES = (".md", ".markdown")


def read(path: Path, settings: ReaderSettings, faults: list[Refusal] | None, *, is_mdx: bool = False) -> Page:
    found: list[Refusal] = []
    includer = Includer(replace(settings, folders=settings.folders or (Path.cwd(), path.parent)), found.append)
    lines = file_lines(path)
    length = front_matter_length(lines)
    front_matter, head, body = FrontMatter(), lines[:length], lines[length:]
    try:
        front_matter = read_front_matter(lines, settings)
    except Refusal as fault:
        found.append(fault)
    try:
        body = _with_includes(body, path, includer)
    except Refusal as fault:
        found.append(fault)

    in_blocks: list[Refusal] = []
    blocks = BlockFinder(includer, in_blocks, is_mdx=is_mdx).find(body)
    templating = _templating(path, lines, settings)
    # These come first, since an include that is not followed also leaves the tag above it with no block.
    found += Unfollowed(includer.settings, templating, [*head, *body, *includer.myst_lines], blocks).faults()
    found += in_blocks
    if faults is not None:
        faults += found
    elif found:
        raise found[0]
    if templating:
        blocks = tuple(_without_raw_marks(blocks, templating))
    return Page(path, (*head, *body), front_matter, blocks, tuple(dict.fromkeys(includer.files)))


def why_not_a_step(block: Block, page: Page, settings: ReaderSettings) -> str:
    """The include or macro for which the page would be refused, if this block of it were tagged."""
    blocks = [replace(one, tags=Tags("test")) if one is block else one for one in page.blocks]
    faults = Unfollowed(settings, _templating(page.path, page.lines, settings), page.lines, blocks).faults()
    return next((fault.message for fault in faults), "")


def _templating(path: Path, lines: Sequence[Line], settings: ReaderSettings) -> Templating | None:
    if not settings.templating:
        return None
    front_matter = join_lines(lines[: front_matter_length(lines)])
    return settings.templating if settings.templating.renders(path, front_matter) else None


def _with_includes(lines: list[Line], path: Path, includer: Includer) -> list[Line]:
    """As in mkdocs, plugins come before Markdown's extensions."""
    if plugin := includer.settings.include_markdown:
        from doctorial.pages.include_markdown import MarkdownIncluder

        lines = MarkdownIncluder(plugin, includer).expand(lines, path)
    return list(includer.expand(lines))


def _without_raw_marks(blocks: Sequence[Block], templating: Templating) -> Iterator[Block]:
    for block in blocks:
        lines = (line._replace(text=templating.raw_marks.sub("", line.text)) for line in block.lines)
        yield replace(block, lines=tuple(lines))
