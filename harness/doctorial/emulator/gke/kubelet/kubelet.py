"""The kubelets of one cluster's nodes."""

import threading
from collections import defaultdict
from collections.abc import Collection

from doctorial.emulator.failures import Failure, NotModelled
from doctorial.emulator.gke.cluster import Cluster
from doctorial.emulator.gke.kinds import POD, Json
from doctorial.emulator.gke.kubelet.fidelity import note_fidelity
from doctorial.emulator.gke.kubelet.images import NodeImages
from doctorial.emulator.gke.kubelet.logs import LogReader
from doctorial.emulator.gke.kubelet.lookup import find_container, open_log
from doctorial.emulator.gke.kubelet.peers import Peers, on_threads
from doctorial.emulator.gke.kubelet.plans import CannotStart, Plan, fetch_images, plan_pod, require_modelled, waiting_as
from doctorial.emulator.gke.kubelet.pods import Nodes, PodRun
from doctorial.emulator.gke.kubelet.rehearsing import Verdicts
from doctorial.emulator.gke.kubelet.services import NodeServices
from doctorial.emulator.gke.kubelet.status import as_overdue
from doctorial.emulator.gke.kubelet.unrun import as_running, as_stopped, as_waiting
from doctorial.emulator.gke.kubelet.volumes import Volumes
from doctorial.emulator.gke.memory import pod_key, require_room
from doctorial.emulator.gke.objects import (
    changed,
    condition_of,
    has_ended,
    is_deleted,
    moment_of,
    status_of,
    timestamp,
    uid_of,
    with_condition,
)
from doctorial.emulator.gke.played import is_played, runs_a_process
from doctorial.emulator.gke.submissions import Submission
from doctorial.emulator.images.image import Image
from doctorial.emulator.machines.guest import Guest


