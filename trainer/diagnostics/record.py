"""`diagnostics.json`, which leads from a run's folder to what it uploads."""

from __future__ import annotations

from typing import Final, Literal

import pydantic
from etils import epath

from trainer import files
from trainer.errors import InputError

FILE = "diagnostics.json"
VERSION: Final = 1
# What every host uploads about itself.
HOST_METRICS = ("host_loss", "host_step_time", "host_input_time", "host_throughput", "host_memory")


class Record(pydantic.BaseModel):
    """It describes the latest start of the run, since a resumed one may have other settings."""

    version: Literal[1] = VERSION
    started: float
    hosts: int
    first_step: int
    steps: int
    log_period: int
    profile: str | None = None
    """The name of the profile's folder."""
    profiled_hosts: int = 0
    project: str | None = None
    location: str | None = None
    run_id: str | None = None
    """None until the service has registered the run."""
    storage: str | None = None

    def uploads_at(self, step: int) -> bool:
        return (step + 1) % self.log_period == 0 or step == self.steps - 1

    def profile_root(self, run_folder: epath.Path) -> epath.Path:
        """What XProf is given. The console looks in the first of these."""
        return files.locate(self.storage) / self.run_id if self.storage and self.run_id else run_folder / "tensorboard"

    def write(self, run_folder: epath.Path) -> None:
        files.write_json(run_folder / FILE, self.model_dump())

    @classmethod
    def read(cls, run_folder: epath.Path) -> Record:
        try:
            return cls.model_validate(files.read_json(run_folder / FILE))
        except pydantic.ValidationError:
            raise InputError(f"{run_folder / FILE} is damaged or of another version. Train again.") from None
