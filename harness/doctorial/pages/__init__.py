"""Markdown to Page: nesting, tags, front matter and true line numbers. Runs nothing."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

from doctorial import limits
from doctorial.errors import Refusal
from doctorial.pages.blocks import BlockFinder
from doctorial.pages.front_matter import front_matter_length, read_front_matter
from doctorial.pages.model import Block, FrontMatter, Line, Page
from doctorial.pages.snippets import Includer, SnippetSettings, file_lines, find_file
from doctorial.text import shown

__all__ = ["Block", "Line", "Page", "SnippetSettings", "read_page", "with_required_pages"]


def read_page(path: Path, snippets: SnippetSettings | None = None, faults: list[Refusal] | None = None) -> Page:
    """Read a page, raising a Refusal at its first fault. Given a list of `faults`, add them to it and go on."""
    path = path.resolve()
    settings = snippets or SnippetSettings()
    includer = Includer(replace(settings, folders=settings.folders or (Path.cwd(), path.parent)))
    finder = BlockFinder(includer, faults)
    lines = file_lines(path)
    length = front_matter_length(lines)
    front_matter, body = FrontMatter(), lines[length:]
    try:
        front_matter = read_front_matter(lines)
    except Refusal as fault:
        finder.report(fault)
    try:
        body = list(includer.expand(body))
    except Refusal as fault:
        finder.report(fault)
    blocks = finder.find(body)
    by_id: dict[str, Block] = {}
    for block in blocks:
        if block.tags and block.tags.id:
            first = by_id.setdefault(block.tags.id, block)
            if first is not block:
                message = f"#{block.tags.id} is already the id of the step on line {first.opening.number}"
                finder.report(block.opening.refuse(message, "Rename one of the two."))
    return Page(path, (*lines[:length], *body), front_matter, blocks, tuple(dict.fromkeys(includer.files)))


def with_required_pages(page: Page, snippets: SnippetSettings | None = None) -> tuple[Page, ...]:
    """All that `page` requires, each once and after what it requires in turn, and then `page`."""
    ordered: dict[Path, Page] = {}

    def visit(current: Page, chain: tuple[Path, ...]) -> None:
        for wanted in current.front_matter.requires:
            folder = current.path.parent
            path = find_file(wanted.text, [folder]) or find_file(f"{wanted.text}.md", [folder])
            if path is None:
                fix = f"Give its path from {shown(folder)}."
                raise wanted.refuse(f'the required page "{wanted.text}" was not found', fix)
            if path in chain:
                circle = " -> ".join(link.name for link in (*chain[chain.index(path) :], path))
                raise wanted.refuse(f"pages require each other: {circle}", "Remove one of these requirements.")
            if len(chain) > limits.INCLUDE_DEPTH:
                raise wanted.refuse(f"requires is nested past the limit of {limits.INCLUDE_DEPTH}", "Flatten it.")
            if path not in ordered:
                visit(read_page(path, snippets), (*chain, path))
        ordered[current.path] = current

    visit(page, (page.path,))
    return tuple(ordered.values())
