"""Tells the pages that `init` tagged. Nobody has chosen to spend money on those."""

import re

from doctorial.config import CONFIG_PLACES, Project
from doctorial.pages.model import Page, Tags

MARK = "<!-- tagged by doctorial init: a real cluster runs this page only if it is named -->"
MARK_CLASS = ".from-init"  # on the tags of a page where no comment can stand unseen
MARKED = re.compile(rf"^<!-- tagged by doctorial init\b|(?:```|~~~|<!-- test:).* {re.escape(MARK_CLASS)}\b")
# The `init` of 0.1.0 marked no page, and left this in the config.
OLD_COMMENT = '# Its pages are reported as "rehearsed", with all that was not run listed as not checked.'


def is_marked(page: Page) -> bool:
    return any(MARKED.search(line.text) for line in (*page.lines, *(block.opening for block in page.blocks)))


def may_lack_its_mark(page: Page, project: Project) -> bool:
    """Whether it has a tag such as `init` writes, in a project that was adopted before pages were marked."""
    configs = (path for name in CONFIG_PLACES if (path := project.root / name).is_file())
    is_old = any(OLD_COMMENT.encode() in path.read_bytes() for path in configs)
    return is_old and any(block.tags == Tags("test") and not block.hidden for block in page.blocks)
