"""The cluster's nodes: one for Pathways' head, and those of its one TPU slice."""

from dataclasses import dataclass

from doctorial.emulator import names
from doctorial.tools.tpus import FAMILIES, Slice, slices

HEAD_NODE = f"gke-{names.CLUSTER}-cpu-np-0"


@dataclass(frozen=True)
class Pool:
    name: str = names.TPU_TYPE  # of the slice, by size or by shape

    @property
    def slice(self) -> Slice:
        return slices(FAMILIES[self.name.partition("-")[0]])[self.name]

    @property
    def values(self) -> dict[str, str]:
        """What pages call it."""
        return {"TPU_TYPE": self.name, "COMPUTE_TYPE": self.slice.family.machine_type, "TOPOLOGY": self.slice.topology}

    @property
    def nodes(self) -> list[str]:
        return [f"gke-tpu-{names.CLUSTER}-np-0-{index}" for index in range(self.slice.hosts)]

    @property
    def selector(self) -> dict[str, str]:
        return {
            "cloud.google.com/gke-tpu-accelerator": self.slice.family.accelerator,
            "cloud.google.com/gke-tpu-topology": self.slice.topology,
        }

    @property
    def host_bounds(self) -> str:
        """The hosts along each axis. A host holds 2x2x1 chips."""
        x, y, z, *_ = *map(int, self.slice.topology.split("x")), 1
        return f"{x // 2},{y // 2},{z}"

    def labels(self, node: str) -> dict[str, str]:
        labels = {"kubernetes.io/hostname": node, "kubernetes.io/os": "linux"}
        if node == HEAD_NODE:
            return labels | {"cloud.google.com/gke-nodepool": "cpu-np"}
        labels["cloud.google.com/gke-nodepool"] = node.removeprefix("gke-tpu-").rpartition("-")[0]
        return labels | self.selector | {"node.kubernetes.io/instance-type": self.slice.family.machine_type}
