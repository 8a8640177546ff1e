"""What a run found. These records are also the JSON report's and the manifest's fields, so names must last."""

from dataclasses import dataclass
from typing import ClassVar, Literal, NamedTuple

from doctorial.errors import Refusal
from doctorial.results.ledger import LedgerEntry

StepStatus = Literal["passed", "failed", "skipped", "not-run"]
PageStatus = Literal[
    "passed",
    "flaky",  # passed at a later try
    "rehearsed",
    "kept",  # no step failed, and --keep held back its cleanup
    "known",  # failed as the baseline records
    "failed",
    "refused",
    "skipped",
    "interrupted",
    "not-run",
]
# A reader would fail here; the program failed; Doctorial cannot judge this.
Cause = Literal["page", "workload", "gap"]


@dataclass(frozen=True)
class SourceLine:
    line: int
    text: str


@dataclass(frozen=True)
class Failure:
    path: str
    line: int
    message: str
    fix: str = ""
    command: tuple[SourceLine, ...] = ()
    output: tuple[str, ...] = ()  # only its end
    output_of: str = "the step"
    cause: Cause = "page"

    PLAIN: ClassVar = ("path", "cause")


@dataclass(frozen=True)
class StepResult:
    id: str
    path: str  # of the page that holds it, which may be a required or included one
    line: int
    status: StepStatus
    exit: int | None = None
    seconds: float = 0.0
    failure: Failure | None = None
    role: str = "test"  # or "background" or "cleanup"
    hidden: bool = False
    note: str = ""
    log: str = ""  # within the archived run
    number: int = 0  # its place in the run, from 1
    rehearsed: bool = False  # some of it was not run, or not checked

    PLAIN: ClassVar = ("id", "path", "status", "role", "log")


@dataclass(frozen=True)
class WorkloadResult:
    name: str
    launcher: str
    state: str
    verdict: str  # "passed", "failed" or "not checked"
    step: str
    logs: tuple[str, ...]

    PLAIN: ClassVar = ("launcher", "state", "verdict", "step", "logs")


@dataclass(frozen=True)
class PageResult:
    path: str
    variant: str | None
    status: PageStatus
    steps: tuple[StepResult, ...] = ()
    seconds: float = 0.0
    workloads: tuple[WorkloadResult, ...] = ()
    ledger: tuple[LedgerEntry, ...] = ()
    replacements: tuple[str, ...] = ()
    resumed_from: str | None = None
    notes: tuple[str, ...] = ()
    run: str | None = None
    archive: str | None = None  # where the run can be read now
    report: str | None = None  # its HTML report, on this machine
    blocks: int = 0  # that a reader sees and would type, tagged or not
    blocks_run: int = 0
    attempt: int = 1  # which try of the page this is
    earlier_failures: tuple[Failure, ...] = ()  # the first of each earlier try
    chip_hours: float = 0.0  # on a real cluster
    archive_error: str = ""  # why this try, or an earlier one, did not reach its archive
    shrunk: bool = False  # the profile's `shrink` changed something, which the ledger lists

    PLAIN: ClassVar = ("path", "variant", "status", "resumed_from", "run", "archive", "report")

    def __post_init__(self) -> None:
        if any(entry.fidelity == "shrunk" for entry in self.ledger):  # a run's summary has only the field
            object.__setattr__(self, "shrunk", True)

    @property
    def title(self) -> str:
        return f"{self.path} [{self.variant}]" if self.variant else self.path

    @property
    def outcome(self) -> str:
        """The status, as people read it."""
        return f"{self.status}, shrunk" if self.shrunk else self.status

    @property
    def failures(self) -> list[Failure]:
        return [step.failure for step in self.steps if step.failure]


class Refused(NamedTuple):
    refusal: Refusal
    page: str = ""  # the page that it kept from running; none when it concerns the whole run


# A run has the first of these that one of its pages has.
PRECEDENCE = ("interrupted", "failed", "refused", "known", "flaky", "kept", "rehearsed", "passed")
EXIT_STATUSES = {"failed": 1, "refused": 2, "interrupted": 130}
NOT_ARCHIVED = 3


@dataclass(frozen=True)
class RunResult:
    pages: tuple[PageResult, ...]
    refused: tuple[Refused, ...] = ()
    notes: tuple[str, ...] = ()

    @property
    def refusal(self) -> str:
        return "\n".join(dict.fromkeys(str(one.refusal) for one in self.refused))

    @property
    def status(self) -> str:
        found = {"interrupted" if page.status == "not-run" else page.status for page in self.pages}
        found |= {"refused"} if self.refused else set()
        return next((status for status in PRECEDENCE if status in found), "skipped")

    @property
    def exit_status(self) -> int:
        return EXIT_STATUSES.get(self.status, NOT_ARCHIVED if any(page.archive_error for page in self.pages) else 0)
