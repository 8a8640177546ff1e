"""What a shell reports of a failure, as a line of five fields, and how to put that into words."""

import re
from collections.abc import Callable
from typing import NamedTuple

# How programs that catch SIGPIPE end: with a complaint, or with the status that curl or Python has for it.
CLOSED_PIPE_WORDS = re.compile(rb"Broken ?[Pp]ipe|broken pipe|EPIPE")
CLOSED_PIPE_STATUSES = ("23", "120")
FIXES = {
    "program": "Correct its name, or install it earlier. To ask whether it is there, use `command -v`.",
    "file": "Check the path, and that an earlier step makes it. If it may be missing, add `2>/dev/null`.",
    "source": "Mend it. If it may fail, add `2>/dev/null` before the pipe.",
    "variable": "Another shell sees only the variables that are exported.",
    "inner": "Mend it. If it is meant to fail, handle that with ||.",
}
INNER_KINDS = frozenset({*FIXES, "inner unheard"})


class Report(NamedTuple):
    kind: str
    key: str  # of the statement
    place: str  # within it
    detail: str  # most often a status
    extra: str = ""

    def is_closed_pipe(self, output: Callable[[], bytes]) -> bool:
        """Whether the command failed only because nothing read its output any more."""
        is_unheard = self.kind.endswith("unheard")
        return is_unheard and (self.detail in CLOSED_PIPE_STATUSES or bool(CLOSED_PIPE_WORDS.search(output())))

    @property
    def is_status(self) -> bool:
        """Whether a command in another shell ended non-zero."""
        return self.kind.startswith("inner")

    @property
    def command(self) -> tuple[int, str]:
        """Its line in the script of another shell, where that is known, and the words to look for."""
        number, _, name = self.extra.partition(" ")
        return (int(number), name) if self.is_status else (1, self.extra)

    def explain(self, where: str = "") -> tuple[str, str]:
        """The message and the fix for one of `INNER_KINDS`. `where` follows the name."""
        name = self.command[1]
        if self.kind == "variable":
            return f"{name}{where} is read but is not set in the shell that this command starts", FIXES[self.kind]
        if self.kind in ("program", "file"):
            return f"the {self.kind} {name}{where} is missing, so the condition tests nothing", FIXES[self.kind]
        if self.kind == "source":
            return f"the command after ! ended with status {self.detail}, so grep tests nothing", FIXES[self.kind]
        subject = f"`{name}`" if name else "a command"
        return f"{subject}{where} ended with status {self.detail} inside this command", FIXES["inner"]
