"""The default cluster: a project, a TPU slice and a bucket, played by local processes."""

from collections.abc import Mapping
from pathlib import Path

from doctorial.clusters.protocol import Cluster, Session
from doctorial.config import Rehearse
from doctorial.emulator.gke.profile import ClusterProfile
from doctorial.emulator.names import TPU_TYPE, ZONE
from doctorial.emulator.project_names import ProjectNames, project_names_from
from doctorial.machine.setup import Setup
from doctorial.plan import Plan
from doctorial.secrets import Secrets


class EmulatedCluster(Cluster):
    kind = "emulated"

    def __init__(self, tpu_type: str | None = None, num_slices: int = 1, location: str = "") -> None:
        self._profile = ClusterProfile(tpu_type or TPU_TYPE, num_slices, location or ZONE)
        self.values: Mapping[str, str] = ProjectNames(locations=(self._profile.location,)).values | self._profile.values

    def open(
        self, project: Path, scratch: Path, environment: Mapping[str, str], secrets: Secrets, setup: Setup
    ) -> Session:
        from doctorial.emulator.session import EmulatedSession

        return EmulatedSession(project.resolve(), scratch.resolve(), environment, secrets, self._profile, setup)


class RehearsalCluster(Cluster):
    """The same under the profile's names, and without running what the profile leaves out."""

    kind = "emulated"

    def __init__(
        self,
        settings: Rehearse,
        given: Mapping[str, str],
        tpu_type: str | None = None,
        num_slices: int = 1,
        location: str = "",
    ) -> None:
        self._settings, self._given, self._names = settings, given, project_names_from(given, location)
        self._has_one_location = bool(location)
        self._profile = ClusterProfile(tpu_type or TPU_TYPE, num_slices, self._names.locations[0])
        self.values: Mapping[str, str] = self._names.values | self._profile.values

    def prepare(self, plan: Plan) -> Plan:
        from doctorial.emulator.rehearsal.skip_rules import with_skips

        return plan if self._settings == Rehearse() else with_skips(plan, self._settings.skip)

    def open(
        self, project: Path, scratch: Path, environment: Mapping[str, str], secrets: Secrets, setup: Setup
    ) -> Session:
        from doctorial.emulator.rehearsal.session import RehearsalSession

        return RehearsalSession(
            project.resolve(),
            scratch.resolve(),
            environment,
            secrets,
            self._profile,
            setup,
            self._settings,
            {**self.values, **self._given, **setup.for_page},
            self._names,
            has_one_location=self._has_one_location,
        )
