"""The page's `python3`, in a terminal of its own, which runs Python blocks and says how each ended."""

import json
import re
import select
import shlex
import shutil
import signal
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from doctorial.pages.model import Line
from doctorial.plan import Statement
from doctorial.processes import KILLED
from doctorial.shell.bash import TICK, UNWIND_SECONDS, Bash, Sink
from doctorial.shell.origins.inbox import find_inbox
from doctorial.shell.pipes import Pipe
from doctorial.shell.verdict import Fault
from doctorial.text import shown

DRIVER = Path(__file__).with_name("python_driver.py")
DRIVER_NAME = "__doctorial_page__.py"  # the name of its copy, which no module of a project has
LEAVE_SECONDS = 5.0
SYNTAX_FIX = 'Mend it. If the block is only an excerpt, give it skip="why".'
MAGIC_FIX = "Lines that start with ! or % work only in a notebook. Put shell commands in a bash block."


def request_for(statement: Statement) -> str:
    """One line for the driver. Lines that come from several files are numbered from 1, under a name of their own."""
    assert statement.python
    first = statement.lines[0]
    is_whole = all((one.path, one.number - at) == (first.path, first.number) for at, one in enumerate(statement.lines))
    path, number = (shown(first.path), first.number) if is_whole else (f"{first.place} with its includes", 1)
    texts = [line.text for line in statement.lines]
    code = statement.python
    return json.dumps({"path": path, "line": number, "code": code.text, "shown": texts, "echoes": code.echoes})


class Python(Bash):
    """A second shell with the first one's state starts it, so `python3` means just what it does on the page."""

    def __init__(self, first: Bash, line: Line, first_commands: str) -> None:
        super().__init__(first.machine, first.folder, first.environment, first.sources, first.saved_state())
        self.started_at = line
        self.requests, self.replies = (Pipe(self.pipe_folder / name) for name in ("requests", "replies"))
        driver = shutil.copyfile(DRIVER, self.pipe_folder / DRIVER_NAME)
        words = shlex.join(map(str, (driver, self.requests.path, self.replies.path, find_inbox(self.pipe_folder))))
        if first_commands:
            self.script.send(f"{{ {first_commands}; }} 2>/dev/null\n")
        self.script.send(f"python3 {words}\n{{ builtin exit $?; }} 2>/dev/null\n")

    def run(self, statement: Statement, sink: Sink, must_stop: Callable[[], bool]) -> Fault | None:
        self.requests.send(f"{request_for(statement)}\n")
        reply, was_stopped = self._reply(sink, must_stop)
        line = statement.lines[reply.get("line", 0)] if reply else statement.lines[0]
        if reply and reply.get("kind") == "exit":
            self.leave(sink, must_stop)
        if was_stopped:
            return Fault("stopped", line, "was stopped")
        if reply:
            return _judge(reply, statement, line)
        if (status := self.terminal.child.poll()) == KILLED:
            self.memory.ask_the_kernel()
        message = f"Python ended in this block, with status {status}"
        return self.out_of_memory(line) or Fault("status" if status else "shell ended", line, message, status=status)

    def pass_on(self, sink: Sink) -> None:
        """What its threads and children have printed since the last block."""
        self._drain(sink)

    def leave(self, sink: Sink, must_stop: Callable[[], bool]) -> None:
        """End Python as a reader does, which flushes its files and runs its `atexit` functions."""
        self.requests.send("\n")
        deadline = time.monotonic() + LEAVE_SECONDS
        self._reply(sink, lambda: time.monotonic() > deadline or must_stop())

    def close(self) -> None:
        super().close()
        self.requests.close()
        self.replies.close()

    def _reply(self, sink: Sink, must_stop: Callable[[], bool]) -> tuple[dict[str, Any] | None, bool]:
        """None if Python ended first. Also whether it had to be interrupted."""
        was_stopped, kill_at = False, float("inf")
        while True:
            alive = self.is_alive
            watched = [source.fileno() for source in (self.terminal, self.replies, self.terminal.child)]
            select.select(watched, [self.requests] if self.requests.unsent else [], [], TICK if alive else 0)
            if self.requests.unsent:
                self.requests.send()
            self.replies.receive()
            reply = self.replies.take(b"\n", 1)
            self._drain(sink, everything=bool(reply) or not alive)
            if reply or not alive:
                return json.loads(reply[0][1:]) if reply else None, was_stopped
            if time.monotonic() > kill_at:
                self.terminal.signal_foreground(signal.SIGKILL)
                self.terminal.child.send_signal(signal.SIGKILL)
            elif not was_stopped and must_stop():
                was_stopped, kill_at = True, time.monotonic() + UNWIND_SECONDS
                self.terminal.signal_foreground(signal.SIGINT)


def _judge(reply: dict[str, Any], statement: Statement, line: Line) -> Fault | None:
    assert statement.python
    kind, status = reply.get("kind"), reply["status"]
    if kind == "syntax":
        fix = MAGIC_FIX if re.match(r"\s*[!%]", line.text) else SYNTAX_FIX
        return Fault("syntax", line, f"Python cannot read this block: {reply['error']}", fix, status)
    if statement.python.raises:
        fix = "Mend the statement, or the output that is shown for it."
        return None if kind == "raised" else Fault("status", line, "this raised no exception", fix, 1)
    if kind == "exit" and not status and not reply["is_last"]:
        fix = "The rest of the block would go untested. Remove the exit, or split the block after it."
        return Fault("shell ended", line, "Python ended early, with status 0", fix, 0)
    if not status:
        return None
    message = f"Python ended with status {status}" if kind == "exit" else f"Python raised {reply['error']}"
    return Fault("status", line, message, status=status, is_early=not reply["is_last"], unbound=reply.get("name", ""))
