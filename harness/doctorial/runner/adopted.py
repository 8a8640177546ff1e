"""Tells the pages that `init` tagged for rehearsal. Nobody has chosen to spend money on those."""

import re
from collections.abc import Iterator

from doctorial.config import Project
from doctorial.pages.model import Page, Tags

MARK = "<!-- tagged by doctorial init, for rehearsal -->"  # only where the config, which `init` kept, does not show it
BINDS_TO_NEXT = re.compile(r"\([\w-]+\)=|\{[.#:].*\}|<!--.*-->")  # a target, attributes or another tool's comment


def has_rehearsal(project: Project) -> bool:
    return any(profile.rehearse for profile in project.profiles.values())


def is_tagged_for_rehearsal(page: Page, project: Project) -> bool:
    """`init` writes `<!-- test -->`, and a bare `{.test}` only where that comment cannot stand."""
    texts = {line.text.rstrip() for line in page.lines}
    if MARK in texts or not has_rehearsal(project):
        return MARK in texts
    if "<!-- test -->" in texts:
        return True
    steps = [block for block in page.blocks if block.tags and block.tags.role == "test"]
    own = {block.opening.number for block in steps if block.opening.path == page.path}
    return own.isdisjoint(_open_to_a_comment(page)) and any(block.tags == Tags("test") for block in steps)


def _open_to_a_comment(page: Page) -> Iterator[int]:
    """The number of each fence of the page's own that stands at the margin, after a blank line."""
    above, is_after_blank = "", True
    for line in page.lines:
        is_own_fence = line.path == page.path and line.text.startswith(("```", "~~~", ":::"))
        if is_own_fence and is_after_blank and not BINDS_TO_NEXT.fullmatch(above):
            yield line.number
        above, is_after_blank = line.text.strip() or above, line.text.strip() in ("", "---")
