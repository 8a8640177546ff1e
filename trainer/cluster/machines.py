"""A cluster's VMs and TPUs, as Google Cloud lists them. Ray labels each with its cluster's name."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from trainer.cluster import programs, terminal
from trainer.cluster.configs import Cluster
from trainer.errors import Failure

TPU_VM = ("compute", "tpus", "tpu-vm")


@dataclass(frozen=True)
class Machine:
    name: str
    type: str
    state: str
    addresses: tuple[str, ...]
    """The internal address of each host."""
    labels: dict[str, str]
    is_tpu: bool

    @property
    def is_running_head(self) -> bool:
        return self.labels.get("ray-node-type") == "head" and self.state == "RUNNING"


def vms(cluster: Cluster) -> list[Machine]:
    listed = programs.gcloud_json("compute", "instances", "list", "--zones", cluster.zone, "--project", cluster.project)
    return [
        Machine(
            name=vm["name"],
            type=vm["machineType"].rpartition("/")[2],
            state=vm["status"],
            addresses=tuple(interface.get("networkIP", "") for interface in vm.get("networkInterfaces", [])[:1]),
            labels=vm["labels"],
            is_tpu=False,
        )
        for vm in _own(cluster, listed)
    ]


def tpus(cluster: Cluster, tpu_type: str | None = None) -> list[Machine]:
    listed = programs.gcloud_json(*TPU_VM, "list", *location_flags(cluster))
    return [
        Machine(
            name=tpu["name"].rpartition("/")[2],
            type=tpu.get("acceleratorType", ""),
            state=tpu.get("state", "UNKNOWN"),
            addresses=tuple(endpoint.get("ipAddress", "") for endpoint in tpu.get("networkEndpoints", [])),
            labels=tpu["labels"],
            is_tpu=True,
        )
        for tpu in _own(cluster, listed)
        if tpu_type in (None, tpu.get("acceleratorType"))
    ]


def vms_and_tpus(cluster: Cluster) -> list[Machine]:
    return vms(cluster) + tpus(cluster)


def _own(cluster: Cluster, listed: list[dict[str, Any]]) -> list[dict[str, Any]]:
    return [item for item in listed if item.get("labels", {}).get("ray-cluster-name") == cluster.name]


def location_flags(cluster: Cluster) -> tuple[str, ...]:
    return "--zone", cluster.zone, "--project", cluster.project


def require_head(cluster: Cluster, listed: list[Machine] | None = None) -> None:
    if not any(machine.is_running_head for machine in (vms(cluster) if listed is None else listed)):
        raise Failure(
            f"{cluster.name} is not running: it has no head in {cluster.zone}. "
            f"Start it with: python3 -m trainer.cluster --config {cluster.path} start-cluster"
        )


def show(listed: Iterable[Machine]) -> None:
    rows = [(m.name, m.type, m.state, len(m.addresses), "".join(m.addresses[:1])) for m in listed]
    terminal.table(("NAME", "TYPE", "STATE", "HOSTS", "ADDRESS"), rows)


def delete(cluster: Cluster, listed: Iterable[Machine]) -> None:
    """Delete the machines, and go on to the rest if one cannot be deleted."""
    faults = []
    for machine in listed:
        group = TPU_VM if machine.is_tpu else ("compute", "instances")
        try:
            programs.output("gcloud", *group, "delete", machine.name, *location_flags(cluster), "--quiet")
            print(f"deleted {machine.name}")
        except programs.ProgramFailed as error:
            if any(machine.name == other.name for other in vms_and_tpus(cluster)):
                faults.append(str(error))
    if faults:
        raise Failure("\n".join(faults))
