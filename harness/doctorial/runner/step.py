"""Runs one step: its statements, prompts, expectations, retries and timeout."""

import time
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from doctorial.clusters.protocol import Session
from doctorial.plan import Statement, Step
from doctorial.runner.failures import unanswered, unmet
from doctorial.runner.never_made import EndedWithKeptRun, NeverMade, only_removes
from doctorial.runner.output import LogStream
from doctorial.runner.shells import Inner, Shells
from doctorial.runner.statements import StatementWatch
from doctorial.runner.update import Updates
from doctorial.runner.watchdog import Watchdog
from doctorial.secrets import Secrets
from doctorial.shell.bash import TICK, Bash
from doctorial.shell.expect import Expectation, Prompts
from doctorial.shell.input_wait import InputWait
from doctorial.shell.terminal import Terminal
from doctorial.shell.verdict import Fault
from doctorial.text import clock

# Output that passes through a process of the page's own, such as `tee`, can trail its command.
LATE_OUTPUT_SECONDS = 0.2
TIMED_OUT = 124  # the status of `timeout`


class Surroundings(NamedTuple):
    """What a step needs from the run that it is part of."""

    session: Session
    secrets: Secrets
    statements: StatementWatch
    watchdog: Watchdog
    shells: Shells
    updates: Updates | None
    ended: EndedWithKeptRun | None = None


