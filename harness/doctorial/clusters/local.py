"""A plain shell on this machine, in the project itself, with no emulation."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from doctorial.results.ledger import LedgerEntry
from doctorial.results.workloads import Workload


@dataclass(frozen=True)
class LocalSession:
    folder: Path
    environment: Mapping[str, str]

    def workloads(self) -> Sequence[Workload]:
        return ()

    def unmodelled(self) -> Sequence[str]:
        return ()

    def ledger(self) -> Sequence[LedgerEntry]:
        return (LedgerEntry("real", "every command", "run on this machine"),)

    def close(self) -> None:
        """It holds nothing but the shell, which its runner ends."""


@dataclass(frozen=True)
class LocalCluster:
    kind: str = "local"
    values: Mapping[str, str] = field(default_factory=dict)

    def open(self, project: Path, scratch: Path, environment: Mapping[str, str]) -> LocalSession:
        return LocalSession(project, environment)
