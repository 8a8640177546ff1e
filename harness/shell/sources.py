"""Keeps each statement in a file for bash to source, and maps what bash reports back to the page."""

from __future__ import annotations

import errno
import re
import threading
from io import FileIO
from pathlib import Path

from harness.pages.model import Line
from harness.plan import Statement
from harness.shell.instrument import instrument
from harness.syntax import Node, parse

USES_LAST_COMMAND = re.compile(r"\$\{?(\?|_\b)")
RESUME = '{ __doctorial_resume "$__doctorial_last"; } 2>/dev/null && : "$__doctorial_last"; '
# One group, so that an error which abandons the command skips the mark too.
FRAME = '{{ {resume}{text}\n\n{{ __doctorial_reach "$_"; }} 2>/dev/null; }}\n'


class Sources:
    """Shared by all the shells of a run, since a function keeps the file that it was defined in."""

    def __init__(self, folder: Path) -> None:
        folder.mkdir(exist_ok=True)
        self.folder = folder
        self.statements: list[Statement] = []
        self._keys: dict[int, int] = {}
        self._lock = threading.Lock()

    def key(self, statement: Statement) -> int:
        """The name of the statement's file, which is written on the first call."""
        with self._lock:
            if id(statement) not in self._keys:
                key = len(self.statements)
                resume = RESUME if USES_LAST_COMMAND.search(statement.text) else ""
                text = FRAME.format(resume=resume, text=instrument(statement.text, key))
                with FileIO(f"{self.folder}/{key}", "w") as file:
                    if file.write(data := text.encode(errors="surrogateescape")) < len(data):
                        raise OSError(errno.ENOSPC, "No space left on device")
                self.statements.append(statement)
                self._keys[id(statement)] = key
            return self._keys[id(statement)]

    def line_at(self, key: int, offset: int) -> Line:
        return self.statements[key].line_at(offset)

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
        if candidates := named or [command for command in commands if distance(command) == 0]:
            return statement.line_at(min(candidates, key=distance).start)
        return statement.lines[max(0, min(number, len(statement.lines)) - 1)]
