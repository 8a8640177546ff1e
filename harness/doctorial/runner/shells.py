"""The shells that a reader has open in one terminal: the page's own, and those that it has opened elsewhere."""

import contextlib
import tempfile
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from doctorial.errors import Refusal
from doctorial.pages.model import Line
from doctorial.plan import Statement, Step
from doctorial.runner.login_statements import Move, move_of, moves_in
from doctorial.runner.pythons import Pythons
from doctorial.shell.bash import Bash, Sink
from doctorial.shell.logins import TICKET, Login, Logins
from doctorial.shell.sources import StatementFiles
from doctorial.shell.verdict import Fault

LEAVE_SECONDS = 5.0
ADD_EXIT = "add a hidden step, only=emulated, with an `exit` for each open shell"
ANOTHER_TERMINAL = f"If the reader opens another terminal, {ADD_EXIT}."
LET_IT_RUN = f"Let the login run. If the reader types this outside its shell, {ADD_EXIT}."
FROM_OUTSIDE = "A kept run has no shell open on another machine. Go on from the step that logs in."


@dataclass(eq=False)
class Inner:
    login: Login
    bash: Bash
    backgrounds: list[Callable[[], None]] = field(default_factory=list)  # each ends a step that was started from it

    def localised(self, statement: Statement) -> Statement:
        return _rewritten(self.bash, statement, self.login.localise(statement.text))


@dataclass(eq=False)
class Lost:
    """A shell in which a reader would be, and that this run does not have."""

    why: str
    fix: str


