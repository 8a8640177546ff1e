"""What the ledger says of a pod that is run."""

from doctorial.emulator.gke.cluster import Cluster
from doctorial.emulator.gke.controllers.placement import chips_of
from doctorial.emulator.gke.controllers.shrinking import smaller_slice
from doctorial.emulator.gke.kinds import Json
from doctorial.emulator.gke.kubelet.probes import PROBES
from doctorial.emulator.gke.played import containers_of, is_pathways, is_played, runs_a_process
from doctorial.emulator.gke.pools import ACCELERATOR_LABEL, CHIPS, TOPOLOGY_LABEL
from doctorial.emulator.gke.submissions import Submission
from doctorial.tools.tpus import FAMILIES, Slice


def note_fidelity(cluster: Cluster, submission: Submission, pod: Json) -> None:
    note, containers = cluster.ledger.note, containers_of(pod)
    if shape := smaller_slice(cluster, pod) or _slice_of(cluster, pod):
        devices = f"{shape.hosts} hosts, with a CPU device for each of {shape.chips} chips"
        note("emulated", f"the {shape.name} slice", devices)
    if any(map(is_pathways, containers)):
        if runs_a_process(pod):
            note("real", "a Pathways workload's command", "one process, run from the image")
        note("replaced", "Pathways and pathwaysutils", "no proxy or workers: the controller has every chip to itself")
        note("not checked", "that Pathways' server images exist, or match JAX unless their tag names a version")
    elif runs_a_process(pod):
        note("real", "a workload's command", "a process for each host, run from the image")
    if submission.launcher == "kubectl":
        note("not checked", "that the nodes have the CPUs and memory that a manifest asks for")
    for container in containers:
        if is_played(container) and not is_pathways(container):
            note("replaced", f"the container {container['name']}", "it is ready at once, with no process")
        if "preStop" in container.get("lifecycle", {}):
            note("not checked", "a container's preStop hook")
        if any("grpc" in container.get(name, {}) for name in PROBES):
            note("replaced", "a gRPC probe", "it passes once its port is open")


def _slice_of(cluster: Cluster, pod: Json) -> Slice | None:
    pool = cluster.pool_of(pod["spec"]["nodeName"])
    if not pool or chips_of(pod["spec"])[0] != CHIPS or TOPOLOGY_LABEL not in pool.labels:
        return None
    families = (one for one in FAMILIES.values() if one.accelerator == pool.labels.get(ACCELERATOR_LABEL))
    return next((Slice(family, pool.labels[TOPOLOGY_LABEL]) for family in families), None)
