"""A plain shell on this machine, with no emulation."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from doctorial.clusters.protocol import Cluster, Session
from doctorial.machine.setup import Setup
from doctorial.results.ledger import LedgerEntry
from doctorial.secrets import Secrets


class LocalSession(Session):
    def __init__(self, folder: Path, environment: Mapping[str, str]) -> None:
        self.folder, self.environment = folder, dict(environment)

    def ledger(self) -> Sequence[LedgerEntry]:
        return (LedgerEntry("real", "every command", "run on this machine, as you and not contained"),)


class LocalCluster(Cluster):
    def __init__(self) -> None:
        self.kind, self.values = "local", {}

    def open(
        self, project: Path, scratch: Path, environment: Mapping[str, str], secrets: Secrets, setup: Setup
    ) -> Session:
        return LocalSession(project, environment)
