"""The whole of what the runner knows about a cluster. Where a member has a body, most clusters need no other."""

from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path
from typing import Protocol

from doctorial.machine import Machine
from doctorial.machine.pythons import InstallError
from doctorial.machine.setup import Setup
from doctorial.machine.this_computer import THIS_COMPUTER
from doctorial.pages.model import Line
from doctorial.plan import Plan, Statement, Step
from doctorial.results.ledger import LedgerEntry
from doctorial.results.workloads import Workload
from doctorial.secrets import Secrets
from doctorial.shell.bash import Bash
from doctorial.shell.logins import Logins
from doctorial.shell.verdict import Fault

# Is shown what a run will do, and raises a Refusal unless it may.
Consent = Callable[[str], None]


class Excuses(Protocol):
    """In a rehearsal, tells a step's true faults from those that only follow from what was not run."""

    is_rehearsed: bool

    def begin(self, statement: Statement, bash: Bash) -> None: ...
    def is_polling(self) -> bool: ...
    def excuses(
        self, statement: Statement, fault: Fault | None, output: Callable[[], Sequence[str]], *, is_last: bool
    ) -> bool: ...
    def excuses_output(self, unmet: Line, statements: Sequence[Statement]) -> bool: ...
    def excuses_ready(self, statement: Statement, *, is_last: bool) -> bool: ...
    def unfilled(self) -> Mapping[str, str]: ...


class Session(Protocol):
    """One run's hold on a cluster. The queries are called after every command, so they must be cheap."""

    machine: Machine = THIS_COMPUTER  # the reader's
    folder: Path  # where the page's shell starts, as that machine sees it
    environment: dict[str, str]  # the shell's whole environment, before the page's values are added
    install_error: InstallError | None = None  # why the shell's Python lacks what the page has under `installed`
    before_statement: str = ""  # bash to run before each statement
    logins: Logins | None = None  # if a page can go on in a shell that it opens on another machine
    # What only a session can find out, for the site to hide: the ACCOUNT, and the PROJECT_NUMBER.
    private_names: Mapping[str, str] = {}
    # These two hold once the session is closed.
    notes: Sequence[str] = ()
    has_left_running: bool = False

    @property
    def is_rehearsed(self) -> bool:
        """Whether anything has been left out so far, in this run or in the kept one that it goes on from."""
        return False

    @property
    def chip_hours(self) -> float:
        """What this session's workloads have used on a real cluster."""
        return 0.0

    def begin(self, statement: Statement) -> None:
        """It is about to run."""
        return

    def workloads(self) -> Sequence[Workload]:
        """Every workload submitted so far, oldest first."""
        return ()

    def refresh(self) -> None:
        """Take a last look at the workloads that the page leaves running."""
        return

    def hold_deletions(self, must_wait: Callable[[str], bool]) -> None:
        """From now on, a command that deletes a workload first waits while this is true of the workload's id."""
        return

    def remove_workloads(self, ids: Collection[str]) -> None:
        """Delete those of a kept run that are still there, so that their names are free. Raises a Refusal."""
        return

    def machine_logs(self) -> Mapping[str, Path]:
        """Those of machines that belong to no workload, such as Ray's nodes, by name."""
        return {}

    def refusals(self) -> Sequence[tuple[str, str]]:
        """A message and a fix for each command that was not modelled or not let through, oldest first."""
        return ()

    def install_gap(self, output: str) -> tuple[str, str] | None:
        """A reason and a fix, if a failure with this output may follow from what could not be installed here."""
        return None

    def machine_gap(self, command: str, output: str) -> tuple[str, str] | None:
        """The same for a failure that follows from the containment of the page's shell."""
        return None

    def excuses_for(self, step: Step) -> Excuses | None:
        return None

    def ledger(self) -> Sequence[LedgerEntry]: ...

    def keep(self) -> None:
        """Say that a later run may go on from this one, so that closing leaves the workloads that have ended."""
        return

    def close(self) -> None:
        """End every process and free every port. Files stay, and the queries still answer."""
        return


class Cluster(Protocol):
    kind: str  # what `only=` is compared with
    values: Mapping[str, str]  # names of its own things, which fill placeholders and never replace a literal
    credentials: Sequence[str] = ()  # to be masked
    needs_consent: bool = False  # until `approve` has returned

    def prepare(self, plan: Plan) -> Plan:
        """The plan as it runs here."""
        return plan

    def approve(self, plans: Sequence[Plan], consent: Consent | None, secrets: Secrets) -> None:
        """Raises a Refusal unless these plans may run here."""
        return

    def open(
        self, project: Path, scratch: Path, environment: Mapping[str, str], secrets: Secrets, setup: Setup
    ) -> Session:
        """Start a session for the project at `project`, given the clean environment of a reader's shell.

        The emulated cluster copies that folder to its own machine. The others are given the one to work in.
        All state goes under `scratch`, which the caller owns. Given the `scratch` of a closed session,
        this goes on from that state, and starts again the workloads that were running.
        """
