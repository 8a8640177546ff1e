"""The default cluster: a project, a TPU slice and a bucket, played by local processes."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path

from harness.clusters.protocol import Session
from harness.emulator.names import VALUES
from harness.emulator.site import site_of
from harness.project import Rehearse


class EmulatedCluster:
    kind = "emulated"
    values: Mapping[str, str] = VALUES

    def open(self, project: Path, scratch: Path, environment: Mapping[str, str]) -> Session:
        from harness.emulator.session import EmulatedSession

        return EmulatedSession(project.resolve(), scratch.resolve(), environment)


class RehearsalCluster:
    """The same under the profile's names, and without running what the profile leaves out."""

    kind = "emulated"

    def __init__(self, settings: Rehearse, given: Mapping[str, str]) -> None:
        self._settings, self._given = settings, given
        self.values: Mapping[str, str] = site_of(given).values

    def open(self, project: Path, scratch: Path, environment: Mapping[str, str]) -> Session:
        from harness.emulator.rehearsal.session import RehearsalSession

        return RehearsalSession(project.resolve(), scratch.resolve(), environment, self._settings, self._given)
