"""The whole of what the runner knows about a cluster."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Protocol

from doctorial.results.ledger import LedgerEntry
from doctorial.results.workloads import Workload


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
