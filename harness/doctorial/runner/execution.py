"""Takes one plan through its steps, its workloads and its cleanup, on a cluster that is already open."""

from __future__ import annotations

import contextlib
import re
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from doctorial.clusters.guarded import Guarded
from doctorial.clusters.protocol import Session
from doctorial.plan import Plan, Statement, Step
from doctorial.results import events
from doctorial.runner.background import Background
from doctorial.runner.exit_trap import ExitTrap
from doctorial.runner.interrupts import Interrupts
from doctorial.runner.output import LogStream
from doctorial.runner.rehearsal_gaps import Doubts
from doctorial.runner.scoreboard import Scoreboard
from doctorial.runner.step import StepRun
from doctorial.runner.update import Updates
from doctorial.runner.workloads import Submission, WorkloadWatch
from doctorial.secrets import DISTINCTIVE_LENGTH, Secrets
from doctorial.shell.bash import TICK, Bash
from doctorial.shell.verdict import Fault

BEAT_SECONDS = 0.2
# Once the page is sure to fail, steps go on for this long. A quick one ends; one that waits for the dead is cut.
DOOMED_SECONDS = 2.0
SECRET_VARIABLE = r"(?i:TOKEN|SECRET|PASSWORD|_KEY=)"


class Execution:
    def __init__(
        self,
        plan: Plan,
        session: Session,
        bash: Bash,
        *,
        secrets: Secrets,
        emit: events.Reporter,
        interrupts: Interrupts,
        disk_trouble: Callable[[], str],
        updates: Updates | None,
        earlier: Mapping[str, Submission | None],
        trap_step: Step | None,
    ) -> None:
        self.plan, self.session, self.bash, self.secrets, self.emit = plan, session, bash, secrets, emit
        self.interrupts, self.disk_trouble, self.updates = interrupts, disk_trouble, updates
        self.board = Scoreboard(plan, secrets, emit)
        self.workloads = WorkloadWatch(session, secrets, emit, earlier)
        self.doubts = Doubts(session)
        self.exit_trap = ExitTrap(bash, trap_step)
        self.guard = session if isinstance(session, Guarded) else None
        self._refusals = 0
        self.backgrounds: list[Background] = []
        self.closing = False
        self._unmodelled = len(session.unmodelled())
        self._doomed_at: float | None = None
        self._last_beat = time.monotonic()
        self._ctrl_c_allowance = 0
        self._last: StepRun | None = None
        declared = (f"\\b{name}=" for name, is_secret in plan.declared_secret.items() if is_secret)
        self._secret_names = re.compile("|".join([SECRET_VARIABLE, *declared]))
        self._searched: object = None  # the last snapshot that was searched for secrets

    def run_steps(self, steps: Sequence[Step]) -> None:
        self.bash.sources.foresee(statement for step in steps if not step.skipped for statement in step.statements)
        for step in steps:
            if self.must_stop(step, 0) or not self.run_step(step):
                break
        else:
            self.judge_jobs()
            self.wait_for_workloads()
        self.judge_backgrounds()
        self.judge_workloads()

    def run_cleanup(self, steps: Sequence[Step]) -> None:
        for step in steps:
            self._ctrl_c_allowance = self.interrupts.ctrl_c_count
            self.run_step(step)
        if not self.board.has_failed:
            self.wait_for_workloads()
            self.judge_workloads()
        # On any other page the trap runs whole and unchecked, as the shell ends.
        if not (self.board.has_failed or self.interrupts.count or self.doubts.is_rehearsed):
            self.judge_exit_trap()

    def close(self, *, leave: bool) -> None:
        """End the shells. To `leave` is to run the page's EXIT trap first."""
        self.closing = True
        for background in self.backgrounds:
            background.close()
        if leave and (last := self._last):
            deadline = time.monotonic() + last.step.timeout
            allowance = self.interrupts.ctrl_c_count
            self.bash.leave(last.hear, lambda: time.monotonic() > deadline or self.interrupts.ctrl_c_count > allowance)
            last.stream.close()
        elif not leave:
            self.bash.drop_exit_trap()

    def run_step(self, step: Step) -> bool:
        if step.skipped:
            self.board.skip(step, step.skipped)
            return True
        stream = LogStream(self.board.start(step), self.secrets, self.emit)
        run = StepRun(step, self.bash, stream, self)
        try:
            self.bash.recover()
            fault = self.start_background(run) if step.tags.background else run.run()
        except OSError as error:
            fault = Fault("cluster", step.block.opening, f"the step could not be run: {error}", "Check the disk.")
        if not step.tags.background:
            self._last = run
            stream.close()
            fault = fault or self.missing_workload(step)
        if fault and fault.cause == "stopped":
            fault = self.why_stopped(fault)
            if not fault:
                self.board.stop(step, run.seconds)
                return False
        self.board.finish(run, fault)
        return not fault

    def start_background(self, run: StepRun) -> Fault | None:
        run.bash = Bash(self.bash.folder, self.bash.environment, self.bash.sources, self.bash.saved_state())
        self.backgrounds.append(background := Background(run, lambda: self.bash.has_killed))
        return background.wait_until_ready(lambda: self.is_over(run.step.id, run.seconds))

    def missing_workload(self, step: Step) -> Fault | None:
        if step.tags.workload_fails and not any(found.step is step for _, found in self.workloads.current()):
            fix = "Put the option on the step that submits. On the local cluster, add only=emulated."
            return Fault("cluster", step.block.opening, "the step says workload=fails but submitted no workload", fix)
        return None

    def why_stopped(self, fault: Fault) -> Fault | None:
        """None when the cause is another step's, and is reported there."""
        if self.interrupts.count:
            return replace(fault, message="interrupted")
        if trouble := self.disk_trouble():
            return replace(fault, message=f"stopped, because {trouble}", fix="Free some space, and run it again.")
        return None

    def before_statement(self, bash: Bash, step: Step, statement: Statement) -> None:
        self.workloads.note_statement(step, statement)
        if self.guard:
            bash.script.send(f"{{ {self.guard.before_statement}; }} 2>/dev/null\n")

    def after_statement(self, bash: Bash, step: Step, statement: Statement) -> Fault | None:
        if (snapshot := bash.snapshot) is not self._searched:
            self._searched = snapshot
            self.secrets.add(text for name, text in snapshot.values(self._secret_names) if self.is_secret(name, text))
        if bash is self.bash:
            self.exit_trap.note(step, statement)
        self.workloads.current()
        return self.unmodelled_call(statement) or self.refused_call(statement)

    def is_secret(self, name: str, text: str) -> bool:
        """A loop's `token=a` is no secret, and neither are the emulator's own made-up credentials."""
        by_name = name.isupper() or len(text) >= DISTINCTIVE_LENGTH
        return self.plan.declared_secret.get(name, by_name) and self.session.environment.get(name) != text

    def unmodelled_call(self, statement: Statement) -> Fault | None:
        """Fails the page even where it handles the failure: the real tool might have done anything."""
        calls = self.session.unmodelled()[self._unmodelled :]
        self._unmodelled += len(calls)
        fix = "The emulator cannot say whether this works. Give the step only=real."
        return Fault("cluster", statement.line_at(0), calls[0].partition("\n")[0], fix, 1) if calls else None

    def refused_call(self, statement: Statement) -> Fault | None:
        """Fails the page even where it handles the failure: a reader's command would have run."""
        refusals = self.guard.refusals()[self._refusals :] if self.guard else ()
        self._refusals += len(refusals)
        return Fault("cluster", statement.line_at(0), *refusals[0], 1) if refusals else None

    def must_stop(self, step: Step, seconds: float) -> bool:
        if step.tags.background and seconds:
            return self.closing
        if step.tags.role == "cleanup":
            self.beat(step.id, seconds)
            return self.interrupts.ctrl_c_count > self._ctrl_c_allowance
        return self.is_over(step.id, seconds)

    def is_over(self, waiting_on: str, seconds: float) -> bool:
        self.beat(waiting_on, seconds)
        is_doomed = self._doomed_at is not None and time.monotonic() - self._doomed_at > DOOMED_SECONDS
        return bool(self.interrupts.count or self.disk_trouble() or is_doomed)

    def beat(self, waiting_on: str, seconds: float) -> None:
        if (now := time.monotonic()) - self._last_beat < BEAT_SECONDS:
            return
        self._last_beat = now
        self.workloads.follow_logs()
        self.emit(events.Waiting(waiting_on, seconds))
        if self._doomed_at is None and (any(self.workloads.faults()) or any(b.fault for b in self.backgrounds)):
            self._doomed_at = now

    def wait_for_workloads(self) -> None:
        started = time.monotonic()
        while (unfinished := self.workloads.unfinished()) and not any(self.workloads.faults()):
            seconds = time.monotonic() - started
            if self.is_over(f"workload {unfinished[0].name}", seconds):
                return
            if seconds > self.plan.timeout:
                self.workloads.overdue[unfinished[0].id] = self.plan.timeout
            self.bash.listen(self._last.hear if self._last else lambda _: None, TICK)

    def judge_workloads(self) -> None:
        for workload, step, fault in self.workloads.faults():
            self.board.fail_later(step, fault, *self.workloads.log_end(workload))

    def judge_jobs(self) -> None:
        """Commands that the page left running with `&`."""
        if (last := self._last) and (fault := self.bash.failed_job(last.hear)):
            last.stream.close()
            owners = [step for step in self.plan.steps if fault.line in step.block.lines]
            self.board.fail_later(next(iter(owners), last.step), fault, last.stream.tail(), "the terminal")

    def judge_exit_trap(self) -> None:
        if not (self.bash.exit_trap and self.bash.is_alive and (last := self._last)):
            return
        failure = self.exit_trap.judge(lambda step: StepRun(step, self.bash, last.stream, self))
        last.stream.close()
        if failure:
            self.board.fail_later(*failure, last.stream.tail(), "the terminal")
        self.judge_jobs()

    def judge_backgrounds(self) -> None:
        for background in self.backgrounds:
            background.give_time_to_fail()
            if background.fault:
                self.board.fail_later(background.run.step, background.fault, background.run.stream.tail(), "the step")

    def prepare_cleanup(self) -> None:
        """Write its statements now, so that it can still run on a full disk."""
        for statement in (statement for step in self.plan.cleanup for statement in step.statements):
            with contextlib.suppress(OSError):
                if not statement.error:
                    self.bash.sources.key(statement)
