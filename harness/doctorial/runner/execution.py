"""Takes one plan through its steps and its cleanup, on a cluster and in a shell that are already open."""

import contextlib
import time
from collections.abc import Sequence
from dataclasses import replace

from doctorial.plan import Plan, Step
from doctorial.runner.background import Background
from doctorial.runner.deletions import Deletions
from doctorial.runner.exit_trap import ExitTrap
from doctorial.runner.kept_steps import return_to
from doctorial.runner.late_faults import LateFaults
from doctorial.runner.never_made import NeverMade
from doctorial.runner.output import LogStream
from doctorial.runner.scoreboard import Scoreboard
from doctorial.runner.shells import FROM_OUTSIDE, Inner
from doctorial.runner.step import StepRun, Surroundings
from doctorial.runner.workloads import WorkloadWatch
from doctorial.shell import IN_BACKGROUND
from doctorial.shell.bash import Bash
from doctorial.shell.verdict import Fault


class Execution:
    def __init__(self, board: Scoreboard, trap: ExitTrap, workloads: WorkloadWatch, around: Surroundings) -> None:
        self.board, self.exit_trap, self.workloads, self.around = board, trap, workloads, around
        self.plan: Plan = board.plan
        self.bash: Bash = trap.bash
        self.shells = around.shells
        self.late = LateFaults(self.shells, board, workloads, around.watchdog)
        self._has_stopped = False
        self.goes_on_from_failure = False  # whether this run only cleans up after a kept one that failed
        self.folders: dict[int, str] = {}  # where each step started, in this run or the kept one
        self.in_login: set[int] = set()  # the steps that started in a shell on another machine, likewise
        self.passed_over: list[Step] = []  # those before --from that have not passed as they read now
        self.notes: list[str] = []
        self._deletions = Deletions(workloads, lambda: self.has_failed)
        around.session.hold_deletions(self._deletions.must_wait)
        self.bash.sources.foresee(one for step in self.plan.steps if not step.skipped for one in step.statements)
        for statement in (one for step in self.plan.cleanup for one in step.statements if not one.error):
            with contextlib.suppress(OSError):
                self.bash.sources.key(statement)  # written now, so that cleanup can still run on a full disk

    @property
    def has_failed(self) -> bool:
        return self.board.has_failed or self._has_stopped or bool(self.around.watchdog.interrupts.count)

    def advance(self, step: Step) -> bool:
        """Run the next step, unless the page has stopped. Returns whether it can go on."""
        self._has_stopped = self._has_stopped or self.around.watchdog.must_stop(step, 0) or not self._run(step)
        return not self._has_stopped

    def run_steps(self, steps: Sequence[Step]) -> None:
        """The last of the page's steps, and then the verdict on all that they left running."""
        if all(map(self.advance, steps)) and not self._has_stopped:
            ended = time.monotonic()
            self.late.judge_jobs()
            self.late.wait_for_workloads()
            self.late.give_time_to_fail(since=ended)
            self.late.judge_refusals()
            self.late.judge_jobs()
        self.late.wait_for_failing_workloads()
        self.late.judge_backgrounds()
        self.late.judge_workloads()

    def run_cleanup(self, steps: Sequence[Step]) -> None:
        """These steps and the page's EXIT trap, after which the shells have ended."""
        watchdog = self.around.watchdog
        never_made = NeverMade(self.plan, self.workloads, was_cut_short=self.has_failed or self.goes_on_from_failure)
        for step in steps:
            watchdog.forgive_ctrl_c()
            self.shells.leave_all()
            self._run(step, never_made)
        self.shells.leave_all()
        if not self.board.has_failed:
            self.late.wait_for_workloads()
            self.late.judge_workloads()
        # On any other page the trap runs whole and unchecked, as the shell ends.
        if not (self.board.has_failed or watchdog.interrupts.count or self.around.session.is_rehearsed):
            self.late.judge_exit_trap(self.exit_trap)
        self._close_backgrounds()
        if last := self.late.last:
            deadline = time.monotonic() + last.step.timeout
            watchdog.forgive_ctrl_c()
            self.bash.leave(last.hear, lambda: time.monotonic() > deadline or watchdog.has_new_ctrl_c)
            last.stream.close()

    def suspend(self) -> None:
        """Make ready to end the shells without cleanup, and without the page's EXIT trap."""
        if not self.around.watchdog.is_closing:
            self._close_backgrounds()
            self.bash.drop_exit_trap()

    def _close_backgrounds(self) -> None:
        self.around.watchdog.is_closing = True
        for background in self.late.backgrounds:
            background.close()

    def _run(self, step: Step, never_made: NeverMade | None = None) -> bool:
        if step.skipped:
            self.board.skip(step, step.skipped)
            self.shells.pass_over(step, is_skipped=True)
            return True
        self.folders[id(step)] = self.folders.get(id(step)) or self.bash.snapshot.folder
        stream = LogStream(self.board.start(step), self.around.statements.secret_watch, self.board.emit)
        run = StepRun(step, self.shells.current, stream, self.around, never_made)
        try:
            self.shells.recover()
            fault = (self._not_installed(stream) if step.tags.role == "test" else None) or self._note_shell(step)
            fault = fault or (self._start_background(run) if step.tags.background else run.run())
        except OSError as error:
            message = f"the step could not be run: {error}"
            fault = Fault("cluster", step.block.opening, message, "Check the disk.", is_gap=True)
        if not step.tags.background:
            self.late.last = run
            stream.close()
            fault = fault or self.workloads.missing_from(step)
        if fault and fault.cause == "stopped" and not (fault := self.around.watchdog.explain(fault)):
            self.board.stop(step, run.seconds)
            return False
        if run.found_nothing and not fault:
            self.board.skip(step, "what it removes was never made")
        else:
            self.board.finish(run, fault and self._with_cause(self._deletions.explain(fault), run))
        return not fault

    def _note_shell(self, step: Step) -> Fault | None:
        if self.shells.top:
            self.in_login.add(id(step))
        elif id(step) in self.in_login:
            message = "the kept run had this step in a shell on another machine"
            return Fault("cluster", step.block.opening, message, FROM_OUTSIDE, is_gap=True)
        return None

    def _not_installed(self, stream: LogStream) -> Fault | None:
        if not (error := self.around.session.install_error):
            return None
        line = next((one for one in self.plan.installed if one.text == error.requirement), self.plan.installed[0])
        fix = error.gap_fix or "Mend the requirement, as you would for pip."
        stream.write(f"{error.reason}\n".encode(errors="replace"))
        said = [one.strip() for one in error.reason.strip().split("\n")]
        why = next((one for one in said if one.lower().startswith(("error:", "\u00d7"))), said[-1])
        message = f"what `installed` lists cannot be installed: {why}"
        return Fault("cluster", line, message, fix, is_gap=bool(error.gap_fix))

    def _with_cause(self, fault: Fault, run: StepRun) -> Fault:
        from doctorial.tools import TOOLS

        # A tool that waits for a workload, or reads its log, fails for the reason that the workload did.
        texts = [statement.text for statement in run.step.statements if fault.line in statement.lines]
        if fault.cause in ("status", "timeout") and any(name in text for name in TOOLS for text in texts):
            for workload, _, found in self.workloads.faults():
                first = self.workloads.with_cause(workload, found)
                fix = first.fix if first.is_gap else fault.fix
                return replace(fault, fix=fix, is_gap=first.is_gap, in_workload=first.in_workload)
            if fault.cause == "timeout" and any(one.cause == "gap" for one in self.workloads.unfinished()):
                return replace(fault, is_gap=True)
        return fault

    def _start_background(self, run: StepRun) -> Fault | None:
        if fault := self.shells.obstacle_to_background(run.step):
            return fault
        first = self.shells.current
        state = first.saved_state() + return_to(self.folders[id(run.step)] if first is self.bash else "")
        state += f"\nexport {IN_BACKGROUND}=1\n"
        run.bash = Bash(first.machine, first.folder, first.environment, first.sources, state)
        self.late.backgrounds.append(background := Background(run, lambda: self.shells.has_killed))
        if isinstance(inner := self.shells.top, Inner):
            inner.backgrounds.append(background.close)
        return background.wait_until_ready(lambda: self.around.watchdog.is_over(run.step.id, run.seconds))
