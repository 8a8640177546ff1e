"""The cluster that a `kind: real` profile stands for."""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path

from doctorial.clusters.protocol import Session
from doctorial.clusters.real.meter import Meter
from doctorial.clusters.real.tools import credentials
from doctorial.config import Profile, Project, Target
from doctorial.errors import Refusal


class RealCluster:
    kind = "real"

    def __init__(self, profile: Profile, target: Target, project: Project) -> None:
        self.name, self.target, self._project = profile.name, target, project
        self.values: Mapping[str, str] = target.values
        self.meter = Meter(target.max_chip_hours)
        self.is_approved = False

    def open(self, project: Path, scratch: Path, environment: Mapping[str, str]) -> Session:
        from doctorial.clusters.real.session import RealSession

        if self.meter.is_spent():
            raise Refusal(f"not started, since the cap has stopped the run: it has used {self.meter}")
        state, signed_in = self._project.make_state(), {**environment, **credentials(os.environ)}
        return RealSession(self.name, self.target, self.meter, state, project, scratch, signed_in)
