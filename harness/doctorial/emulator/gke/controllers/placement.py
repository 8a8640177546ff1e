"""Which pools a pod can run on, and whether a workload could ever have enough of them."""

from dataclasses import dataclass

from doctorial.emulator.gke.cluster import Cluster
from doctorial.emulator.gke.kinds import JOB, JOBSET, POD, Json
from doctorial.emulator.gke.pools import (
    ACCELERATOR_LABEL,
    CHIPS,
    HOSTNAME_LABEL,
    POOL_LABEL,
    TOPOLOGY_LABEL,
    NodePool,
    taint_of,
)
from doctorial.emulator.gke.selectors import meets
from doctorial.emulator.gke.submissions import Trouble
from doctorial.text import plural
from doctorial.tools.tpus import chips_in

MOST_LISTED = 4


@dataclass(frozen=True)
class PodSet:
    """Pods of one template that run at the same time."""

    name: str
    template: Json
    groups: int  # such as the Jobs of a replicated job
    size: int  # of each group

    @property
    def count(self) -> int:
        return self.groups * self.size

    @property
    def spec(self) -> Json:
        return self.template["spec"]


def pod_sets(body: Json) -> list[PodSet]:
    wanted = body["spec"]
    if body["kind"] == JOBSET.title:
        jobs = [(role, role["template"]["spec"]) for role in wanted.get("replicatedJobs", [])]
        return [PodSet(role["name"], job["template"], role.get("replicas", 1), pods_at_once(job)) for role, job in jobs]
    if body["kind"] == POD.title:
        return [PodSet("main", body, 1, 1)]
    size = pods_at_once(wanted) if body["kind"] == JOB.title else wanted.get("replicas", 1)
    return [PodSet("main", wanted["template"], 1, size)]


def pods_at_once(job: Json) -> int:
    parallelism: int = job.get("parallelism", 1)
    return min(parallelism, job.get("completions", parallelism))


def chips_of(pod_spec: Json) -> tuple[str, int]:
    """The accelerators that a pod asks for, such as ("google.com/tpu", 4). CPUs and memory are not counted."""
    asked: dict[str, int] = {}
    for container in pod_spec["containers"]:
        for resource, amount in container.get("resources", {}).get("limits", {}).items():
            if resource.endswith(("/tpu", "/gpu")) and str(amount).removesuffix(".0").isdecimal():
                asked[resource] = asked.get(resource, 0) + int(float(amount))
    return max(((name, count) for name, count in asked.items() if count), default=("", 0))


def suits(pool: NodePool, pod_spec: Json) -> bool:
    resource, chips = chips_of(pod_spec)
    if chips and (pool.resource != resource or pool.chips < chips):
        return False
    node = pinned_node(pod_spec) or pool.node(0)
    labels = pool.labels_of(node)
    affinity = pod_spec.get("affinity", {}).get("nodeAffinity", {})
    terms = affinity.get("requiredDuringSchedulingIgnoredDuringExecution", {}).get("nodeSelectorTerms", [{}])
    # GKE adds the toleration of an accelerator's taint to a pod that asks for it.
    own_taint = [taint_of(pool.resource)] if pool.chips and not chips else []
    return (
        pool.has(node)
        and pod_spec.get("nodeSelector", {}).items() <= labels.items()
        and any(meets(labels, term.get("matchExpressions", [])) for term in terms)
        and all(tolerates(pod_spec.get("tolerations", []), taint) for taint in pool.taints + own_taint)
    )


def pinned_node(pod_spec: Json) -> str:
    return pod_spec.get("nodeName") or pod_spec.get("nodeSelector", {}).get(HOSTNAME_LABEL, "")


def tolerates(tolerations: list[Json], taint: Json) -> bool:
    return taint["effect"] == "PreferNoSchedule" or any(
        each.get("key", "") in ("", taint["key"])
        and each.get("effect", "") in ("", taint["effect"])
        and (each.get("operator") == "Exists" or each.get("value", "") == taint.get("value", ""))
        for each in tolerations
    )


def pools_for(cluster: Cluster, pod_spec: Json) -> list[NodePool]:
    return [pool for pool in cluster.spec.pools if suits(pool, pod_spec)]


