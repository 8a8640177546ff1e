"""The variables that GKE's webhook and device plugin give a container, and those that stand for its chips here."""

import math

from doctorial.emulator.gke.cluster import Cluster
from doctorial.emulator.gke.controllers.placement import chips_of, pod_sets
from doctorial.emulator.gke.controllers.shrinking import job_as_run, jobset_as_run, smaller_slice
from doctorial.emulator.gke.controllers.slicing import asked_shape
from doctorial.emulator.gke.kinds import JOB, JOBSET, Json
from doctorial.emulator.gke.objects import COMPLETION_INDEX, JOBSET_LABEL, labels_of, name_of, namespace_of, owner_uids
from doctorial.emulator.gke.played import containers_of, is_pathways
from doctorial.emulator.gke.pools import ACCELERATOR_LABEL, CHIPS, TOPOLOGY_LABEL, slice_selector
from doctorial.tools.pathways import served_jax
from doctorial.tools.tpus import FAMILIES, Slice

CHIP_BOUNDS = {1: (1, 1, 1), 4: (2, 2, 1), 8: (2, 4, 1)}  # by the chips of a host


def host_variables(cluster: Cluster, pod: Json, container: Json) -> dict[str, str]:
    """For `Site.chips`. The container's own `env` goes over them."""
    resource, chips = chips_of({"containers": [container]})
    if resource != CHIPS:
        return _for_pathways(cluster, pod) or {"JAX_PLATFORMS": "cpu"}
    pool = cluster.pool_of(pod["spec"].get("nodeName", ""))
    labels = pod["spec"].get("nodeSelector", {}) | (pool.labels if pool else {})
    topology = asked_shape(pod) or labels.get(TOPOLOGY_LABEL, "")
    hosts_chips = pool.chips if pool else chips
    if _has_name(pod) and (smaller := smaller_slice(cluster, pod)):
        labels, topology = slice_selector(smaller), smaller.topology
        chips = hosts_chips = smaller.chips_per_host
    variables = {"TPU_SKIP_MDS_QUERY": "true", "JAX_NUM_CPU_DEVICES": str(chips * _devices_per_chip(labels))}
    hosts = 1
    if family := next((one for one in FAMILIES.values() if one.accelerator == labels.get(ACCELERATOR_LABEL)), None):
        on_host = CHIP_BOUNDS.get(hosts_chips, CHIP_BOUNDS[4])
        sides = [*map(int, topology.split("x")), 1][:3] if topology else on_host
        bounds = [max(side // part, 1) for side, part in zip(sides, on_host, strict=True)]
        hosts, topology = math.prod(bounds), topology or "x".join(map(str, on_host))
        variables |= {
            "TPU_ACCELERATOR_TYPE": Slice(family, topology).name,
            "TPU_TOPOLOGY": topology,
            "TPU_CHIPS_PER_HOST_BOUNDS": ",".join(map(str, on_host)),
            "TPU_HOST_BOUNDS": ",".join(map(str, bounds)),
        }
    peers = _peers(cluster, pod) if hosts > 1 else {"TPU_WORKER_ID": "0", "TPU_WORKER_HOSTNAMES": "localhost"}
    return variables | peers | _other_slices(pod) | {"DOCTORIAL_SLICE_HOSTS": str(hosts)}


def _devices_per_chip(labels: dict[str, str]) -> int:
    return 2 if labels.get(ACCELERATOR_LABEL, "").startswith("tpu7") else 1


def _has_name(pod: Json) -> bool:
    """The webhook acts only on the pods of an Indexed Job with a subdomain."""
    return COMPLETION_INDEX in labels_of(pod) and bool(pod["spec"].get("subdomain"))


def _peers(cluster: Cluster, pod: Json) -> dict[str, str]:
    job = next(filter(None, map(cluster.store.with_uid, owner_uids(pod))), None)
    if not (job and job["kind"] == JOB.title and _has_name(pod)):
        return {}
    hosts = job_as_run(cluster, job["spec"]).get("parallelism", 1)
    names = (f"{name_of(job)}-{index}.{pod['spec']['subdomain']}" for index in range(hosts))
    return {"TPU_WORKER_ID": labels_of(pod)[COMPLETION_INDEX], "TPU_WORKER_HOSTNAMES": ",".join(names)}


def _other_slices(pod: Json) -> dict[str, str]:
    """Each Job of a JobSet's replicated job is a slice."""
    own = {key.removeprefix(JOBSET_LABEL): value for key, value in labels_of(pod).items() if JOBSET_LABEL in key}
    if own.get("replicatedjob-replicas", "1") == "1" or "jobset-uid" not in own or not _has_name(pod):
        return {}
    first = f"{own['jobset-name']}-{own['replicatedjob-name']}-0-0.{pod['spec']['subdomain']}"
    return {
        "MEGASCALE_COORDINATOR_ADDRESS": first,
        "MEGASCALE_NUM_SLICES": own["replicatedjob-replicas"],
        "MEGASCALE_SLICE_ID": own["job-index"],
    }


def _for_pathways(cluster: Cluster, pod: Json) -> dict[str, str]:
    """Pathways' servers are not run, so the controller stands for the chips of all its JobSet's workers."""
    jobset = cluster.store.get(JOBSET, labels_of(pod).get(f"{JOBSET_LABEL}jobset-name", ""), namespace_of(pod))
    roles = pod_sets(jobset_as_run(cluster, jobset)) if jobset else []
    if not (workers := [each for each in roles if _is_pathways_worker(each.spec)]):
        return {}
    devices = sum(each.count * _devices_on_host(cluster, each.template) for each in workers)
    servers = (one for each in roles for one in containers_of(each.template) if is_pathways(one))
    served = sorted({version for one in servers if (version := served_jax(one.get("image", "")))})
    shape = f"{devices}/{sum(each.groups for each in workers)}"
    return {"DOCTORIAL_PATHWAYS": shape, "DOCTORIAL_PATHWAYS_JAX": " ".join(served)}


def _devices_on_host(cluster: Cluster, template: Json) -> int:
    if smaller := smaller_slice(cluster, template):
        return smaller.chips_per_host * _devices_per_chip(slice_selector(smaller))
    return chips_of(template["spec"])[1] * _devices_per_chip(template["spec"].get("nodeSelector", {}))


def _is_pathways_worker(pod_spec: Json) -> bool:
    return chips_of(pod_spec)[0] == CHIPS and any(map(is_pathways, pod_spec["containers"]))
