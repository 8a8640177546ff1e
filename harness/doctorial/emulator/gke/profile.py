"""The cluster that a project starts with, as its profile describes it."""

from dataclasses import dataclass

from doctorial.emulator import names
from doctorial.tools.locations import zones_in
from doctorial.tools.tpus import FAMILIES, Slice, slices


@dataclass(frozen=True)
class ClusterProfile:
    tpu_type: str = names.TPU_TYPE  # by size or by shape
    num_slices: int = 1
    location: str = names.ZONE
    shrinks: bool = False  # whether larger slices run on its own

    @property
    def slice(self) -> Slice:
        return slices(FAMILIES[self.tpu_type.partition("-")[0]])[self.tpu_type]

    @property
    def zone(self) -> str:
        return zones_in(self.location)[0]

    @property
    def values(self) -> dict[str, str]:
        """What pages call its slices."""
        shape = {"COMPUTE_TYPE": self.slice.machine_type, "TOPOLOGY": self.slice.topology}
        return {"TPU_TYPE": self.tpu_type, **shape}

    def to_json(self) -> dict[str, object]:
        """What a kept cluster must still have. The keys are also the words of the refusal."""
        shape = {"slice": self.tpu_type, "location": self.location, "num_slices": self.num_slices}
        return {**shape, "shrink.slices": self.shrinks}
