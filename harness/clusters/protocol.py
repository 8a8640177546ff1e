"""The whole of what the runner knows about a cluster."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, Protocol, get_args

# "failed" includes a workload that can never start, and stays so after the workload is deleted.
# "deleted" is one that was deleted before it ended, and "admitted" one that a rehearsal accepted and did not run.
WorkloadState = Literal["running", "succeeded", "failed", "deleted", "admitted"]
Fidelity = Literal["real", "emulated", "replaced", "not checked"]
FIDELITIES: tuple[Fidelity, ...] = get_args(Fidelity)  # in the order in which reports list them


@dataclass(frozen=True)
class Workload:
    """One submission, as it stands now."""

    id: str  # unique in the session even when a name is used again; safe as a folder name
    name: str
    launcher: str  # the command that submitted it, such as "xpk"
    state: WorkloadState
    reason: str = ""  # why it failed
    fix: str = ""
    blamed_flag: str = ""  # the launcher's flag at fault, when one is
    logs: Mapping[str, Path] = field(default_factory=dict)  # by host; append-only and unmasked
    failed_host: str = ""  # the host that failed first
    is_abandoned: bool = False  # "failed" with its fate unknown, as at the cap, which is not what workload=fails means


@dataclass(frozen=True)
class LedgerEntry:
    """How faithfully one thing was exercised."""

    fidelity: Fidelity
    subject: str
    detail: str = ""


class Session(Protocol):
    """One run's hold on a cluster. The three queries are called after every command, so they must be cheap."""

    @property
    def folder(self) -> Path:
        """Where the page's shell starts."""

    @property
    def environment(self) -> Mapping[str, str]:
        """The shell's whole environment, before the page's values are added."""

    def workloads(self) -> Sequence[Workload]:
        """Every workload submitted so far, oldest first."""

    def unmodelled(self) -> Sequence[str]:
        """A message for each call that was refused as not modelled, oldest first."""

    def ledger(self) -> Sequence[LedgerEntry]: ...

    def close(self) -> None:
        """End every process and free every port. Files stay, and the queries still answer."""


class Cluster(Protocol):
    @property
    def kind(self) -> str:
        """What `only=` is compared with."""

    @property
    def values(self) -> Mapping[str, str]:
        """Names of the cluster's own things. They fill placeholders and never replace a literal."""

    def open(self, project: Path, scratch: Path, environment: Mapping[str, str]) -> Session:
        """Start a session for the project at `project`, given the clean environment of a reader's shell.

        All state goes under `scratch`, which the caller owns. Given the `scratch` of a closed session,
        this goes on from that state, and starts again the workloads that were running.
        """
