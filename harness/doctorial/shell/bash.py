"""One interactive bash on a terminal, which runs statements and says how each ended."""

import contextlib
import os
import re
import select
import shlex
import signal
import tempfile
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import NamedTuple

from doctorial.errors import Refusal, nearest
from doctorial.machine import Machine
from doctorial.pages.model import Line
from doctorial.plan import Statement
from doctorial.processes import KILLED
from doctorial.processes.memory import MemoryWatch
from doctorial.shell.guards import may_end_false
from doctorial.shell.instrument import KILLERS, LAST_TRY, NEGATION
from doctorial.shell.origins.inbox import find_inbox
from doctorial.shell.origins.telling import telling_helpers
from doctorial.shell.pipes import Pipe
from doctorial.shell.reports import INNER_KINDS, Report
from doctorial.shell.rewriter import REWRITER
from doctorial.shell.snapshot import Snapshot, trap_commands
from doctorial.shell.sources import StatementFiles
from doctorial.shell.terminal import Terminal, find_bash
from doctorial.shell.verdict import Fault
from doctorial.syntax import parse
from doctorial.syntax.history import expands_history_after, history_event

DRIVER = Path(__file__).with_name("driver.bash")
TICK = 0.05
CLOSED_PIPE = 128 + signal.SIGPIPE
RECENT_BYTES = 1 << 14
START_SECONDS = 60.0
PIPE_BYTES = 1 << 14  # what a pipe is sure to hold
# How long a statement gets to end by itself once it has failed, and then once it has been interrupted.
UNWIND_SECONDS = 1.0
# A job that fails as it starts must not slip through because the page ended first.
JOB_START_SECONDS = 0.3
OUR_FAILURES = {
    NEGATION: (
        "the command after ! succeeded",
        "A `!` that stands alone says that the command fails. If either may happen, add `|| true`.",
    ),
    LAST_TRY: (
        "the command still failed on the loop's last try",
        "Mend it, or allow more tries. If it may never succeed, add `|| true` after `done`.",
    ),
}
Sink = Callable[[bytes], None]


class TrapCall(NamedTuple):
    line: Line
    printed: str  # by `trap -p EXIT`, just after it
    names_exit: bool  # if not, it has a signal in a variable


