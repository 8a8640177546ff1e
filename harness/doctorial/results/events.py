"""What a page's run tells its reporters, as it happens."""

from collections.abc import Callable
from typing import NamedTuple

from doctorial.results.records import PageResult, StepResult


class PageStarted(NamedTuple):
    title: str
    cluster: str
    steps: int


class StepStarted(NamedTuple):
    step: StepResult  # as it stands before it runs


class Output(NamedTuple):
    log: str  # the step's or host's log, within the archived run
    text: str
    host: str = ""  # "WORKLOAD HOST", when a host printed it


class Waiting(NamedTuple):
    """Sent several times a second while something takes time."""

    on: str
    seconds: float


class StepFinished(NamedTuple):
    """May come twice for a step: a workload or a background step can fail it later."""

    step: StepResult


class TryFailed(NamedTuple):
    """The page is about to be run again."""

    page: PageResult


class PageFinished(NamedTuple):
    page: PageResult


Event = PageStarted | StepStarted | Output | Waiting | StepFinished | TryFailed | PageFinished
Reporter = Callable[[Event], None]
