"""The default cluster: a project, a TPU slice and a bucket, played by local processes."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path

from harness.clusters.protocol import Session
from harness.emulator.names import VALUES


class EmulatedCluster:
    kind = "emulated"
    values: Mapping[str, str] = VALUES

    def open(self, project: Path, scratch: Path, environment: Mapping[str, str]) -> Session:
        from harness.emulator.session import EmulatedSession

        return EmulatedSession(project.resolve(), scratch.resolve(), environment)