class Bash:
    def __init__(
        self, machine: Machine, folder: Path, environment: Mapping[str, str], sources: StatementFiles, state: str = ""
    ) -> None:
        """`state` is commands that bring the new shell to an earlier one's state."""
        self.machine, self.folder, self.environment, self.sources = machine, folder, environment, sources
        self.pipe_folder = Path(tempfile.mkdtemp(dir=sources.folder.parent, prefix="pipes-"))
        # The script is named "bash" because bash starts its messages with that name.
        self.script, self.events, self.state = (Pipe(self.pipe_folder / name) for name in ("bash", "events", "state"))
        self.terminals: list[Terminal] = []
        self.snapshot = self.first_snapshot = Snapshot()
        self.has_functions = bool(state)
        self._reports_all = True
        self.expands_history = True
        self.last_job_at = 0.0
        self.has_killed = False  # whether the page may itself have sent a job SIGKILL
        self.recent = b""  # the end of the running statement's output
        self.status = 0
        self.exit_trap = ""  # its commands
        self.exit_trap_line: Line | None = None  # of the `trap` that set it, if that ran in the last statement
        self._last_trap: TrapCall | None = None
        self.was_cut_short = False
        self.memory = MemoryWatch()
        try:
            self._start(state)
        except BaseException:
            self.close()
            raise

    @property
    def terminal(self) -> Terminal:
        return self.terminals[-1]

    @property
    def is_alive(self) -> bool:
        return self.terminal.child.poll() is None

    def saved_state(self) -> str:
        return self.snapshot.changes_since(self.first_snapshot)

    def run(self, statement: Statement, sink: Sink, must_stop: Callable[[], bool]) -> Fault | None:
        """Run a statement, passing its output to `sink` and asking `must_stop` many times a second."""
        if fault := self._typing_fault(statement):
            return fault
        self.recent, self.exit_trap_line, self._last_trap = b"", None, None
        path = shlex.quote(f"{self.sources.folder}/{self.sources.key(statement)}")
        self.script.send(f"{{ __doctorial_arm; }} 2>/dev/null; builtin source {path}\n")
        tree = parse(statement.text)
        nodes = list(tree.walk())
        self.has_functions |= any(n.kind == "function" or n.program in ("source", ".", "eval", "alias") for n in nodes)
        self.has_killed |= any(node.kind == "literal" and node.value in KILLERS for node in nodes)
        self.script.send(self._report_command(self.snapshot.at_stake(nodes)))
        self.sources.draft_after(statement)
        ending, fault = self._await(sink, must_stop)
        if any(node.kind == "operator" and node.value == "&" for node in nodes):
            self.last_job_at = time.monotonic()

        first_line = statement.line_at(0)
        self.was_cut_short = bool(fault) or ending != "finished"
        if fault or ending == "stopped":
            return fault or Fault("stopped", first_line, "was stopped")
        if ending == "shell ended":
            fix = "A reader's terminal would close here. Remove the exit or exec, or put it in a subshell."
            message = f"the shell ended early, with status {self.terminal.child.poll()}"
            return Fault("shell ended", first_line, message, fix, self.terminal.child.poll())
        if ending == "abandoned":
            return Fault("syntax", first_line, "bash gave up on this command", "Its message is in the output.", 1)
        if self.status in (0, CLOSED_PIPE) or id(statement) in self.sources.read:
            return None
        if not may_end_false(tree):  # a sourced function took the trap away
            return Fault("status", first_line, f"the command ended with status {self.status}", status=self.status)
        return None

    def failed_job(self, sink: Sink) -> Fault | None:
        """Judge the jobs that were started with `&` and have ended."""
        if not self.last_job_at or not self.is_alive:
            return None
        time.sleep(max(0.0, self.last_job_at + JOB_START_SECONDS - time.monotonic()))
        self.script.send(f"{{ __doctorial_judge_ended; }} 2>/dev/null\n{self._report_command()}")
        deadline = time.monotonic() + START_SECONDS
        fault = self._await(sink, lambda: time.monotonic() > deadline)[1]
        return fault and (self.out_of_memory(fault.line) or fault)

    def out_of_memory(self, line: Line) -> Fault | None:
        """Whether one of its processes was ended for want of memory since this was last asked, handled or not."""
        if not (shortage := self.memory.shortage):
            return None
        self.memory.shortage = None
        return Fault("cluster", line, str(shortage), status=KILLED, is_gap=True)

    def listen(self, sink: Sink, seconds: float) -> None:
        """Pass on what is printed while no statement runs."""
        deadline = time.monotonic() + seconds
        while (left := deadline - time.monotonic()) > 0:
            select.select([self.terminal], [], [], left)
            self._drain(sink)

    def recover(self) -> None:
        """Be ready for a statement after a failure, in a new bash with the old one's state if that has ended."""
        stale = [self.events] if self.was_cut_short else []  # it may hold late reports of the failure just handled
        self.was_cut_short = False
        for pipe in stale if self.is_alive else (self.events, self.script, self.state):
            pipe.receive()
            pipe.unread = pipe.unsent = b""
        if not self.is_alive:
            self._start(self.saved_state())

    def leave(self, sink: Sink, must_stop: Callable[[], bool]) -> None:
        """End the shell as a reader does, which runs the page's EXIT trap."""
        if self.is_alive:
            self.script.send("{ builtin exit 0; } 2>/dev/null\n" * 2)  # the first only warns if jobs are stopped
            self._await(sink, must_stop)

    def drop_exit_trap(self) -> None:
        """Closing the terminal would run it."""
        if self.exit_trap and self.is_alive:
            self.script.send("{ builtin trap - EXIT; } 2>/dev/null\n" + self._report_command([]))
            deadline = time.monotonic() + START_SECONDS
            self._await(lambda _: None, lambda: time.monotonic() > deadline)

    def close(self) -> None:
        for terminal in self.terminals:
            terminal.child.send_signal(signal.SIGHUP)  # an interactive bash ignores SIGTERM
            terminal.close()
        for pipe in (self.script, self.events, self.state):
            pipe.close()

    def _start(self, state: str) -> None:
        command = [find_bash(self.environment), "--norc", "--noprofile", "--noediting", "-i", str(self.script.path)]
        # Daemons outlive a shell that dies, so that cleanup can still stop them as a reader would.
        self.terminals.append(Terminal(self.machine, command, self.folder, _as_utf8(self.environment), linger=True))
        self.memory.add(self.terminal.child)
        os.set_blocking(self.terminal.fileno(), False)
        self.script.send(
            "((BASH_VERSINFO[0] >= 5)) || { echo this is bash $BASH_VERSION; exit 1; }\n"
            f"unset HISTFILE; set +H; __doctorial_pipes={shlex.quote(str(self.pipe_folder))}\n"
            f"{telling_helpers(find_inbox(self.pipe_folder))}\n"
            f"__doctorial_rewriter=({shlex.join(REWRITER)})\n"
            f"__doctorial_sources={shlex.quote(str(self.sources.folder))}; source {shlex.quote(str(DRIVER))}\n"
        )
        self._settle()
        self.first_snapshot = self.snapshot
        if state:
            self.script.send(f"shopt -s extglob\n{state}\n{self._redefinitions(state)}")
            self._settle()

    def _redefinitions(self, state: str) -> str:
        """A function that comes as text would pass for a sourced script's, and its failures would go unseen."""
        commands = []
        for name, definition in self.sources.definitions().items():
            if re.search(rf"^{re.escape(name)} \(\) $", state, re.MULTILINE):
                with contextlib.suppress(OSError):  # cleanup must run on a full disk too
                    path = shlex.quote(f"{self.sources.folder}/{self.sources.key(definition)}")
                    commands.append(f"builtin source {path}\n")
        return "".join(commands)

    def _settle(self) -> None:
        said: list[bytes] = []
        deadline = time.monotonic() + START_SECONDS
        self.script.send(self._report_command())
        if self._await(said.append, lambda: time.monotonic() > deadline)[0] in ("shell ended", "stopped"):
            words = b"".join(said).decode(errors="replace").strip()
            fix = "Put bash 5 or newer first on PATH. On macOS: brew install bash"
            raise Refusal(f"bash did not start: {words}", fix=fix)

    def _report_command(self, names: list[str] | None = None) -> str:
        """Asks for these variables, or else for all."""
        self._reports_all = names is None or self.has_functions
        words = [f"{self._reports_all:d}", f"{self.has_functions:d}", *(names or ())]
        return f"{{ __doctorial_done {shlex.join(words)}; }} 2>/dev/null\n"

    def _note_state(self, variables: str, functions: str, folder: str) -> None:
        if variables and self._reports_all:
            self.snapshot = Snapshot.read(variables, functions, folder)
        elif variables:
            self.snapshot = self.snapshot.with_variables(variables)

    def _typing_fault(self, statement: Statement) -> Fault | None:
        """What goes wrong as a reader types the statement, before any of it runs."""
        if error := statement.error:
            fix = "Check the quotes and brackets, and that nothing follows a backslash that continues a line."
            return Fault("syntax", statement.line_at(error.offset), f"syntax error: {error.message}", fix, 2)
        text = statement.text
        if self.expands_history and "!" in text and (event := history_event(parse(text), text)):
            message = f'a terminal takes {event[0]} for history expansion, and says "event not found"'
            return Fault("syntax", statement.line_at(event.start()), message, "Put the ! in single quotes.", 1)
        self.expands_history = expands_history_after(statement.text, self.expands_history)
        return None

    def _await(self, sink: Sink, must_stop: Callable[[], bool]) -> tuple[str, Fault | None]:
        """Wait for the statement to end: "finished", "abandoned", "stopped" or "shell ended"."""
        fault, stopped = None, False
        interrupt_at = kill_at = float("inf")
        while True:
            alive = self.is_alive
            watched = [source.fileno() for source in (self.terminal, self.events, self.terminal.child)]
            if self.snapshot.size > PIPE_BYTES:
                watched.append(self.state.fileno())
            select.select(watched, [self.script] if self.script.unsent else [], [], TICK if alive else 0)
            if self.script.unsent:
                self.script.send()
            self.events.receive()  # first, so that a wake-up is never taken before its state has come
            self.state.receive()
            report = self.state.take(b"\0", 6)
            self._drain(sink, everything=bool(report) or not alive)
            if report or not alive:
                self.events.receive()
            reported = self._reported_fault()
            if reported and not fault and not stopped:
                fault, interrupt_at = reported, time.monotonic() + UNWIND_SECONDS
            if report:
                self._note_state(*report[:3])
                self.status = int(report[4])
                self._note_exit_trap(report[5])
                return "stopped" if stopped else "finished" if report[3] == "1" else "abandoned", fault
            if not alive:
                return "stopped" if stopped else "shell ended", fault
            if time.monotonic() > kill_at:
                self.terminal.signal_foreground(signal.SIGKILL)
                self.terminal.child.send_signal(signal.SIGKILL)
                self.terminal.child.wait(START_SECONDS)  # it may have reported first, and must not be sent cleanup
            elif not stopped and (must_stop() or time.monotonic() > interrupt_at):
                stopped, kill_at = True, time.monotonic() + UNWIND_SECONDS
                self.terminal.signal_foreground(signal.SIGINT)

    def _note_exit_trap(self, printed: str) -> None:
        before, self.exit_trap, call = self.exit_trap, trap_commands(printed), self._last_trap
        is_standing = call and re.sub(r"[\t\n]", " ", printed.strip()) in call.printed
        if call and is_standing and (call.names_exit or self.exit_trap != before):
            self.exit_trap_line = call.line

    def _drain(self, sink: Sink, *, everything: bool = False) -> None:
        # Bounded, since a job in the background may never stop printing. A terminal buffers less than this.
        data = bytearray()
        with contextlib.suppress(OSError):
            while len(data) < (1 << 18 if everything else 1 << 16) and (
                chunk := os.read(self.terminal.fileno(), 1 << 16)
            ):
                data += chunk
        if data:
            self.recent = (self.recent + data[-RECENT_BYTES:])[-RECENT_BYTES:]
            sink(bytes(data))

    def _reported_fault(self) -> Fault | None:
        faults = []
        while record := self.events.take(b"\n", 1):
            faults += [self._fault(Report(*record[0].split("\t")[:5]))] if record[0] else []
        return next(filter(None, faults), None)

    def _fault(self, report: Report) -> Fault | None:
        kind, key, place, detail, extra = report
        if report.is_closed_pipe(lambda: self.recent):
            return None
        if detail == str(KILLED):
            self.memory.ask_the_kernel()
        if kind == "job" and int(detail) == KILLED and self.has_killed:
            return None
        reason, equals, offset = extra.partition("=")
        if kind in ("failed", "unheard") and (words := OUR_FAILURES.get(reason + equals)):
            return Fault("status", self.sources.line_at(int(key), int(offset)), *words, 1)
        if kind in ("failed", "unheard"):
            line = self.sources.failed_line(int(key), int(place), first_word=extra)
            return Fault("status", line, f"the command ended with status {detail}", status=int(detail))
        line = self.sources.line_at(int(key), int(place))
        if kind in INNER_KINDS:
            source = self.sources.inner_line(int(key), int(place), report)
            where = f", on line {source.number}," if source and source != line else ""
            return Fault("status", line, *report.explain(where), int(detail))
        if kind == "trap":
            self._last_trap = TrapCall(line, detail, names_exit=extra == "1")
            return None
        if kind == "job":
            return Fault("status", line, f"this background job ended with status {detail}", status=int(detail))
        if detail in self.snapshot.declarations:
            return Fault(
                "unset", line, f"{detail} is empty or lacks this element", "Give it a value before this line.", 1
            )
        near = nearest(detail, self.snapshot.declarations.keys() - self.first_snapshot.declarations.keys(), 0.75)
        fix = f"Did you mean {near}?" if near else f"Set it before this line: export {detail}=<{detail.upper()}>"
        return Fault("unset", line, f"{detail} is read but was never set", fix, 1)


def _as_utf8(environment: Mapping[str, str]) -> dict[str, str]:
    """Values reach bash in UTF-8, as the page's text does, whichever encoding the locale gives Python."""
    return {name: os.fsdecode(text.encode(errors="surrogateescape")) for name, text in environment.items()}
