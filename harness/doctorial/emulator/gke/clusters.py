"""The project's clusters: making, finding and deleting them, and what is saved of them."""

import functools
import hmac
import threading
import time
from collections.abc import Callable, Collection, Sequence

import msgspec

from doctorial.emulator import names
from doctorial.emulator.gke.cluster import Cluster, ClusterSpec
from doctorial.emulator.gke.controllers.claims import bind_claims
from doctorial.emulator.gke.controllers.collector import collect_garbage, delete
from doctorial.emulator.gke.controllers.delays import blocker, delay_of
from doctorial.emulator.gke.controllers.deployments import run_deployments
from doctorial.emulator.gke.controllers.jobs import run_jobs
from doctorial.emulator.gke.controllers.jobsets import run_jobsets
from doctorial.emulator.gke.controllers.judge import LOST_ITS_NODE, judge_workloads
from doctorial.emulator.gke.controllers.kueue import admit_workloads
from doctorial.emulator.gke.controllers.namespaces import furnish_namespaces
from doctorial.emulator.gke.controllers.scheduler import check_fit, schedule
from doctorial.emulator.gke.controllers.services import assign_cluster_ips
from doctorial.emulator.gke.furnishings import DEFAULT_ADDONS, furnish_as_gke, furnish_for_launchers
from doctorial.emulator.gke.kinds import JOBSET, POD, Json
from doctorial.emulator.gke.kubelet.kubelet import Kubelet
from doctorial.emulator.gke.kubelet.services import NodeServices
from doctorial.emulator.gke.objects import has_ended, name_of, uid_of, with_condition
from doctorial.emulator.gke.pools import METADATA_SERVER_LABEL, cpu_pool, place_labels, slice_pool
from doctorial.emulator.gke.profile import ClusterProfile
from doctorial.emulator.gke.submissions import Submission, Submissions
from doctorial.results.workloads import Workload

POLL_SECONDS = 0.01
# The judge comes first, to see a pod's end before its Job does, and again before anything is collected.
CONTROLLERS = (
    *(judge_workloads, furnish_namespaces, bind_claims, check_fit, admit_workloads),
    *(run_jobsets, run_jobs, run_deployments, schedule, assign_cluster_ips),
)


