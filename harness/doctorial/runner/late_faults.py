"""Finds the faults that show after their step has ended: of workloads, jobs, background steps and the EXIT trap."""

import time

from doctorial.runner.background import Background
from doctorial.runner.exit_trap import ExitTrap
from doctorial.runner.scoreboard import Scoreboard
from doctorial.runner.step import StepRun
from doctorial.runner.watchdog import Watchdog
from doctorial.runner.workloads import WorkloadWatch
from doctorial.shell.bash import TICK, Bash


class LateFaults:
    def __init__(self, bash: Bash, board: Scoreboard, workloads: WorkloadWatch, watchdog: Watchdog) -> None:
        self._bash, self._board, self._workloads, self._watchdog = bash, board, workloads, watchdog
        self.backgrounds: list[Background] = []
        self.last: StepRun | None = None  # in the page's own shell; its log takes what is printed later
        watchdog.look_around = self._look_around

    def wait_for_workloads(self) -> None:
        started, timeout = time.monotonic(), self._board.plan.timeout
        while (unfinished := self._workloads.unfinished()) and not any(self._workloads.faults()):
            seconds = time.monotonic() - started
            if self._watchdog.is_over(f"workload {unfinished[0].name}", seconds):
                return
            if seconds > timeout:
                self._workloads.overdue[unfinished[0].id] = timeout
            self._bash.listen(self.last.hear if self.last else lambda _: None, TICK)

    def judge_workloads(self) -> None:
        for workload, step, fault in self._workloads.faults():
            self._board.fail_later(step, fault, *self._workloads.log_end(workload))

    def judge_jobs(self) -> None:
        """Commands that the page left running with `&`."""
        if (last := self.last) and (fault := self._bash.failed_job(last.hear)):
            last.stream.close()
            owners = [step for step in self._board.plan.steps if fault.line in step.block.lines]
            self._board.fail_later(next(iter(owners), last.step), fault, last.stream.tail(), "the terminal")

    def judge_backgrounds(self) -> None:
        for background in self.backgrounds:
            background.give_time_to_fail()
            if background.fault:
                self._board.fail_later(background.run.step, background.fault, background.run.stream.tail(), "the step")

    def judge_exit_trap(self, trap: ExitTrap) -> None:
        if not (self._bash.exit_trap and self._bash.is_alive and (last := self.last)):
            return
        failure = trap.judge(lambda step: StepRun(step, self._bash, last.stream, last.around).run())
        last.stream.close()
        if failure:
            self._board.fail_later(*failure, last.stream.tail(), "the terminal")
        self.judge_jobs()

    def _look_around(self) -> bool:
        self._workloads.follow_logs()
        return any(self._workloads.faults()) or any(background.fault for background in self.backgrounds)
