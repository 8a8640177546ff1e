"""Decides when a step, or the wait for a workload, must stop."""

import time
from collections.abc import Callable
from dataclasses import replace

from doctorial.plan import Step
from doctorial.results import events
from doctorial.runner.interrupts import Interrupts
from doctorial.shell.verdict import Fault

BEAT_SECONDS = 0.2
# Once the page is sure to fail, steps go on for this long. A quick one ends; one that waits for the dead is cut.
DOOMED_SECONDS = 2.0


class Watchdog:
    def __init__(self, interrupts: Interrupts, trouble: Callable[[], str], emit: events.Reporter) -> None:
        """`trouble` says why the run cannot go on, such as a full disk, or nothing."""
        self.interrupts, self._trouble, self.emit = interrupts, trouble, emit
        self.look_around: Callable[[], bool] = lambda: False  # on each beat; whether the page is now sure to fail
        self.is_closing = False
        self._doomed_at: float | None = None
        self._last_beat = time.monotonic()
        self._earlier_ctrl_cs = 0

    def forgive_ctrl_c(self) -> None:
        """Only one that is pressed from now on stops cleanup."""
        self._earlier_ctrl_cs = self.interrupts.ctrl_c_count

    @property
    def has_new_ctrl_c(self) -> bool:
        return self.interrupts.ctrl_c_count > self._earlier_ctrl_cs

    def must_stop(self, step: Step, seconds: float) -> bool:
        if step.tags.background and seconds:
            return self.is_closing
        if step.tags.role == "cleanup":
            self._beat(step.id, seconds)
            return self.has_new_ctrl_c
        return self.is_over(step.id, seconds)

    def is_over(self, waiting_on: str, seconds: float) -> bool:
        self._beat(waiting_on, seconds)
        is_doomed = self._doomed_at is not None and time.monotonic() - self._doomed_at > DOOMED_SECONDS
        return bool(self.interrupts.count or self._trouble() or is_doomed)

    def explain(self, stopped: Fault) -> Fault | None:
        """None when the cause is another step's, and is reported there."""
        if self.interrupts.count:
            return replace(stopped, message="interrupted", is_gap=True)
        if trouble := self._trouble():
            fix = "Free some space, and run it again."
            return replace(stopped, message=f"stopped, because {trouble}", fix=fix, is_gap=True)
        return None

    def _beat(self, waiting_on: str, seconds: float) -> None:
        if (now := time.monotonic()) - self._last_beat < BEAT_SECONDS:
            return
        self._last_beat = now
        if self.look_around() and self._doomed_at is None:
            self._doomed_at = now
        self.emit(events.Waiting(waiting_on, seconds))
