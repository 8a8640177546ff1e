"""Pages whose commands are not there to be typed today: a record of the past, a plan, or a template for other pages."""

import re
from pathlib import Path

from doctorial.pages.model import Page

HISTORY = re.compile(
    r"(?i)(?:^|/)(?:change[-_]?logs?|changes|history|news|release[-_]?notes|what.?s[-_]?new)(?:/|[-_.v\d]*\.\w+$)"
)
PLAN = re.compile(
    r"(?i)(?:^|/)(?:designs?(?:[-_]?docs?)?|rfcs?|proposals?|adrs?|plans|blogs?|_?posts|(?:issue_)?templates?)/"
    r"|(?:^|/)(?:rfc|adr)[-_]?\d|[-_./](?:template|proposal)\.\w+$(?<!chat.template\.md)"
)


def is_history(page: Page, root: Path) -> bool:
    """A changelog's commands were right for their release."""
    return bool(HISTORY.search(_from_root(page, root)))


def is_plan(page: Page, root: Path) -> bool:
    """A design note, a dated post or a template, which may or may not hold today's commands."""
    return bool(PLAN.search(_from_root(page, root)))


def _from_root(page: Page, root: Path) -> str:
    return (page.path.relative_to(root) if page.path.is_relative_to(root) else Path(page.path.name)).as_posix()