class StepRun:
    def __init__(
        self, step: Step, bash: Bash, stream: LogStream, around: Surroundings, never_made: NeverMade | None = None
    ) -> None:
        self.step, self.bash, self.stream, self.around = step, bash, stream, around
        self.started = time.monotonic()
        self.started_in = around.shells.top
        self.is_called_off = False  # a background step, once the shell that it was started from has been left
        self.has_deadline = not step.tags.background
        self.is_ready = not step.tags.ready
        self.status: int | None = None
        self.note = ""
        self.excuses = around.session.excuses_for(step)
        self.found_nothing = False  # to clean up, for one of its commands
        self._never_made = never_made
        self._is_given_up = False
        self._input = InputWait()
        self._ready_text = Prompts([(step.tags.ready, "")] if step.tags.ready else [])
        self._prompts = Prompts(step.tags.answers)
        self._expectations: list[Expectation] = []
        self._listening: list[Expectation] = []

    @property
    def seconds(self) -> float:
        return time.monotonic() - self.started

    def run(self) -> Fault | None:
        attempts, fault = 1, self._attempt()
        complete = (fault, self._expectations)
        while (pause := self.step.tags.retry) and fault and fault.cause in ("status", "expectation"):
            complete = (fault, self._expectations)
            if not self.bash.is_alive:
                return fault
            if not self._return_to_first_shell():
                return replace(
                    fault,
                    fix="The step had left its shell, so it was not tried again. Split it after the `exit`.",
                    is_gap=True,
                )
            self.bash.recover()
            if self._pause(pause):
                attempts, fault = attempts + 1, self._attempt()
            else:
                fault = replace(fault, cause="stopped")
        if attempts > 1:
            self.note = f"{attempts} attempts"
        if fault and fault.cause == "stopped" and self._is_late():
            limit = clock(self.step.timeout)
            fault, self._expectations = complete
            if fault and fault.cause != "stopped":
                fault = replace(fault, message=f"timed out after {limit} and {attempts} attempts: {fault.message}")
            elif fault:
                fault = Fault("timeout", fault.line, f"timed out after {limit}")
        if self.around.updates and (fault is None or fault.cause == "expectation"):
            return self._update(self.around.updates)
        return fault

    def hear(self, data: bytes) -> None:
        text = self.stream.write(data)
        self._input.hear(text)
        for expectation in self._listening:
            expectation.feed(text)
        for reply in self._prompts.feed(text):
            self._terminal.type(f"{reply}\n")
        self.is_ready = self.is_ready or bool(self._ready_text.feed(text))

    def must_stop(self) -> bool:
        self.stream.release_if_due()
        return self.around.watchdog.must_stop(self.step, self.seconds) or self._is_late() or self.is_called_off

    @property
    def has_lost_its_machine(self) -> bool:
        return isinstance(self.started_in, Inner) and not self.started_in.login.is_up()

    @property
    def _terminal(self) -> Terminal:
        return (not self.step.tags.background and self.around.shells.pythons.terminal) or self.bash.terminal

    def _log_idle_pythons(self) -> None:
        """What they print between their blocks meets no expectation."""
        if not self.step.tags.background:
            self.around.shells.pythons.pass_on(self._log)

    def _log(self, data: bytes) -> None:
        self.stream.write(data)

    def _return_to_first_shell(self) -> bool:
        if self.step.tags.background:
            return True
        is_open = self.around.shells.return_to(self.started_in)
        self.bash = self.around.shells.current
        return is_open

    def _type(self, statement: Statement) -> Fault | None:
        if self.step.tags.background:
            statement = self.started_in.localised(statement) if isinstance(self.started_in, Inner) else statement
            return self.bash.run(statement, self.hear, self._must_interrupt)
        fault = self.around.shells.run(self.step, statement, self.hear, self._must_interrupt)
        self.bash = self.around.shells.current
        return fault

    def _is_late(self) -> bool:
        return self.has_deadline and self.seconds > self.step.timeout

    def _pause(self, seconds: float) -> bool:
        end = time.monotonic() + seconds
        self._listening = []
        while (left := end - time.monotonic()) > 0 and not self.must_stop():
            self.bash.listen(self.hear, min(left, TICK))
        return not self.must_stop()

    def _attempt(self) -> Fault | None:
        self._prompts = Prompts(self.step.tags.answers)
        whole = Expectation(self.step.expected)
        self._expectations, self.status = [], 0
        statements = self.step.statements
        first_unmet = None
        for part in self.step.parts:
            self._expectations.append(own := Expectation(part.expected))
            self._listening = [own, whole]
            for statement in part.statements:
                if fault := self._run_statement(statement, is_last=statement is statements[-1]):
                    return fault
                if self._is_given_up:
                    return None
                own.end_command()
                whole.end_command()
            first_unmet = first_unmet or self._check(own, part.statements)
            if first_unmet and not self.around.updates:
                return first_unmet
        self._expectations.append(whole)
        return first_unmet or self._check(whole, statements)

    def _run_statement(self, statement: Statement, *, is_last: bool) -> Fault | None:
        if self.must_stop():
            return Fault("stopped", statement.line_at(0), "was stopped")
        self.around.statements.before(self.bash, self.step, statement)
        self.around.session.begin(statement)
        if excuses := self.excuses:
            excuses.begin(statement, self.bash)
        self._log_idle_pythons()
        self.stream.mark()
        self._input.begin(statement.text, self.bash.snapshot.functions)
        bash, fault = self.bash, self._type(statement)
        if fault and fault.cause == "stopped" and self._input.is_waiting:
            fault = unanswered(fault.line, self._input.prompt, has_answers=bool(self.step.tags.answers))
        self.status = fault.status if fault else 0
        refused = self.around.statements.after(bash, self.step, statement)
        self.stream.release()
        if fault and not refused and self._has_found_nothing(statement, fault):
            return None
        wanted = self.step.tags.exit
        if not refused and excuses and excuses.excuses(statement, fault, self.stream.tail, is_last=is_last):
            self.bash.recover()
            if fault and not self.step.tags.background:
                self.around.shells.excuse(statement)
            return None
        if excuses and not fault and not self.is_ready:
            self.is_ready = excuses.excuses_ready(statement, is_last=is_last)
        if refused or not wanted or (fault and fault.cause != "status"):
            return refused or fault
        if not is_last or (fault and fault.is_early):
            return fault and replace(
                fault, fix="exit= is for the step's last command. Mend this one, or split the step."
            )
        self.status = fault.status if fault else 0 if statement.is_for_python else self.bash.status
        if self.status != wanted:
            message = f"the step ended with status {self.status}, but it says exit={wanted}"
            line = fault.line if fault else statement.line_at(0)
            return Fault("status", line, message, "Mend the command, or the exit= option.", self.status)
        if not self.bash.is_alive:
            fix = "A reader's terminal would close here. Remove `set -e` from the page."
            return Fault("shell ended", statement.line_at(0), "the shell ended early", fix, self.status)
        return None

    def _must_interrupt(self) -> bool:
        self._log_idle_pythons()
        # A server in another terminal may well wait for the key that ends it.
        is_serving = self.step.tags.background and self.is_ready and not self._input.needs_an_answer
        may_wait = is_serving or self.step.tags.exit == TIMED_OUT
        is_stuck = not may_wait and self._input.look(self._terminal)
        return is_stuck or self.must_stop() or bool(self.excuses and self.excuses.is_polling())

    def _has_found_nothing(self, statement: Statement, fault: Fault) -> bool:
        said = "\n".join(self.stream.since_mark()) if statement.python else self.bash.recent.decode(errors="replace")
        if self.step.tags.exit:
            return False
        if self._never_made and self._never_made.explains(statement, fault, said, self.bash.snapshot):
            # After a `cd` that failed, an `rm` would run in the wrong folder.
            self.found_nothing, self._is_given_up = True, not only_removes(statement)
        elif self.around.ended and self.around.ended.explains(statement, fault, said):
            self.note = "what it removes had ended with the kept run"
        else:
            return False
        self.bash.recover()
        return True

    def _check(self, expectation: Expectation, statements: Sequence[Statement]) -> Fault | None:
        expectation.end_line()
        if self.found_nothing:
            self._expectations.remove(expectation)
            return None
        if expectation.unmet and self.excuses and self.excuses.excuses_output(expectation.unmet.line, statements):
            self._expectations.remove(expectation)  # so that --update leaves it alone
            return None
        if expectation.unmet and not self.step.tags.retry:
            self.bash.listen(self.hear, LATE_OUTPUT_SECONDS)
            expectation.end_line()
        return unmet(expectation)

    def _update(self, updates: Updates) -> Fault | None:
        faults = [updates.settle(expectation, self.around.secrets) for expectation in self._expectations]
        if not any(faults) and any(expectation.unmet for expectation in self._expectations):
            self.note = "its expected output was updated"
        return next(filter(None, faults), None)
