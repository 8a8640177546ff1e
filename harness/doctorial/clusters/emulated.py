"""The default cluster: a project, a TPU slice and a bucket, played by local processes."""

from collections.abc import Mapping
from pathlib import Path

from doctorial.clusters.protocol import Cluster, Session
from doctorial.config import Rehearse
from doctorial.emulator.gke.memory import require_room
from doctorial.emulator.gke.pool import Pool
from doctorial.emulator.names import VALUES
from doctorial.emulator.project_names import project_names_from
from doctorial.machine.setup import Setup
from doctorial.plan import Plan
from doctorial.secrets import Secrets


class EmulatedCluster(Cluster):
    kind = "emulated"

    def __init__(self, tpu_type: str | None = None) -> None:
        self._pool = Pool(tpu_type) if tpu_type else Pool()
        self.values: Mapping[str, str] = VALUES | self._pool.values

    def open(
        self, project: Path, scratch: Path, environment: Mapping[str, str], secrets: Secrets, setup: Setup
    ) -> Session:
        from doctorial.emulator.session import EmulatedSession

        require_room(self._pool)
        return EmulatedSession(project.resolve(), scratch.resolve(), environment, secrets, self._pool, setup)


class RehearsalCluster(Cluster):
    """The same under the profile's names, and without running what the profile leaves out."""

    kind = "emulated"

    def __init__(self, settings: Rehearse, given: Mapping[str, str], tpu_type: str | None = None) -> None:
        self._pool = Pool(tpu_type) if tpu_type else Pool()
        self._settings, self._given = settings, given
        self.values: Mapping[str, str] = project_names_from(given).values | self._pool.values

    def prepare(self, plan: Plan) -> Plan:
        from doctorial.emulator.rehearsal.skip_rules import with_skips

        return with_skips(plan, self._settings.skip)

    def open(
        self, project: Path, scratch: Path, environment: Mapping[str, str], secrets: Secrets, setup: Setup
    ) -> Session:
        from doctorial.emulator.rehearsal.session import RehearsalSession

        if not self._settings.workloads:
            require_room(self._pool)
        folders = project.resolve(), scratch.resolve()
        return RehearsalSession(*folders, environment, secrets, self._pool, setup, self._settings, self._given)
