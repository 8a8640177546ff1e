"""A page, as data."""

import textwrap
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple

from doctorial.errors import Refusal
from doctorial.text import shown

SHELL_LANGUAGES = frozenset({"bash", "sh", "shell"})
CONSOLE_LANGUAGES = frozenset({"console", "shell-session"})
Role = Literal["test", "cleanup", "expect"]


class Line(NamedTuple):
    """Some text, and the line of the file that it came from: the page's, or an included file's."""

    text: str
    path: Path
    number: int

    @property
    def place(self) -> str:
        return f"{shown(self.path)}:{self.number}"

    def refuse(self, message: str, fix: str = "") -> Refusal:
        return Refusal(message, path=shown(self.path), line=self.number, fix=fix)


def join_lines(lines: Iterable[Line]) -> str:
    return "".join(f"{line.text}\n" for line in lines)


def dedent_lines(lines: Sequence[Line]) -> tuple[Line, ...]:
    texts = textwrap.dedent("\n".join(line.text for line in lines)).split("\n")
    return tuple(line._replace(text=text) for line, text in zip(lines, texts, strict=False))


@dataclass(frozen=True)
class Tags:
    role: Role
    id: str | None = None
    background: bool = False
    timeout: float | None = None
    exit: int = 0
    retry: float | None = None
    ready: str | None = None
    answers: tuple[tuple[str, str], ...] = ()
    file: str | None = None
    only: str | None = None
    workload_fails: bool = False
    tolerance: float | None = None  # a fraction; infinite for `any`


@dataclass(frozen=True, eq=False)
class TabSet:
    """Compared by identity, since two sets may have the same labels."""

    labels: list[str] = field(default_factory=list)


class Tab(NamedTuple):
    among: TabSet
    label: str


@dataclass(frozen=True)
class Block:
    """A code block that a renderer shows, or a hidden step."""

    opening: Line  # the fence, the hidden step's comment, or the first line of an indented block
    language: str  # in lower case; empty when none is given
    lines: tuple[Line, ...]  # without the indentation of what holds the block
    tags: Tags | None = None
    tabs: tuple[Tab, ...] = ()  # outermost first
    heading: str = ""
    hidden: bool = False

    @property
    def text(self) -> str:
        return join_lines(self.lines)


class Variable(NamedTuple):
    """A variable that the front matter declares."""

    where: Line
    help: str = ""
    default: str | None = None
    secret: bool | None = None  # None leaves it to the name


@dataclass(frozen=True)
class FrontMatter:
    requires: tuple[Line, ...] = ()  # each text is a path from the page's folder
    watch: tuple[str, ...] = ()
    timeout: float | None = None
    variables: Mapping[str, Variable] = field(default_factory=dict)


@dataclass(frozen=True)
class Page:
    path: Path
    lines: tuple[Line, ...]  # all of the page, with its includes in place
    front_matter: FrontMatter
    blocks: tuple[Block, ...]  # tagged or not
    includes: tuple[Path, ...] = ()

    @property
    def text(self) -> str:
        return "\n".join(line.text for line in self.lines)

    @property
    def has_steps(self) -> bool:
        return any(block.tags and block.tags.role == "test" for block in self.blocks)
