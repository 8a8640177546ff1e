"""Binds pods to nodes, by selector and chips. A workload's pods on slices are bound together or not at all."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from doctorial.emulator.gke.cluster import Cluster
from doctorial.emulator.gke.controllers.claims import class_of
from doctorial.emulator.gke.controllers.collector import claims_of
from doctorial.emulator.gke.controllers.kueue import queue_obstacle, queue_of
from doctorial.emulator.gke.controllers.placement import (
    chips_of,
    misfit,
    pinned_node,
    pod_sets,
    pools_for,
    provision,
    room_in,
)
from doctorial.emulator.gke.controllers.shrinking import host_count_obstacle, is_no_slice, note_shrinking
from doctorial.emulator.gke.controllers.slicing import slicing_obstacle
from doctorial.emulator.gke.kinds import (
    CLAIM,
    DEPLOYMENT,
    POD,
    PRIORITY_CLASS,
    REPLICA_SET,
    SERVICE_ACCOUNT,
    Json,
    kind_of,
)
from doctorial.emulator.gke.objects import (
    changed,
    has_ended,
    namespace_of,
    owner_uids,
    status_of,
    uid_of,
    with_condition,
)
from doctorial.emulator.gke.pools import NodePool
from doctorial.emulator.gke.submissions import Submission, Trouble


def check_fit(cluster: Cluster) -> None:
    """Note on each workload what keeps it from ever being scheduled."""
    for submission in cluster.own_submissions():
        if (body := cluster.store.with_uid(submission.uid)) and submission.phase != "failed":
            if body["kind"] == POD.title and "startTime" in status_of(body):
                continue  # the kubelet has it, and notes its own obstacle under the same uid
            body = _with_replicas_that_fit(cluster, body)
            known, found = submission.obstacles.pop(submission.uid, None), next(_obstacles(cluster, body), None)
            if found and not (submission.phase == "completed" and not _unbound(cluster, submission)):
                submission.obstacles[submission.uid] = known if known and known.reason == found.reason else found


def _with_replicas_that_fit(cluster: Cluster, body: Json) -> Json:
    """Lowers them as a reader does who is told to."""
    if not cluster.allows_fewer_replicas or kind_of(body) is not DEPLOYMENT:
        return body
    (wanted,) = pod_sets(body)
    chips = chips_of(wanted.spec)[1]
    if not chips or not 0 < (room := room_in(pools_for(cluster, wanted.spec), chips)) < wanted.count:
        return body
    cluster.ledger.note("not checked", f"room for {wanted.count} replicas", "the page says to adjust them")
    return cluster.store.put(changed(body, "spec", replicas=room))


def _obstacles(cluster: Cluster, body: Json) -> Iterator[Trouble]:
    store, namespace = cluster.store, namespace_of(body)
    all_at_once = bool(queue_of(cluster, body)) or kind_of(body) in (DEPLOYMENT, REPLICA_SET)
    for wanted in pod_sets(body):
        yield from filter(None, [slicing_obstacle(cluster, body, wanted), host_count_obstacle(cluster, body, wanted)])
        if misfit(cluster, wanted, all_at_once=all_at_once):
            if not is_no_slice(cluster, wanted):
                provision(cluster, wanted)
            yield from filter(None, [misfit(cluster, wanted, all_at_once=all_at_once)])
        note_shrinking(cluster, body, wanted)
        needs = [(PRIORITY_CLASS, wanted.spec.get("priorityClassName"))]
        needs += [(SERVICE_ACCOUNT, wanted.spec.get("serviceAccountName"))]
        for kind, name in [*needs, *((CLAIM, name) for name in claims_of(wanted.template))]:
            if not name or ((found := store.get(kind, name, namespace)) and kind is not CLAIM):
                continue
            if cluster.has_any_nodes:
                cluster.ledger.note("not checked", f"that the cluster has the {kind.title} {name}", "a rehearsal")
            elif not found:
                yield Trouble(f'{kind.title} "{name}" does not exist', "Create it first.", is_mendable=True)
            elif status_of(found).get("phase") != "Bound" and not class_of(cluster, found):
                fix = "Name a StorageClass that exists, or a PersistentVolume that fits it."
                yield Trouble(f'{kind.title} "{name}" is bound to no volume', fix, is_mendable=True)
    yield from filter(None, [queue_obstacle(cluster, body)])


def _unbound(cluster: Cluster, submission: Submission) -> list[Json]:
    return [pod for pod in cluster.pods_of(submission.uid) if "nodeName" not in pod["spec"] and not has_ended(pod)]


def schedule(cluster: Cluster) -> None:
    used: Counter[str] = Counter()
    for pod in cluster.store.of_kind(POD):
        if "nodeName" in pod["spec"] and not has_ended(pod):
            used[pod["spec"]["nodeName"]] += chips_of(pod["spec"])[1]
    for submission in cluster.own_submissions():
        if not (pods := _unbound(cluster, submission)):
            continue
        obstacle = submission.obstacles.get(submission.uid)
        nodes = {} if obstacle else _choose_nodes(cluster, pods, used)
        for pod in pods:
            if node := nodes.get(uid_of(pod)):
                used[node] += chips_of(pod["spec"])[1]
                cluster.store.put(with_condition(changed(pod, "spec", nodeName=node), "PodScheduled"))
            else:
                message = obstacle.reason if obstacle else f"Insufficient {chips_of(pod['spec'])[0]}"
                cluster.store.put(with_condition(pod, "PodScheduled", False, reason="Unschedulable", message=message))


def _choose_nodes(cluster: Cluster, pods: list[Json], used: Counter[str]) -> dict[str, str]:
    """By the pod's uid."""
    groups: dict[str, list[Json]] = defaultdict(list)
    for pod in pods:
        groups["".join(owner_uids(pod))].append(pod)
    chosen: dict[str, str] = {}
    used = used.copy()
    for group in groups.values():
        pools, chips = pools_for(cluster, wanted := group[0]["spec"]), chips_of(wanted)[1]
        # The first pool that holds the whole group, so that a Job stays on one slice. Failing that, all of them.
        choices = (_free_nodes(some, wanted, used, len(group)) for some in [*([pool] for pool in pools), pools])
        nodes = next((found for found in choices if len(found) == len(group)), None)
        if nodes is None and any(pool.is_one_slice for pool in pools):
            return {}
        for pod, node in zip(group, nodes or _free_nodes(pools, wanted, used, len(group)), strict=False):
            chosen[uid_of(pod)] = node
            used[node] += chips
    return chosen


def _free_nodes(pools: list[NodePool], pod_spec: Json, used: Counter[str], count: int) -> list[str]:
    """One for each of at most `count` pods."""
    chips, pinned, found = chips_of(pod_spec)[1], pinned_node(pod_spec), []
    for pool in pools:
        for node in [pinned] if pinned else map(pool.node, range(pool.size)):
            found += [node] * ((pool.chips - used[node]) // chips if chips else count)
            if len(found) >= count:
                return found[:count]
    return found
