"""Pages whose commands are not there to be typed today: a record of the past, a plan, or a template for other pages."""

import re
from itertools import takewhile
from pathlib import Path

from doctorial.pages.model import Page

HISTORY = re.compile(
    r"(?i)(?:^|/)(?:change[-_]?logs?|changes|history|news|release[-_]?notes|what.?s[-_]?new)(?:/|[-_.v\d]*\.\w+$)"
    r"|(?:^|/)(?:versioned_docs|docs?/(?:\w+/)?(?:v|version-)\d+\.\d[\w.]*|third[-_]?party|3rd[-_]?party|vendor)/"
)
TEST_INPUT = re.compile(
    r"(?i)(?:^|/)(?:tests?[-_/]?(?:data|files|resources|assets|samples|inputs)|data/tests?|fixtures)/(?!(?:.*/)?readme)"
)
MIGRATION = re.compile(r"(?i)migrat|upgrad|breaking[-_]?change|deprecat|backwards?[-_]?compat")
PLAN = re.compile(
    r"(?i)(?:^|/)(?:designs?(?:[-_]?docs?)?|rfcs?|proposals?|adrs?|(?:[jknp]ep|flip)s?|plans|blogs?|_?posts|(?:issue_)?templates?)/"
    r"|(?:^|/)(?:rfc|adr)[-_]?\d|[-_./](?:template|proposal)\.\w+$(?<!chat.template\.md)"
    r"|[-_/](?:plan|roadmap|draft)(?:[-_]v\d+)?\.\w+$"
)

DRAFT = re.compile(r"(?i)\W*(?:status\W+|this (?:\w+ )?is an? (?:[\w-]+ ){0,2})(?:draft|proposal|proposed|rfc)\b")
# "A template for training" is a real page about a template, so the words must be about the page.
TEMPLATE = re.compile(
    r"(?i)\bthis (?:\w+ )?is (?:(?:just|only) )?an? (?:(?:example|sample|template) readme|readme template)\b"
    r"|\bthis (?:readme|page|document) is (?:(?:just|only) )?a template\b"
)
PART = r"(?:project|repo|repository|page|document|guide|tutorial|example|recipe|folder|directory|code)"
ARCHIVED = re.compile(
    rf"(?i)\bthis (?:{PART} (?:is|was|has been) (?:now )?archived\b(?! (?:at|to|as|with)\b| on [a-z]+(?:\.|$))"
    rf"|(?:is an )?archived {PART}\b)"
)
LINES_OF_AN_OPENING = 20


def opening_sentences(page: Page) -> list[str]:
    """The prose at the top of a page, above any block, without emphasis or the addresses of links."""
    first = page.blocks[0].opening[1:] if page.blocks else None
    lines = takewhile(lambda line: line[1:] != first, page.lines[:LINES_OF_AN_OPENING])
    text = re.sub(r"\]\([^()]*\)|[\[*>]", "", "\n".join(line.text for line in lines))
    return [" ".join(one.split()) for one in re.split(r"(?<=[.!?])\s|\n\s*\n", text)]


def is_archived(page: Page) -> bool:
    return any(map(ARCHIVED.search, opening_sentences(page)))


def is_template(page: Page) -> bool:
    """Whether it opens by saying that it is there to be copied and filled in."""
    return any(map(TEMPLATE.search, opening_sentences(page)))


def is_history(page: Page, root: Path) -> bool:
    """A changelog's commands were right for their release, and so were those of frozen or vendored docs.

    A test's input is no more for typing than they are.
    """
    path = _from_root(page, root)
    return bool(HISTORY.search(path) or TEST_INPUT.search(path))


def is_migration_guide(page: Page, root: Path) -> bool:
    """It shows names that are gone on purpose, in more ways than labels tell."""
    return bool(MIGRATION.search(_from_root(page, root)))


def is_plan(page: Page, root: Path) -> bool:
    """A design note, a dated post or a template, which may or may not hold today's commands."""
    is_draft = any(DRAFT.match(line.text) for line in page.lines[:8])
    return bool(PLAN.search(_from_root(page, root))) or is_draft or is_template(page)


def _from_root(page: Page, root: Path) -> str:
    return (page.path.relative_to(root) if page.path.is_relative_to(root) else Path(page.path.name)).as_posix()