def room_in(pools: list[NodePool], chips: int) -> int:
    """For how many pods of this many chips."""
    return sum(pool.size * (pool.chips // chips) for pool in pools)


def misfit(cluster: Cluster, wanted: PodSet, *, all_at_once: bool) -> Trouble | None:
    """Why these pods could not start even on an idle cluster. The pods of a slice always start all at once."""
    pools, (resource, chips) = pools_for(cluster, wanted.spec), chips_of(wanted.spec)
    if not wanted.count:
        return None
    if not pools:
        return Trouble(f"no node pool has what its pods ask for: {_asked(wanted.spec)}", _offered(cluster))
    is_slice = any(pool.is_one_slice for pool in pools)
    if chips and is_slice and all(pool.chips != chips for pool in pools):
        reason = f"a pod on a slice of several hosts must ask for all {pools[0].chips} of its node's {resource}"
        return Trouble(f"{reason}, not {chips}")
    if chips and (all_at_once or is_slice) and (room := room_in(pools, chips)) < wanted.count:
        reason = f"it needs room for {plural(wanted.count, 'pod')} with {_asked(wanted.spec)}"
        return Trouble(f"{reason}, and the cluster has room for {room}", _offered(cluster))
    return None


def selected_labels(pod_spec: Json) -> dict[str, str]:
    """Those of a node that would suit it."""
    labels, affinity = dict(pod_spec.get("nodeSelector", {})), pod_spec.get("affinity", {}).get("nodeAffinity", {})
    for term in affinity.get("requiredDuringSchedulingIgnoredDuringExecution", {}).get("nodeSelectorTerms", [])[:1]:
        labels |= {
            rule["key"]: rule["values"][0] for rule in term.get("matchExpressions", []) if rule["operator"] == "In"
        }
    return labels


def provision(cluster: Cluster, wanted: PodSet) -> None:
    """Add the pools that these pods lack, as node auto-provisioning does."""
    (resource, chips), labels = chips_of(wanted.spec), selected_labels(wanted.spec)
    if not (cluster.has_any_nodes or (cluster.spec.autoprovisions and chips)):
        return
    if cluster.has_any_nodes or cluster.shrinks_to:
        why = "a rehearsal admits any" if cluster.has_any_nodes else "shrinking takes any"
        cluster.ledger.note("not checked", f"that the cluster has nodes with {_asked(wanted.spec)}", why)
    hosts = (chips_in(labels.get(TOPOLOGY_LABEL, "")) or 0) // chips if resource == CHIPS else 0
    pools = pools_for(cluster, wanted.spec)
    lacking = wanted.count - room_in(pools, chips) if chips else int(not pools)
    while lacking > 0:
        name, size = f"nap-{len(cluster.spec.pools)}", hosts if hosts > 1 else lacking
        pool = NodePool(name, "", size, f"gke-{cluster.spec.name}-{name}", labels, resource, chips, hosts > 1)
        if not suits(pool, wanted.spec):
            return
        cluster.spec.pools.append(pool)
        lacking -= size


def _asked(pod_spec: Json) -> str:
    resource, chips = chips_of(pod_spec)
    parts = [f"{chips} of {resource}"] * bool(chips) + [*map(": ".join, pod_spec.get("nodeSelector", {}).items())]
    parts += [f"the node {pod_spec['nodeName']}"] if "nodeName" in pod_spec else []
    parts += ["its node affinity"] if "nodeAffinity" in pod_spec.get("affinity", {}) else []
    return ", ".join(parts) or "a node with no taint"


def _offered(cluster: Cluster) -> str:
    described = []
    for pool in cluster.spec.pools[:MOST_LISTED]:
        shape = [f"{key}: {pool.labels[key]}" for key in (ACCELERATOR_LABEL, TOPOLOGY_LABEL) if key in pool.labels]
        parts = [f"{pool.chips} of {pool.resource}"] * bool(pool.chips) + (shape or [f"{POOL_LABEL}: {pool.name}"])
        described.append(f"{plural(pool.size, 'node')} with {', '.join(parts)}")
    more = len(cluster.spec.pools) - MOST_LISTED
    described += [plural(more, "more pool")] if more > 0 else []
    return f"The cluster has {'; '.join(described) or 'no nodes'}."
