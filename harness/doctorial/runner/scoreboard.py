"""The result of each step of a plan, masked and announced as it changes."""

from dataclasses import replace
from typing import Any

from doctorial.plan import Plan, Step
from doctorial.results import events
from doctorial.results.records import PageStatus, StepResult
from doctorial.runner.blame import Blame
from doctorial.runner.failures import describe
from doctorial.runner.step import StepRun
from doctorial.secrets import Secrets
from doctorial.shell.verdict import Fault
from doctorial.text import file_name, shown


class Scoreboard:
    def __init__(self, plan: Plan, secrets: Secrets, emit: events.Reporter, blame: Blame | None = None) -> None:
        """A page that is not run needs no `blame`."""
        self.plan, self.secrets, self.emit, self._blame = plan, secrets, emit, blame
        self.steps = (*plan.steps, *plan.cleanup)
        self._results = {id(step): _not_run(number, step) for number, step in enumerate(self.steps, 1)}
        self.printed: dict[int, tuple[str, ...]] = {}  # by a failed step's number: its failing command's own output

    @property
    def results(self) -> tuple[StepResult, ...]:
        return tuple(self._results.values())

    @property
    def has_failed(self) -> bool:
        return any(result.status == "failed" for result in self._results.values())

    @property
    def status(self) -> PageStatus:
        """A page passes only when each of its steps has passed or was skipped, and one of its own has passed."""
        found = [self._results[id(step)].status for step in self.plan.steps]
        if self.has_failed or "not-run" in found:
            return "failed"
        own = (status for step, status in zip(self.plan.steps, found, strict=True) if step.page is self.plan.page)
        return "passed" if "passed" in own else "skipped"

    def start(self, step: Step) -> str:
        """Returns the name of the step's log."""
        self.emit(events.StepStarted(replace(self._results[id(step)], note="started and never ended")))
        return self._results[id(step)].log

    def skip(self, step: Step, why: str) -> None:
        self._change(step, status="skipped", note=why)

    def stop(self, step: Step, seconds: float) -> None:
        self._change(step, seconds=round(seconds, 3), note="stopped, since an earlier step had failed")

    def finish(self, run: StepRun, fault: Fault | None) -> None:
        if fault and self._blame:
            fault = self._blame(fault, run.stream.since_mark(), run.excuses.unfilled() if run.excuses else {})
        failure = fault and describe(fault, self.steps, run.stream.tail())
        if fault and fault.cause != "expectation":  # expected output may be that of several commands
            self.printed[self._results[id(run.step)].number] = run.stream.since_mark()
        self._change(
            run.step,
            status="failed" if fault else "passed",
            exit=run.status,
            seconds=round(run.seconds, 3),
            failure=failure,
            note=run.note,
            rehearsed=bool(run.excuses and run.excuses.is_rehearsed),
        )

    def fail_later(self, step: Step, fault: Fault, output: tuple[str, ...], output_of: str) -> None:
        """Fail a step for what it left running. That cause replaces a failure of the step which follows from it."""
        result = self._results[id(step)]
        if not (result.failure and result.failure.output_of != "the step"):
            failure = describe(self._blame(fault, output) if self._blame else fault, self.steps, output, output_of)
            self.printed.pop(result.number, None)
            self._change(step, announce=result.status != "failed", status="failed", failure=failure)

    def _change(self, step: Step, *, announce: bool = True, **changes: Any) -> None:
        self._results[id(step)] = self.secrets.mask_fields(replace(self._results[id(step)], **changes))
        if announce:
            self.emit(events.StepFinished(self._results[id(step)]))


def _not_run(number: int, step: Step) -> StepResult:
    opening, role = step.block.opening, "background" if step.tags.background else step.tags.role
    log = f"steps/{number:03}-{file_name(step.id)}.log"
    place = (step.id, shown(opening.path), opening.number)
    return StepResult(*place, "not-run", role=role, hidden=step.block.hidden, log=log, number=number)