class Shells:
    def __init__(self, own: Bash, logins: Logins | None, carried: Mapping[str, str], pythons: Pythons) -> None:
        """`carried` has the variables that hold the values of placeholders."""
        self.own, self._logins, self._carried = own, logins, carried
        self.pythons = pythons
        self.stack: list[Inner | Lost] = []
        self._set_aside: list[Inner] = []  # in a terminal that the reader has turned away from
        self._was_taken_out = self.has_logged_in = False
        # A shell that has been left is closed last, since that ends what it started with nohup.
        self._held = contextlib.ExitStack()

    @property
    def top(self) -> Inner | Lost | None:
        return self.stack[-1] if self.stack else None

    @property
    def current(self) -> Bash:
        return self.top.bash if isinstance(self.top, Inner) else self.own

    @property
    def open(self) -> list[Bash]:
        inner = (one.bash for one in (*self.stack, *self._set_aside) if isinstance(one, Inner) and one.login.is_up())
        return [self.own, *inner]

    @property
    def has_killed(self) -> bool:
        return any(bash.has_killed for bash in self.open)

    def recover(self) -> None:
        """Only the page's own shell is started anew."""
        if self.current is self.own or self.current.is_alive:
            self.current.recover()

    def run(self, step: Step, statement: Statement, sink: Sink, must_stop: Callable[[], bool]) -> Fault | None:
        if statement.is_for_python:
            return self._obstacle(statement.line_at(0)) or self.pythons.run(self.current, statement, sink, must_stop)
        if not self._logins:
            return self.own.run(statement, sink, must_stop)
        move, top, line = move_of(statement), self.top, statement.line_at(0)
        if isinstance(top, Lost) and move.leaves:
            self.stack.pop()
            return None
        if fault := self._obstacle(line) or self._misplaced(move, line):
            return fault
        statement = top.localised(statement) if isinstance(top, Inner) else statement
        if (move.may_log_in or move.logs_in) and not step.tags.answers:
            return self._log_in(self._logins, move, statement, sink, must_stop)
        if isinstance(top, Inner) and move.may_leave:
            return self._run_exit(top, move, step, statement, sink, must_stop)
        return self._run_here(statement, sink, must_stop)

    def _obstacle(self, line: Line) -> Fault | None:
        """Why nothing can be typed where a reader would be."""
        if isinstance(top := self.top, Lost):
            return _gap(line, f"this cannot be run in the right shell: {top.why}", top.fix)
        if top and not (top.login.is_up() and top.bash.is_alive):
            return self._ended(top, line)
        return None

    def obstacle_to_background(self, step: Step) -> Fault | None:
        for line, move in moves_in(step) if self._logins and not step.tags.answers else ():
            if move.logs_in:
                fix = "Log in with an ordinary step. A background step after it runs on that machine."
                return _gap(line, "a background step cannot go on in a shell that it opens", fix)
        return self._obstacle(step.block.opening)

    def pass_over(self, step: Step, *, is_skipped: bool) -> None:
        """Follow a step that does not run, so that the next ones do not run on the wrong machine."""
        for line, move in moves_in(step) if self._logins else ():
            if move.logs_in and not step.tags.answers and not step.tags.background:
                why = f"the login at {line.place} {'was skipped' if is_skipped else 'is before --from'}"
                self.stack.append(Lost(why, LET_IT_RUN if is_skipped else FROM_OUTSIDE))
            elif move.leaves and isinstance(self.top, Inner):
                self.stack.append(Lost(f"the `exit` at {line.place} was skipped", "Let that step run."))
            elif move.leaves and self.top:
                self.stack.pop()

    def excuse(self, statement: Statement) -> None:
        """Say that the page goes on although this has failed."""
        if move_of(statement).logs_in:
            self.stack.append(Lost(f"the login at {statement.line_at(0).place} needs what was not run", LET_IT_RUN))

    def return_to(self, shell: Inner | Lost | None) -> bool:
        """Leave those that were opened from it. False if it has been left itself."""
        if shell and shell not in self.stack:
            return False
        while self.top is not shell:
            if isinstance(top := self.stack.pop(), Inner):
                self._leave(top)
        return True

    def leave_all(self) -> None:
        self._was_taken_out |= bool(self.stack)
        self.return_to(None)
        while self._set_aside:
            self._leave(self._set_aside.pop(0))

    def close(self) -> None:
        with self._held:
            self.pythons.close()
            self.leave_all()

    def _misplaced(self, move: Move, line: Line) -> Fault | None:
        top = self.top
        if isinstance(top, Inner) and move.logs_in and not (move.logs_in == "docker" and top.login.has_docker):
            return _gap(
                line, f"this login would be typed {top.login.place}, whose shell is still open", ANOTHER_TERMINAL
            )
        if move.leaves and not top and self._was_taken_out:
            fix = "Move what is typed in that shell, and the `exit`, to a step that is not cleanup."
            return _gap(line, "each cleanup step starts in the page's own shell, so this has none to leave", fix)
        return None

    def _run_here(self, statement: Statement, sink: Sink, must_stop: Callable[[], bool]) -> Fault | None:
        if not isinstance(top := self.top, Inner):
            return self.own.run(statement, sink, must_stop)
        fault = self._run_in(top, statement, sink, must_stop)
        if not top.bash.is_alive:
            ended = self._ended(top, fault.line if fault else statement.line_at(0))
            return fault if fault and fault.cause == "stopped" else ended
        return fault

    def _run_in(self, inner: Inner, statement: Statement, sink: Sink, must_stop: Callable[[], bool]) -> Fault | None:
        try:
            fault = inner.bash.run(statement, sink, must_stop)
        except (OSError, ValueError):  # a machine that ends closes the descriptors that are being watched
            if inner.login.is_up():
                raise
            return Fault("shell ended", statement.line_at(0), f"the shell {inner.login.place} has ended")
        if not fault or fault.cause not in ("status", "unset"):
            return fault
        if fault.cause == "status" and (gap := inner.login.gap(inner.bash.recent)):
            return replace(fault, message=f"{fault.message}: {gap[0]}", fix=gap[1], is_gap=True)
        return replace(fault, message=f"{fault.message} {inner.login.place}")

    def _log_in(
        self, logins: Logins, move: Move, statement: Statement, sink: Sink, must_stop: Callable[[], bool]
    ) -> Fault | None:
        line, snapshot = statement.line_at(0), self.current.snapshot
        if move.may_log_in and not any(map(snapshot.has_function, move.may_log_in)):
            statement = _rewritten(self.current, statement, f"{TICKET}={logins.issue()} {statement.text}")
        fault = self._run_here(statement, sink, must_stop)
        if (login := logins.collect()) and not fault:
            return self._enter(login, line)
        if login:
            login.end(0)
        if fault or not move.logs_in:
            return fault
        fix = (
            f"Make it a statement of its own, which reaches the emulator's {move.logs_in}. Or give the step only=real."
        )
        return _gap(line, "this opened no shell, so what follows would run on the wrong machine", fix)

    def _enter(self, login: Login, line: Line) -> Fault | None:
        folder = self._held.enter_context(tempfile.TemporaryDirectory(dir=login.shared, ignore_cleanup_errors=True))
        sources = StatementFiles(Path(folder, "statements"))
        sources.read, sources.secret_names = self.own.sources.read, self.own.sources.secret_names
        try:
            bash = Bash(
                login.machine, Path(login.folder), {**login.environment, **self._carried}, sources, login.startup
            )
        except (Refusal, OSError, ValueError) as error:
            login.end(1)
            return _gap(line, f"no shell could be opened {login.place}: {error}", "Check its start-up files.")
        self._held.callback(bash.close)
        self.stack.append(Inner(login, bash))
        self.has_logged_in = True
        return None

    def _run_exit(
        self, inner: Inner, move: Move, step: Step, statement: Statement, sink: Sink, must_stop: Callable[[], bool]
    ) -> Fault | None:
        if move.leaves and step.block.hidden and inner.backgrounds:
            # No reader types it: theirs stays open around the server, while they turn to another terminal.
            self._set_aside.append(inner)
            self.stack.pop()
            if isinstance(self.top, Inner):
                self.top.backgrounds += inner.backgrounds
            return None
        if fault := inner.bash.failed_job(sink):
            return fault
        last_status = inner.bash.status
        fault = self._run_in(inner, statement, sink, must_stop)
        if inner.bash.is_alive:
            return fault
        status = inner.bash.terminal.child.poll() or 0
        if not (fault and fault.cause == "shell ended" and inner.login.is_up()) or (status and not move.leaves):
            return self._ended(inner, statement.line_at(0))
        self.stack.pop()
        self._leave(inner, left_with := status if move.gives_status or not move.leaves else last_status)
        self.current.script.send(f"__doctorial_status={left_with}\n")
        if status and move.gives_status:
            message = f"the shell {inner.login.place}, and so the command that opened it, ended with status {status}"
            return Fault("status", statement.line_at(0), message, status=status)
        return None

    def _ended(self, inner: Inner, line: Line) -> Fault:
        place, is_up = inner.login.place, inner.login.is_up()
        self.stack[-1] = Lost(f"the one {place} has ended", "")
        self._leave(inner, 1)
        if not is_up:
            return Fault(
                "shell ended", line, f"the shell {place} ended with its machine", "Keep that running for longer."
            )
        fix = "A reader would be logged out here. Remove the `set -e`, `exit` or `exec`, or put it in a subshell."
        status = inner.bash.terminal.child.poll()
        return Fault("shell ended", line, f"the shell {place} ended early, with status {status}", fix, status)

    def _leave(self, inner: Inner, status: int = 0) -> None:
        for end_background in inner.backgrounds:
            end_background()
        deadline = time.monotonic() + LEAVE_SECONDS
        with contextlib.suppress(OSError, ValueError):  # its machine may have ended
            inner.bash.leave(lambda _: None, lambda: time.monotonic() > deadline)
        inner.login.end(status)


def _rewritten(bash: Bash, statement: Statement, text: str) -> Statement:
    if text == statement.text:
        return statement
    new, read = replace(statement, text=text), bash.sources.read
    if id(statement) in read:
        read[id(new)] = read[id(statement)]
    return new


def _gap(line: Line, message: str, fix: str) -> Fault:
    return Fault("cluster", line, message, fix, 1, is_gap=True)