class Kubelet:
    def __init__(self, cluster: Cluster, services: NodeServices) -> None:
        self._cluster, self._services, self.volumes = cluster, services, Volumes(cluster, services)
        self._nodes = Nodes(cluster, services, self.volumes, threading.Event())
        self._images = NodeImages(services.provisioner.images, services.folder / "pulled" / f"{cluster.spec.key}.json")
        self._peers: dict[str, Peers] = defaultdict(lambda: Peers(self._nodes))  # by the submission's id
        self._verdicts = Verdicts()
        # By the pod's uid: those that were seen in this session, those that need nothing more but to be stopped,
        # and the images of those that wait for something else.
        self._seen: set[str] = set()
        self._standing: set[str] = set()
        self._fetched: dict[str, dict[str, Image]] = {}

    def sync(self) -> None:
        """A controller: start the pods that were bound to a node, and stop those that were deleted. It never waits."""
        self.volumes.sync()
        store, runs = self._cluster.store, self._runs()
        new: dict[str, tuple[Submission, list[Json]]] = {}
        for pod in store.of_kind(POD):
            if "nodeName" not in pod["spec"] or has_ended(pod) or self._names_a_node_in_vain(pod):
                continue
            pod = self._accept(pod)
            if run := runs.get(uid_of(pod)):
                run.is_overdue = self._is_overdue(pod)
            elif self._is_overdue(pod):
                store.put(as_overdue(as_stopped(pod)))
            elif is_deleted(pod):
                store.put(as_stopped(pod))
            elif uid_of(pod) not in self._standing and (submission := self._cluster.submission_of(pod)):
                new.setdefault(submission.id, (submission, []))[1].append(pod)
        for submission, pods in new.values():
            self._start(submission, pods)

    def log(
        self,
        pod: Json,
        container: str = "",
        *,
        tail: int = -1,
        previous: bool = False,
        since: float = 0.0,
        timestamps: bool = False,
    ) -> LogReader:
        """Raises Failure, in the API server's words, or NotModelled."""
        index, has_stopped = open_log(self._cluster, self._services.folder, pod, container, previous=previous)
        return LogReader(index, lambda: self._nodes.closing.is_set() or has_stopped(), tail, since, timestamps)

    def guest(self, pod: Json, container: str = "") -> Guest:
        """The machine of a running container. Raises as `log` does."""
        name = (found := find_container(pod, container))["name"]
        if is_played(found):
            raise NotModelled(f"a command in {name}")
        if has_ended(pod):
            phase = status_of(pod)["phase"]
            raise Failure(f"cannot exec into a container in a completed pod; current phase is {phase}")
        if self._services.admit:
            raise NotModelled("a command in a pod that is only rehearsed")
        with self._cluster.store.lock:
            run = self._runs().get(uid_of(pod))
        for each in run.containers if run else ():
            if each.status.spec["name"] == name and (process := each.process) and process.container:
                return process.guest
        raise Failure(f'unable to upgrade connection: container not found ("{name}")', "Wait until the pod is ready.")

    def lose(self, nodes: Collection[str]) -> None:
        """Forget what these nodes held: their RAM disks, their own folders and their images."""
        doomed = [run for run in self._runs().values() if run.pod["spec"]["nodeName"] in nodes]
        for thread in on_threads([run.kill for run in doomed]):  # before they can write to the new disks
            thread.join()
        self._images.lose(nodes)
        self.volumes.lose(nodes)

    def close(self) -> None:
        """End every process, and leave the pods' statuses as they are, so that a kept cluster starts them again."""
        self._nodes.closing.set()
        for peers in list(self._peers.values()):
            peers.join()
        self._images.save()

    def _runs(self) -> dict[str, PodRun]:
        return {uid: run for peers in self._peers.values() for uid, run in peers.runs.items()}

    def _names_a_node_in_vain(self, pod: Json) -> bool:
        """Its manifest chose its node, and the scheduler would not have bound it there."""
        if "startTime" in status_of(pod) or condition_of(pod, "PodScheduled") or is_deleted(pod):
            return False
        submission = self._cluster.submission_of(pod)
        return submission is not None and submission.uid in submission.obstacles

    def _accept(self, pod: Json) -> Json:
        """A pod of a kept cluster gets a new address, and its time starts again."""
        if uid_of(pod) in self._seen:
            return pod
        self._seen.add(uid_of(pod))
        address = self._services.network.address(pod)
        addresses = {"podIP": address, "podIPs": [{"ip": address}], "hostIP": address, "hostIPs": [{"ip": address}]}
        pod = changed(pod, "status", startTime=timestamp(), **addresses)
        return self._cluster.store.put(with_condition(pod, "PodScheduled"))

    def _is_overdue(self, pod: Json) -> bool:
        seconds = pod["spec"].get("activeDeadlineSeconds")
        return seconds is not None and self._cluster.is_due(moment_of(status_of(pod)["startTime"]) + seconds)

    def _start(self, submission: Submission, pods: list[Json]) -> None:
        if submission.shortage:  # a restart would only fill the machine again
            for pod in pods:
                self._hold_back(submission, pod, CannotStart("ContainerCreating", submission.shortage))
            return
        ready: list[tuple[Json, dict[str, Plan]]] = []
        pulled: dict[str, Image] = {}
        for pod in pods:
            try:
                if plans := self._prepare(submission, pod, pulled):
                    ready.append((pod, plans))
                submission.obstacles.pop(uid_of(pod), None)
            except CannotStart as why:
                self._hold_back(submission, pod, why)
        try:
            with waiting_as("ContainerCreating"):
                require_room([(pod, pod_key(one.script for one in plans.values())) for pod, plans in ready])
        except CannotStart as why:
            for pod, _ in ready:
                self._hold_back(submission, pod, why)
            return
        if runs := [PodRun(self._nodes, submission, pod, plans) for pod, plans in ready]:
            for run in runs:
                note_fidelity(self._cluster, submission, run.pod)
                run.publish()
            self._peers[submission.id].start(runs)

    def _prepare(self, submission: Submission, pod: Json, pulled: dict[str, Image]) -> dict[str, Plan]:
        """Returns the plans of its processes. One that has none is dealt with here."""
        cluster, admit = self._cluster, self._services.admit
        if not runs_a_process(pod):
            self._plan(submission, pod, pulled)
            submission.settled.add(uid_of(pod))
            submission.is_rehearsed = bool(admit)
            if not admit:
                note_fidelity(cluster, submission, pod)
            pod = as_running(pod)
        elif not admit:
            return self._plan(submission, pod, pulled)
        else:
            if not self._verdicts.has(submission, pod):
                self._verdicts.judge(admit, submission, pod, self._plan(submission, pod, pulled))
            pod = self._verdicts.carry_out(submission, pod)
        self._standing.add(uid_of(cluster.store.put(pod)))
        return {}

    def _plan(self, submission: Submission, pod: Json, pulled: dict[str, Image]) -> dict[str, Plan]:
        is_run, uid = not self._services.admit, uid_of(pod)
        if is_run:
            with waiting_as("ContainerCreating"):
                require_modelled(pod)
        if uid not in self._fetched:
            self._fetched[uid] = fetch_images(self._images, pod, pulled)
        if is_run:
            with waiting_as("ContainerCreating", is_mendable=True):
                self.volumes.check(pod)
        plans = plan_pod(self._cluster, submission, pod, self._fetched[uid], self._images)
        del self._fetched[uid]
        return plans

    def _hold_back(self, submission: Submission, pod: Json, why: CannotStart) -> None:
        known = submission.obstacles.get(uid := uid_of(pod))
        submission.obstacles[uid] = known if known and known.reason == why.trouble.reason else why.trouble
        if not why.trouble.is_mendable:
            self._standing.add(uid)
        self._cluster.store.put(as_waiting(pod, why))
