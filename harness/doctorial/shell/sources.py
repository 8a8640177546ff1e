"""Keeps each statement in a file for bash to source, and maps what bash reports back to the page."""

import contextlib
import errno
import re
import threading
from collections.abc import Iterable, Iterator, Sequence
from io import FileIO
from itertools import pairwise
from pathlib import Path

from doctorial.pages.model import Line
from doctorial.plan import Plan, Statement, Step
from doctorial.shell.instrument import instrument
from doctorial.shell.origins.telling import telling
from doctorial.shell.reports import Report
from doctorial.shell.statuses import READS_STATUS, Entered, read_statuses
from doctorial.syntax import Node, parse

USES_LAST_COMMAND = re.compile(r"\$\{?(\?|_\b)")
RESUME = '{ __doctorial_resume "$__doctorial_last"; } 2>/dev/null && : "$__doctorial_last"; '
# One group, so that an error which abandons the command skips the mark too.
FRAME = '{{ {resume}{text}\n\n{{ __doctorial_reach "$_"; }} 2>/dev/null; }}\n'
# A draft is made on the running step's time, while nobody reads its output.
DRAFT_CHARACTERS = 4000


class StatementFiles:
    """Shared by all the shells of a run, since a function keeps the file that it was defined in."""

    def __init__(self, folder: Path, earlier: Sequence[Statement] = ()) -> None:
        """`earlier` is the statements that a kept run has been through."""
        folder.mkdir(exist_ok=True)
        self.folder, self.earlier = folder, earlier
        self.statements: list[Statement] = []
        self.read: dict[int, frozenset[int]] = {}  # by a statement's id, the lists whose status the page goes on to use
        self.secret_names: frozenset[str] = frozenset()  # the variables whose words do not say so
        self._keys: dict[int, int] = {}
        self._following: dict[int, Statement] = {}
        self._drafted: Statement | None = None  # what the next file already holds
        self._lock = threading.Lock()

    def key(self, statement: Statement) -> int:
        """The name of the statement's file, which is written on the first call."""
        with self._lock:
            if id(statement) not in self._keys:
                if self._drafted is not statement:
                    self._write_next(statement)
                self._keys[id(statement)], self._drafted = len(self.statements), None
                self.statements.append(statement)
            return self._keys[id(statement)]

    def foresee(self, statements: Iterable[Statement]) -> None:
        """Note the order in which statements are likely to run. A wrong guess only costs time."""
        self._following = {id(one): following for one, following in pairwise(statements)}

    def draft_after(self, statement: Statement) -> None:
        """Write the next file while bash is busy. If another statement comes first, that one overwrites it."""
        following = self._following.get(id(statement))
        if not following or following.error or len(following.text) > DRAFT_CHARACTERS:
            return
        with self._lock, contextlib.suppress(OSError):  # `key` tries again, and reports it
            if id(following) not in self._keys:
                self._write_next(following)
                self._drafted = following

    def _write_next(self, statement: Statement) -> None:
        key, self._drafted = len(self.statements), None
        resume = RESUME if USES_LAST_COMMAND.search(statement.text) else ""
        checked = instrument(statement.text, key, self.read.get(id(statement), ()))
        text = FRAME.format(resume=resume, text=telling(checked, self.secret_names))
        with FileIO(f"{self.folder}/{key}", "w") as file:
            if file.write(data := text.encode(errors="surrogateescape")) < len(data):
                raise OSError(errno.ENOSPC, "No space left on device")

    def definitions(self) -> dict[str, Statement]:
        """The latest definition of each function of the page. Those that one statement defines twice are left out."""
        found: dict[str, Statement | None] = {}
        for statement in (*self.earlier, *self.statements):
            own: set[str] = set()
            for name, definition in _definitions(statement):
                found[name] = None if name in own else definition
                own.add(name)
        return {name: definition for name, definition in found.items() if definition}

    def line_at(self, key: int, offset: int) -> Line:
        # A function that came from a kept run as text names that run's statements.
        return self.statements[min(key, len(self.statements) - 1)].line_at(offset)

    def inner_line(self, key: int, offset: int, report: Report) -> Line | None:
        """The line of what the shell that starts at `offset` has reported, if the statement shows it."""
        statement = self.statements[min(key, len(self.statements) - 1)]
        number, name = report.command
        lines = statement.text.split("\n")
        first = statement.text.count("\n", 0, offset)
        expected = first + number - ("<<" not in lines[min(first, len(lines) - 1)])
        matches = [index for index, text in enumerate(lines) if name and name in re.sub("[\"']", "", text)]
        return statement.lines[min(matches, key=lambda index: abs(index - expected))] if matches else None

    def failed_line(self, key: int, number: int, first_word: str) -> Line:
        """Where the command starts that bash places on line `number`, which is only near it in long commands."""
        statement = self.statements[key]
        text = statement.text

        def distance(command: Node) -> int:
            first = text.count("\n", 0, command.start) + 1
            return max(first - number, number - first - text.count("\n", command.start, command.end), 0)

        word = first_word.removeprefix("__doctorial_")
        commands = [node for node in parse(text).walk() if node.kind in ("command", "test", "calculation")]
        named = [command for command in commands if text.startswith(word, command.start)]
        evals = [node for node in commands if node.program == "eval" and text.count("\n", 0, node.start) < number]
        if candidates := named or evals[-1:] or [command for command in commands if distance(command) == 0]:
            return statement.line_at(min(candidates, key=distance).start)
        return statement.lines[max(0, min(number, len(statement.lines)) - 1)]


def read_in(plan: Plan) -> dict[int, frozenset[int]]:
    """By a statement's id, the lists in it whose status the page goes on to use."""
    steps = [step for step in (*plan.steps, *plan.cleanup) if not step.skipped]
    if not any(READS_STATUS.search(one.text) for step in steps for part in step.parts for one in part.statements):
        return {}
    shells = [[step for step in steps if not step.tags.background], *([step] for step in steps if step.tags.background)]
    found: dict[int, frozenset[int]] = {}
    for shell in shells:
        entered = [pair for step in shell for pair in _entered(step)]
        found |= {id(entered[at][0]): lists for at, lists in read_statuses([one for _, one in entered]).items()}
    return found


def _entered(step: Step) -> Iterator[tuple[Statement, Entered]]:
    for part in step.parts:
        expected = "\n".join(line.text for line in (*part.expected, *step.expected))
        yield from ((one, Entered("" if one.error else one.text, expected)) for one in part.statements)


def _definitions(statement: Statement) -> Iterator[tuple[str, Statement | None]]:
    text = statement.text
    for node in () if statement.error else parse(text).walk():
        if node.kind == "function":
            is_whole = all(part.end <= node.end for part in node.walk())  # a heredoc's text may lie after it
            lines = statement.lines[text.count("\n", 0, node.start) : text.count("\n", 0, node.end) + 1]
            yield node.value, Statement(text[node.start : node.end], lines) if is_whole else None
