"""Each kind of machine: how Google's APIs describe it, and the gcloud commands that list and delete it."""

import datetime
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from doctorial.tools.tpus import chips_in, chips_in_machine

Json = dict[str, Any]
OWNER_LABEL = "doctorial-id"  # its value is random, and is in the journal before the machine is asked for
RAY_CLUSTER_LABEL, RAY_ROLE_LABEL = "ray-cluster-name", "ray-node-type"
LEAVING = "DELETING"
# In these a service may refuse to delete a machine, and will agree later.
CHANGING = ("CREATING", "PROVISIONING", "STAGING", "STARTING", "STOPPING", "SUSPENDING", "REPAIRING", "RECONCILING")
STOPPED = ("STOPPED", "PREEMPTED", "TERMINATED", "SUSPENDED", "FAILED")
QUEUED = ("", "CREATING", "ACCEPTED", "WAITING_FOR_RESOURCES")


class Place(NamedTuple):
    project: str
    location: str
    cluster: str = ""  # of a node pool


class Kind(NamedTuple):
    name: str  # in the journal
    noun: str
    group: str  # of gcloud's commands
    chips: Callable[[Json], int]
    labelled: Callable[[Json], list[Json]]  # the parts of a description that have labels
    labels_key: str = "labels"
    list_flag: str = "--zone"
    place_flag: str = "--zone"


class Machine(NamedTuple):
    kind: Kind
    place: Place
    name: str
    state: str
    chips: int
    labels: Mapping[str, str]
    created: float  # by Google's clock; 0 where the API does not say

    @property
    def may_use_chips(self) -> bool:
        return self.state not in (*STOPPED, LEAVING)

    @property
    def uses_chips(self) -> bool:
        return self.may_use_chips and not (self.kind is QUEUED_RESOURCE and self.state in QUEUED)

    @property
    def is_ray_head(self) -> bool:
        return self.labels.get(RAY_ROLE_LABEL) == "head" and RAY_CLUSTER_LABEL in self.labels

    def has_label_of(self, owner: str) -> bool:
        return self.labels.get(OWNER_LABEL) == owner

    def __str__(self) -> str:
        return f'{self.kind.noun} "{self.name}"'


def _node_chips(node: Json) -> int:
    return chips_in(node.get("acceleratorConfig", {}).get("topology") or node.get("acceleratorType", "")) or 0


def _node_specs(request: Json) -> list[Json]:
    return request.get("tpu", {}).get("nodeSpec", [])


def _queued_chips(request: Json) -> int:
    def count(spec: Json) -> int:
        several = spec.get("multisliceParams") or spec.get("multiNodeParams") or {}
        return 1 if spec.get("nodeId") else int(several.get("nodeCount", 1))

    return sum(count(spec) * _node_chips(spec.get("node", {})) for spec in _node_specs(request))


def _vm_chips(config: Json, gpus_key: str = "guestAccelerators") -> int:
    gpus = sum(int(one.get("acceleratorCount", 0)) for one in config.get(gpus_key, ()))
    return chips_in_machine(config.get("machineType", "")) or gpus


def _pool_chips(pool: Json) -> int:
    """At its largest, since GKE does not say how far a pool has scaled."""
    scaling = pool.get("autoscaling", {})
    in_a_zone = max(pool.get("initialNodeCount", 0), scaling.get("maxNodeCount", 0))
    nodes = scaling.get("totalMaxNodeCount") or in_a_zone * (len(pool.get("locations", ())) or 1)
    return nodes * _vm_chips(pool.get("config", {}), "accelerators")


TPU_VM = Kind("tpu-vm", "TPU VM", "compute tpus tpu-vm", _node_chips, lambda node: [node])
QUEUED_RESOURCE = Kind(
    "queued-resource",
    "queued resource",
    "compute tpus queued-resources",
    _queued_chips,
    lambda request: [spec.setdefault("node", {}) for spec in _node_specs(request)],
)
VM = Kind("vm", "VM", "compute instances", _vm_chips, lambda vm: [vm], list_flag="--zones")
GKE_CLUSTER = Kind(
    "gke-cluster",
    "GKE cluster",
    "container clusters",
    lambda cluster: sum(map(_pool_chips, cluster.get("nodePools", ()))),
    lambda cluster: [cluster],
    "resourceLabels",
    "--location",
    "--location",
)
NODE_POOL = Kind(
    "node-pool",
    "node pool",
    "container node-pools",
    _pool_chips,
    lambda pool: [pool.setdefault("config", {})],
    "resourceLabels",
    place_flag="--location",
)
KINDS = {kind.name: kind for kind in (TPU_VM, QUEUED_RESOURCE, VM, GKE_CLUSTER, NODE_POOL)}


def read_machine(kind: Kind, place: Place, described: Json) -> Machine:
    """From an item of a list, or from a request to make one."""
    state = described.get("state") or described.get("status") or ""
    state = state.get("state", "") if isinstance(state, dict) else state
    if kind in (GKE_CLUSTER, NODE_POOL) and state == "STOPPING":  # GKE's word for it
        state = LEAVING
    labels = {key: text for part in kind.labelled(described) for key, text in part.get(kind.labels_key, {}).items()}
    stamp = described.get("createTime") or described.get("creationTimestamp")
    created = datetime.datetime.fromisoformat(stamp).timestamp() if stamp else 0.0
    name = described.get("name", "").rpartition("/")[2]
    return Machine(kind, place, name, state, kind.chips(described), labels, created)


def list_command(kind: Kind, place: Place) -> list[str]:
    return ["gcloud", *kind.group.split(), "list", f"{kind.list_flag}={place.location}", f"--project={place.project}"]


def delete_command(kind: Kind, place: Place, name: str) -> list[str]:
    words = ["gcloud", *kind.group.split(), "delete", name]
    words += [f"--cluster={place.cluster}"] if kind is NODE_POOL else []
    words += ["--force"] if kind is QUEUED_RESOURCE else []  # with its TPU VMs
    return [*words, f"{kind.place_flag}={place.location}", f"--project={place.project}"]
