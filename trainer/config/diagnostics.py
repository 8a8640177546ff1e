"""The keys of ML Diagnostics and of the profiler."""

from __future__ import annotations

import re
from typing import Literal, Self

from pydantic import NonNegativeInt, PositiveInt, field_validator, model_validator

from trainer.config.loading import Schema


class DiagnosticsKeys(Schema):
    managed_mldiagnostics: bool = False
    """Register the run with Google's ML Diagnostics, with its config, and upload metrics every log_period steps."""
    managed_mldiagnostics_run_group: str | None = None
    """A name under which the console groups runs."""
    managed_mldiagnostics_region: str | None = None
    """Where the run is registered, such as us-east5. Default: the hosts' region."""
    managed_mldiagnostics_storage_path: str | None = None
    """The gs:// folder for profiles. Default: managed-mldiagnostics in the run's folder."""
    managed_mldiagnostics_on_demand_profiling: bool = False
    """Listen on port 9999 of each host, so that the console can capture a profile at any time."""
    profiler: Literal["xplane", ""] = ""
    """xplane records a JAX profile, which XProf opens."""
    skip_first_n_steps_for_profiler: NonNegativeInt = 1
    """The steps before the profile begins, counted from where the run starts or resumes."""
    profiler_steps: PositiveInt = 5
    """The steps in the profile."""
    upload_all_profiler_results: bool = False
    """Profile every host, not only the first."""

    @field_validator("managed_mldiagnostics_region")
    @classmethod
    def _is_region(cls, value: str) -> str:
        if not re.fullmatch(r"[a-z]+(-[a-z]+)+[0-9]+", value):
            raise ValueError("it should be a region such as us-east5, not a zone")
        return value

    @field_validator("managed_mldiagnostics_storage_path")
    @classmethod
    def _is_in_a_bucket(cls, value: str) -> str:
        if not re.match(r"gs://[^/]", value):
            raise ValueError("it should be gs://BUCKET/PATH")
        return value.rstrip("/")

    @model_validator(mode="after")
    def _options_need_their_switch(self) -> Self:
        if not self.managed_mldiagnostics:
            options = (name for name in DiagnosticsKeys.model_fields if name.startswith("managed_mldiagnostics_"))
            self.refuse_ignored("without managed_mldiagnostics=True", *options)
        if not self.profiler:
            self.refuse_ignored("without profiler=xplane", "skip_first_n_steps_for_profiler", "profiler_steps")
            if self.upload_all_profiler_results:
                self.refuse_ignored("without profiler=xplane", "upload_all_profiler_results")
        return self
