"""A plan, as data: all that one run of a page will do."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from doctorial.pages.model import Block, Line, Page, Start, Tags
from doctorial.syntax import BashSyntaxError

DEFAULT_TIMEOUT = 600.0
STARTS_PYTHON = "python3"


@dataclass(frozen=True, eq=False)
class PythonCode:
    """A Python block, or one statement of a `>>>` session. Compared by identity, since a page may repeat one."""

    text: str  # with its placeholders filled
    echoes: bool = False  # the value of an expression is printed
    raises: bool = False  # the page shows its traceback


@dataclass(frozen=True)
class Statement:
    """One top-level command, with its placeholders filled.

    `text` is always bash. For Python code it is the command that starts Python, and `lines` are those of the code.
    """

    text: str
    lines: tuple[Line, ...]  # as the page has them, one for each line of `text`
    error: BashSyntaxError | None = None
    python: PythonCode | None = None

    @property
    def is_for_python(self) -> bool:
        """Not once a rehearsal has put a command of its own in the place of `python3`."""
        return bool(self.python) and self.text == STARTS_PYTHON

    @property
    def source(self) -> str:
        """What a reader types, in whichever language."""
        return self.python.text if self.python else self.text

    def line_at(self, offset: int) -> Line:
        return self.lines[min(self.text.count("\n", 0, offset), len(self.lines) - 1)]


class ExpectedLine(NamedTuple):
    text: str  # with its placeholders filled
    line: Line
    tolerance: float | None
    unordered_in: Line | None = None  # the opening of its block, if that block's lines may come in any order


@dataclass(frozen=True)
class Part:
    """Commands, and what they alone must print. Only a console block has several."""

    statements: tuple[Statement, ...]
    expected: tuple[ExpectedLine, ...] = ()


@dataclass(frozen=True)
class Step:
    id: str  # unique on its page
    page: Page
    block: Block
    tags: Tags
    timeout: float
    parts: tuple[Part, ...] = ()
    expected: tuple[ExpectedLine, ...] = ()  # from the `.expect` blocks after it
    skipped: str = ""  # why it does not run here

    @property
    def statements(self) -> list[Statement]:
        return [statement for part in self.parts for statement in part.statements]


class Value(NamedTuple):
    name: str
    text: str | None  # None when it is missing
    source: str
    secret: bool  # as a whole
    needed_at: Line | None = None
    help: str = ""
    blank: str = ""  # as the page spells it where it is needed
    secrets: tuple[str, ...] = ()  # what to mask: all of it, or a part such as the password of a URL

    @property
    def spelling(self) -> str:
        return self.blank or f"<{self.name}>"


class Replacement(NamedTuple):
    """What the page assigns to a variable, and that a given value took the place of."""

    name: str
    line: Line
    old: str


class StartingPlace(NamedTuple):
    start: Start = "clone"
    folder: str = ""  # from the project's root; empty for the root itself


def installed_for(pages: Sequence[Page]) -> tuple[Line, ...]:
    """What a page and those that it requires take as installed, each once."""
    found: dict[str, Line] = {}
    for line in (line for page in pages for line in page.front_matter.installed):
        found.setdefault(line.text, line)
    return tuple(found.values())


def starting_place(pages: Sequence[Page]) -> StartingPlace:
    """The last page's own, or else that of the first required page to have one: they all share one shell."""
    for front in (page.front_matter for page in (*pages[-1:], *pages[:-1])):
        if front.start or front.folder:
            folder = front.folder.text if front.folder else "."
            return StartingPlace(front.start or "clone", "" if folder == "." else folder)
    return StartingPlace()


@dataclass(frozen=True)
class Plan:
    pages: tuple[Page, ...]  # the required pages, and last the page itself
    labels: tuple[str, ...]  # of the chosen tabs
    steps: tuple[Step, ...]
    cleanup: tuple[Step, ...]
    values: Mapping[str, Value]
    exported: frozenset[str]  # the values that the shell starts with
    carried: frozenset[str]  # the values that reach a placeholder through a variable of ours
    replacements: tuple[Replacement, ...]
    secrets: frozenset[str]
    declared_secret: Mapping[str, bool]
    given: Mapping[str, Value] = field(default_factory=dict)  # the variables that the user set, used or not

    @property
    def page(self) -> Page:
        return self.pages[-1]

    @property
    def variant(self) -> str | None:
        return " + ".join(self.labels) or None

    @property
    def timeout(self) -> float:
        return self.page.front_matter.timeout or DEFAULT_TIMEOUT

    @property
    def installed(self) -> tuple[Line, ...]:
        return installed_for(self.pages)

    @property
    def start(self) -> Start:
        return starting_place(self.pages).start

    @property
    def folder(self) -> str:
        return starting_place(self.pages).folder

    @property
    def missing(self) -> list[Value]:
        return [value for value in self.values.values() if value.text is None]

    @property
    def hash(self) -> str:
        """Covers the page, what it includes and what it requires, whatever their encoding and line endings."""
        texts = [page.text for page in self.pages]
        # What a MyST `include` brings is in the page's blocks, but not in its text.
        for page in (page for page in self.pages if page.includes):
            own = {line.path for line in page.lines}
            texts += [
                line.text for block in page.blocks for line in (block.opening, *block.lines) if line.path not in own
            ]
        return hashlib.sha256("\0".join(texts).encode()).hexdigest()
