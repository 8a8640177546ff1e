"""Tells a command that waits for someone to type from one that is only quiet."""

from __future__ import annotations

import contextlib
import re
import termios
import time
from pathlib import Path
from typing import TYPE_CHECKING

from doctorial.machine import Machine
from doctorial.processes.activity import cpu_seconds
from doctorial.shell.screen import last_lines
from doctorial.shell.snapshot import OUR_FUNCTION
from doctorial.shell.terminal import Terminal

if TYPE_CHECKING:
    from psutil import Process

# It is looked at this often while it prints nothing, and must be found waiting this many times in a row.
LOOK_SECONDS, LOOKS = 0.5, 4
IDLE_CPU_SECONDS = 0.05
TAIL_CHARACTERS, SCRIPT_BYTES = 1000, 1 << 20
# As in `Name:`, `>>>`, `Region: [us]`, `? Model (arrow keys)`, `(Pdb)` and `--More--(9%)`, but not a progress bar.
PROMPT = re.compile(r"(?:[:?>$#\u203a]|: *[\[(][\w./-]+[\])]|(?:^|\w)\?.*[\])]|^\(\w+\)|-\(\d+%\))[ \t]*\Z")
INVITATION = re.compile(r"(?i)\b(?:(?:press|hit) \W?(?:enter|return|any key)|enter|choose|select)\b")
QUESTION = re.compile(r"(?i)(?:[\[(]y(?:es)?/no?(?:/[^\n)]*)?[\])]|pass(?:word|phrase)[^\n]*:)[ \t:?]*\Z")
ANSWERS_FIX = 'To type a reply, give the step answers="PROMPT => REPLY".'
# These give up by themselves, and the page goes on. Before bash 5.2, `read -t` sleeps in a read like any other.
TIMED_READ = re.compile(r"\bread\b[^;|&\n]*\s-[ers]*t|\bTMOUT=|\bif\s+(?:!\s+)?timeout\s|(?<![\w-])timeout\s.*\|\|")


class InputWait:
    """Watches one statement at a time. Where it cannot tell, the step's timeout ends the wait."""

    def __init__(self) -> None:
        self.is_waiting = False
        self._statement = self._functions = self._tail = ""
        self._looked_at, self._looks = 0.0, 0
        self._ids, self._used = set[int](), 0.0  # at the first of those looks

    def begin(self, statement: str, functions: str) -> None:
        """`functions` are the shell's, which the statement may call."""
        self._statement, self._functions, self._tail = statement, functions, ""
        self.is_waiting = False
        self._start_again()

    @property
    def prompt(self) -> str:
        """What it printed after its last whole line."""
        return "".join(last_lines(self._tail.rpartition("\n")[2], 1))

    @property
    def needs_an_answer(self) -> bool:
        """Whether it asks for a yes or no, or for a password, which is not how a server waits for its end."""
        return bool(QUESTION.search(self.prompt))

    def hear(self, text: str) -> None:
        if not self.is_waiting:  # or it is the reply to our Ctrl-C
            self._tail = (self._tail + text[-TAIL_CHARACTERS:])[-TAIL_CHARACTERS:]
            self._start_again()

    def look(self, terminal: Terminal) -> bool:
        """Call it often. Returns `is_waiting`."""
        if self.is_waiting or time.monotonic() - self._looked_at < LOOK_SECONDS:
            return self.is_waiting
        self._looked_at = time.monotonic()
        if not (readers := self._readers(terminal)) or self._may_give_up(readers, terminal.machine):
            self._looks = 0
            return False
        ids, used = {process.pid for process in readers}, cpu_seconds(readers)
        if not self._looks or ids != self._ids or used - self._used > IDLE_CPU_SECONDS:
            self._looks, self._ids, self._used = 0, ids, used
        self._looks += 1
        self.is_waiting = self._looks >= LOOKS
        return self.is_waiting

    def _start_again(self) -> None:
        self._looked_at, self._looks = time.monotonic(), 0

    def _readers(self, terminal: Terminal) -> list[Process]:
        """The command's processes, if it seems to wait."""
        try:
            _, output, _, local, _, _, keys = terminal.settings()
        except termios.error:
            return []
        is_echoed, is_by_line = local & termios.ECHO, local & termios.ICANON
        if not output & termios.OPOST:  # ssh and `docker run -it` pass keys on, whether or not the far end wants any
            return terminal.foreground() if QUESTION.search(self.prompt) else []
        if not is_echoed and PROMPT.search(self.prompt):  # a password, a pager or a line editor
            return terminal.foreground()
        if not terminal.has_blocked_reader() or (not is_by_line and keys[termios.VMIN] == 0):
            return []
        processes = terminal.foreground()
        # One thread may listen for keys while another works, as in `docker run -i`.
        prompt, last = self.prompt, self._tail.rstrip()
        asks = PROMPT.search(prompt) or INVITATION.search(prompt) or last.endswith("?") or QUESTION.search(last)
        return processes if asks or not any(map(_has_threads, processes)) else []

    def _may_give_up(self, processes: list[Process], machine: Machine) -> bool:
        texts = [
            self._statement,
            OUR_FUNCTION.sub("", self._functions),
            *(_script_of(one, machine) for one in processes),
        ]
        return any(map(TIMED_READ.search, texts))


def _has_threads(process: Process) -> bool:
    import psutil

    try:
        return process.num_threads() > 1
    except psutil.Error:
        return True


def _script_of(process: Process, machine: Machine) -> str:
    """What a bash was given to run."""
    import psutil

    texts = []
    with contextlib.suppress(psutil.Error):
        program, *words = process.cmdline() or [""]
        for word in words if program.endswith("sh") else ():
            texts.append(word)
            with contextlib.suppress(OSError):
                if (path := machine.outside(str(Path(process.cwd(), word)))).is_file():
                    with path.open(errors="replace") as file:
                        texts.append(file.read(SCRIPT_BYTES))
    return "\n".join(texts)