class Clusters:
    allows_fewer_replicas = False  # for each cluster, from when it starts

    def __init__(self, services: NodeServices, profile: ClusterProfile, saved: Json) -> None:
        self.services, self.profile = services, profile
        self.closing = threading.Event()
        self.submissions = Submissions(
            services.folder / "logs", msgspec.convert(saved.get("submissions", []), list[Submission])
        )
        self._kubelets: dict[Cluster, Kubelet] = {}
        for each in saved.get("clusters", []):
            self._add(msgspec.convert(each["spec"], ClusterSpec), each["objects"])
        if not saved:
            self._add_first()
        self.first_key: str = saved.get("first_key") or self.listed()[0].spec.key

    @property
    def first(self) -> Cluster | None:
        """The profile's, unless the page has deleted it."""
        return self.with_key(self.first_key)

    def listed(self) -> list[Cluster]:
        return list(self._kubelets)

    def with_key(self, key: str) -> Cluster | None:
        """In constant time, since any local user can send the API server a guess."""
        matches = (one for one in self.listed() if key.isascii() and hmac.compare_digest(one.spec.key, key))
        return next(matches, None)

    def kubelet(self, cluster: Cluster) -> Kubelet:
        return self._kubelets[cluster]

    def start(self) -> None:
        """Also starts again what was running when the state was saved."""
        if self.first and self.services.admit:
            self.first.has_any_nodes = True
        for cluster in self.listed():
            self._start(cluster)

    def create(self, spec: ClusterSpec) -> Cluster:
        """As GKE makes it, with no JobSet and no Kueue. Its name must be free in its location."""
        furnish_as_gke(cluster := self._add(spec, []))
        self._start(cluster)
        return cluster

    def delete(self, cluster: Cluster, pause: Callable[[], None]) -> None:
        self.await_reader(cluster.own_submissions(), pause)
        self._remove(cluster, cluster.own_submissions())
        cluster.stop_controllers()
        self._kubelets.pop(cluster).close()

    def await_reader(self, doomed: Sequence[Submission], pause: Callable[[], None]) -> None:
        """A command that deletes these first waits for as long as a reader would. Hold no cluster's lock meanwhile."""
        while any(not one.deleted and self.submissions.must_wait(one.id) for one in doomed):
            pause()

    def lose_nodes(self, cluster: Cluster, nodes: Collection[str]) -> None:
        """Their pods are killed, and what was on their disks is gone."""
        with cluster.changing():
            for pod in cluster.store.of_kind(POD):
                if pod["spec"].get("nodeName") in nodes and not has_ended(pod):
                    if submission := cluster.submission_of(pod):
                        submission.taken[uid_of(pod)] = LOST_ITS_NODE
                    cluster.store.put(with_condition(pod, "DisruptionTarget", reason="DeletionByPodGC"))
                    delete(cluster.store, pod, grace=0)
            self.kubelet(cluster).lose(nodes)

    def blocker(self, submission: Submission) -> Submission | None:
        """The workload that keeps this one from ever starting, which may be itself."""
        if not (cluster := self.with_key(submission.cluster)):
            return None
        with cluster.store.lock:
            return blocker(cluster, submission)

    def workloads(self) -> list[Workload]:
        reports = []
        for submission in list(self.submissions):
            cluster = self.with_key(submission.cluster)
            with cluster.store.lock if cluster else threading.Lock():
                delay = delay_of(cluster, submission) if cluster and submission.state == "running" else None
                is_blocked = bool(delay and self.blocker(submission))
                reports.append(self.submissions.report(submission, delay, is_blocked=is_blocked))
        return reports

    def look_for_hidden_failures(self) -> None:
        for cluster in self.listed():
            with cluster.store.lock:
                for submission in cluster.own_submissions():
                    self.submissions.look_for_hidden_failure(submission)

    def remove_workloads(self, ids: Collection[str]) -> None:
        for cluster in self.listed():
            self._remove(cluster, [one for one in cluster.own_submissions() if one.id in ids])

    def nodes_by_pod(self, jobset: str) -> dict[str, str] | None:
        """None if no cluster has a JobSet of this name."""
        for cluster in self.listed():
            for body in cluster.store.of_kind(JOBSET):
                if name_of(body) == jobset:
                    return {name_of(pod): pod["spec"].get("nodeName", "") for pod in cluster.pods_of(uid_of(body))}
        return None

    def close(self) -> None:
        self.closing.set()
        for cluster, kubelet in list(self._kubelets.items()):
            cluster.stop_controllers()
            kubelet.close()

    def to_json(self) -> Json:
        clusters = [{"spec": cluster.spec, "objects": cluster.store.everything()} for cluster in self.listed()]
        state = {"clusters": clusters, "first_key": self.first_key, "submissions": list(self.submissions)}
        return msgspec.to_builtins(state)

    def _add(self, spec: ClusterSpec, objects: Sequence[Json]) -> Cluster:
        cluster = Cluster(spec, objects, self.submissions, self.services.ledger)
        cluster.shrinks_to = self.profile if self.profile.shrinks else None
        self._kubelets[cluster] = Kubelet(cluster, self.services)
        return cluster

    def _add_first(self) -> None:
        name, profile = names.CLUSTER, self.profile
        pools = [cpu_pool(name, "cpu-np", "n2-standard-64", 1)]
        pools += [slice_pool(f"{name}-np-{index}", profile.slice) for index in range(profile.num_slices)]
        for pool in pools:
            pool.labels |= place_labels(profile.zone) | {METADATA_SERVER_LABEL: "true"}
        spec = ClusterSpec(name, profile.location, profile.zone, pools, {"checkpointing"}, is_unused=True)
        spec.gke_addons = {*DEFAULT_ADDONS, "GcsFuseCsiDriver", "HighScaleCheckpointing"}
        spec.workload_pool = f"{names.PROJECT}.svc.id.goog"
        spec.autoprovisions = profile.shrinks
        cluster = self._add(spec, [])
        furnish_as_gke(cluster)
        furnish_for_launchers(cluster)

    def _start(self, cluster: Cluster) -> None:
        cluster.allows_fewer_replicas = self.allows_fewer_replicas
        early = [functools.partial(each, cluster) for each in (*CONTROLLERS, self.services.network.publish)]
        late = [functools.partial(controller, cluster) for controller in (judge_workloads, collect_garbage)]
        with cluster.changing():
            cluster.controllers = [*early, self.kubelet(cluster).sync, *late]

    def _remove(self, cluster: Cluster, doomed: Sequence[Submission]) -> None:
        """With no grace. Returns once their processes have ended."""
        with cluster.changing():
            pods = [pod for submission in doomed for pod in cluster.pods_of(submission.uid)]
            for body in filter(None, (cluster.store.with_uid(submission.uid) for submission in doomed)):
                delete(cluster.store, body)
            judge_workloads(cluster)
            for pod in pods:
                delete(cluster.store, pod, grace=0)
        while not self.closing.is_set() and any(
            (now := cluster.store.with_uid(uid_of(pod))) and not has_ended(now) for pod in pods
        ):
            time.sleep(POLL_SECONDS)
