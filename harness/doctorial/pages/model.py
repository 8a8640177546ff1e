"""A page, as data."""

import hashlib
import re
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Literal, NamedTuple

from doctorial.errors import Refusal
from doctorial.text import shown

SHELL_LANGUAGES = frozenset({"bash", "sh", "shell"})
CONSOLE_LANGUAGES = frozenset({"console", "shell-session"})
PYTHON_LANGUAGES = frozenset({"python", "python3", "py"})
RUN_BY_PYTHON = PYTHON_LANGUAGES | {"pycon"}
PROMPT = re.compile(r"([ \t]*)(?:\([\w.-]+\) ?)?(?:[\w.-]+@[\w.-]+:\S*?)?\$(?: |$)")
Role = Literal["test", "cleanup", "expect"]
Start = Literal["clone", "empty"]
# A notebook's kernel keeps its folder and variables. A child is a shell that it starts, and nothing of that lasts.
RunsIn = Literal["terminal", "kernel", "child"]
HOLE = "\ufffc"  # stands for text that is not known: a placeholder, or a value that only a run would give


class Unread(Refusal):
    """A file that stands in for a page, such as a Git LFS pointer. Readers may well get the page itself."""


class Line(NamedTuple):
    """Some text, and the line of the file that it came from: the page's, or an included file's."""

    text: str
    path: Path
    number: int
    cell: str = ""  # in a notebook, where a person finds it: "cell 3, line 2"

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
    skip: str = ""  # why the block is not run
    workload_stopped: bool = False
    literal: tuple[str, ...] = ()  # each as the block spells it, such as <EOS>
    any_order: bool = False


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
    runs_in: RunsIn = "terminal"

    @property
    def text(self) -> str:
        return join_lines(self.lines)

    @property
    def is_run(self) -> bool:
        return bool(self.tags and not self.tags.skip)

    @property
    def has_prompts(self) -> bool:
        """Whether it shows commands after prompts, and their output. A shell block does if it starts with one."""
        if self.language not in SHELL_LANGUAGES:
            return self.language in CONSOLE_LANGUAGES
        return bool(PROMPT.match(self._first_statement))

    @property
    def is_python(self) -> bool:
        """Whether it is code for the page's interpreter, and not a file to save or output to expect."""
        return self.language in RUN_BY_PYTHON and not (self.tags and (self.tags.file or self.tags.role == "expect"))

    @property
    def is_python_session(self) -> bool:
        return self.is_python and (self.language == "pycon" or self._first_statement.lstrip().startswith(">>>"))

    @property
    def _first_statement(self) -> str:
        return next((line.text for line in self.lines if line.text.strip()[:1] not in ("", "#")), "")

    @property
    def is_for_typing(self) -> bool:
        """Whether a reader sees it, and would type it or save it as a file."""
        if self.tags:
            return not self.hidden and self.tags.role != "expect"
        if self.language in CONSOLE_LANGUAGES:
            return any(PROMPT.match(line.text) for line in self.lines)
        return self.language in SHELL_LANGUAGES | RUN_BY_PYTHON and any(line.text.strip() for line in self.lines)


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
    clusters: tuple[str, ...] = ()  # the profiles on which the page runs; empty for all
    values: Mapping[str, str] = field(default_factory=dict)  # from `pages:` in the config, by name or by a blank's text
    installed: tuple[Line, ...] = ()  # pip requirements, whose paths are from the project's root
    start: Start | None = None
    folder: Line | None = None  # its text is a path from the project's root, or "." for the root itself

    @property
    def assumed(self) -> tuple[object, ...]:
        """What it says of the reader's machine, without places. Empty if it says nothing."""
        facts = (
            sorted({line.text for line in self.installed}),
            self.start or "",
            self.folder.text if self.folder else "",
        )
        return facts if any(facts) else ()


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

    @property
    def shown_blocks(self) -> tuple[Block, ...]:
        """The blocks that a reader would type, tagged or not. Hidden steps and expected output are not among them."""
        return tuple(block for block in self.blocks if block.is_for_typing)

    @cached_property
    def fingerprint(self) -> str:
        """A hash of all that decides what a run of this page does. Prose, untagged blocks and places are left out."""
        front = self.front_matter
        facts: list[object] = [
            [line.text for line in front.requires],
            front.timeout,
            sorted((name, variable.default, variable.secret) for name, variable in front.variables.items()),
            sorted(front.clusters),
            sorted(front.values.items()),
        ]
        if front.assumed:  # a page that has none keeps the hash under which its runs are stored
            facts.append(front.assumed)
        sets: dict[TabSet, int] = {}
        for block in self.blocks:
            if block.tags:
                tabs = [(sets.setdefault(among, len(sets)), among.labels, label) for among, label in block.tabs]
                tags = replace(block.tags, skip=block.tags.skip and "skipped")  # the reason is prose
                # Only the options that are given count, so that a new option leaves old hashes as they are.
                options = {name: value for name, value in vars(tags).items() if value != getattr(Tags, name, None)}
                facts.append((block.language, block.text, sorted(options.items()), tabs, block.hidden))
        return hashlib.sha256(ascii(facts).encode()).hexdigest()
