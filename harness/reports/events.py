"""What a page's run tells its reporters, as it happens."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from harness.reports.results import PageResult, StepResult


@dataclass(frozen=True)
class PageStarted:
    title: str
    cluster: str
    steps: int


@dataclass(frozen=True)
class StepStarted:
    step: StepResult  # as it stands before it runs


@dataclass(frozen=True)
class Output:
    log: str  # the step's or host's log, within the archived run
    text: str
    host: str = ""  # "WORKLOAD HOST", when a host printed it


@dataclass(frozen=True)
class Waiting:
    """Sent several times a second while something takes time."""

    on: str
    seconds: float


@dataclass(frozen=True)
class StepFinished:
    """May come twice for a step: a workload or a background step can fail it later."""

    step: StepResult


@dataclass(frozen=True)
class PageFinished:
    page: PageResult


Event = PageStarted | StepStarted | Output | Waiting | StepFinished | PageFinished
Reporter = Callable[[Event], None]
