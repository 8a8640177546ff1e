"""Sees one pod through, on a thread of its own: its containers in their order, and then their end."""

import contextlib
import os
import socket
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from doctorial.emulator.failures import Failure, NotModelled
from doctorial.emulator.gke.cluster import Cluster
from doctorial.emulator.gke.controllers.collector import grace_of
from doctorial.emulator.gke.controllers.jobs import SHORT_GRACE_SECONDS
from doctorial.emulator.gke.hosts import take_place
from doctorial.emulator.gke.kinds import Json
from doctorial.emulator.gke.kubelet.containers import PodContainer
from doctorial.emulator.gke.kubelet.plans import Plan, trouble_from
from doctorial.emulator.gke.kubelet.processes import Process
from doctorial.emulator.gke.kubelet.services import NodeServices
from doctorial.emulator.gke.kubelet.status import ContainerStatus, as_overdue, waiting_statuses, with_statuses
from doctorial.emulator.gke.kubelet.volumes import Volumes
from doctorial.emulator.gke.memory import pod_key
from doctorial.emulator.gke.network import PRIVILEGED_SHIFT
from doctorial.emulator.gke.objects import is_deleted, owner_uids, uid_of
from doctorial.emulator.gke.submissions import Submission, Trouble
from doctorial.machine.peaks import remember_peak
from doctorial.processes import Child
from doctorial.processes.activity import Idleness, listening_ports
from doctorial.processes.memory import MemoryWatch

POLL_SECONDS = 0.04
# A server has settled once it has been up for the first and is idle for the second, or has been up for the third.
SETTLING_SECONDS, IDLE_SECONDS, LONGEST_SETTLING_SECONDS = 2.0, 1.0, 60.0


@dataclass(frozen=True)
class Nodes:
    """What the pods of one cluster share."""

    cluster: Cluster
    services: NodeServices
    volumes: Volumes
    closing: threading.Event


class PodRun:
    def __init__(self, nodes: Nodes, submission: Submission, pod: Json, plans: Mapping[str, Plan]) -> None:
        """Make it within `Cluster.changing`."""
        self._nodes, self.submission, self._pod, self.uid = nodes, submission, pod, uid_of(pod)
        self.policy = pod["spec"].get("restartPolicy", "Always")
        self.containers = [PodContainer(one, plans.get(one.spec["name"]), self.policy) for one in waiting_statuses(pod)]
        for container in self.containers:
            container.status.image_id = f"sha256:{container.plan.image.id}" if container.plan else ""
        self.host = take_place(nodes.cluster, submission, pod)
        self.host.reports.write_bytes(b"")
        self._reported_before: dict[str, int] = {}  # the size of the reports as each container first started
        self._idleness = Idleness(IDLE_SECONDS)
        self._memory_key = pod_key(plan.script for plan in plans.values())
        self._memory: dict[str, MemoryWatch] = {}  # by container
        self._trouble: Trouble | None = None
        self._published: object = None
        self._is_settled = self._is_stopping = self.was_cut_short = False
        self.is_overdue = False  # set from outside
        self.phase = ""  # once its processes have ended

    @property
    def pod(self) -> Json:
        return self._nodes.cluster.store.with_uid(self.uid) or self._pod

    @property
    def children(self) -> list[Child]:
        return [child for container in self.containers if (child := container.child)]

    @property
    def is_ending(self) -> bool:
        """It will soon have its `phase`."""
        return not self.phase and (self._is_stopping or self._must_stop() or self._has_just_ended())

    def run(self, gate: threading.Barrier) -> None:
        """Returns once its processes have ended. The pods that share `gate` start their first ones together."""
        try:
            with self._guarded():
                self._tend_until_over(gate)
        finally:
            gate.abort()
            self._is_stopping, self.was_cut_short = True, not self._is_over()
            with self._guarded():
                self._stop()
            self.kill()
            with self._guarded():
                self._nodes.volumes.release(self._pod)
            codes = [one.status.exit_code for one in self.containers if not one.status.is_sidecar]
            self.phase = "Failed" if self.was_cut_short or self._trouble or any(codes) else "Succeeded"
            remember_peak(self._memory_key, self._peak, is_whole=self.phase == "Succeeded")

    def kill(self) -> None:
        for container in self.containers:
            if process := container.process:
                process.kill()

    def publish(self) -> None:
        """Call it within `Cluster.changing`."""
        self.submission.peaks[self.host.name] = self._peak
        pod = with_statuses(self.pod, [one.status for one in self.containers], self.phase)
        own = (one.explanation for one in self.containers if not (self.phase and one.status.is_sidecar))
        if explanation := self._trouble or next(filter(None, own), None):
            self.submission.explanations[self.uid] = explanation
        else:
            self.submission.explanations.pop(self.uid, None)
        (self.submission.settled.add if self._is_settled else self.submission.settled.discard)(self.uid)
        self._nodes.cluster.store.put(as_overdue(pod) if self.is_overdue and self.was_cut_short else pod)

    def _tend_until_over(self, gate: threading.Barrier | None) -> None:
        while not self._must_stop():
            for container in self.containers:
                container.tend(grace_of(self._pod))
            self._nodes.volumes.tend(self._pod)
            if self._has_run_out_of_memory() or self._is_over():
                return
            if due := self._due():
                gate = self._start(due, gate)
            self._is_settled = self.policy == "Always" and self._has_settled()
            self._publish_news()
            self._nodes.closing.wait(0 if due else POLL_SECONDS)

    @property
    def _peak(self) -> int:
        return sum(watch.peak for watch in list(self._memory.values()))

    def _has_run_out_of_memory(self) -> bool:
        """If so the workload has failed, whatever its script and its restart policy would make of that."""
        if not (shortage := next(filter(None, (watch.shortage for watch in self._memory.values())), None)):
            return False
        self._trouble = Trouble(f"on {self.host.name}, {shortage}", cause="gap")
        with self._nodes.cluster.changing():
            if not (submission := self.submission).shortage:
                submission.shortage = submission.trouble = self._trouble
                submission.phase, submission.failed_host = "failed", self.host.name
                submission.peaks[self.host.name] = self._peak
        return True

    def _must_stop(self) -> bool:
        is_given_up = self._nodes.closing.is_set() or self.submission.shortage is not None
        return is_given_up or self.is_overdue or is_deleted(self.pod)

    def _is_over(self) -> bool:
        steps = (one.status for one in self.containers if one.status.is_init and not one.status.is_sidecar)
        return any(one.exit_code for one in steps) or not any(one.holds_the_pod for one in self.containers)

    def _has_just_ended(self) -> bool:
        """Its thread has yet to see it."""
        holders = [one for one in self.containers if one.holds_the_pod]
        return all((child := one.child) and one.policy == "Never" and child.poll() is not None for one in holders)

    def _due(self) -> list[PodContainer]:
        due = []
        for container in self.containers:
            status = container.status
            due += [container] if container.is_due else []
            if status.is_init and not (container.has_ever_started if status.is_sidecar else status.exit_code == 0):
                break
        return due

    def _start(self, due: Sequence[PodContainer], gate: threading.Barrier | None) -> threading.Barrier | None:
        """Returns `gate`, unless this has passed it."""
        for container in (again := [one for one in due if one.status.last_state]):
            container.status.restarts += 1
        if again and self.policy == "OnFailure" and owner_uids(self._pod):
            self._publish_news()  # so that a Job with no tries left stops the pod while its status still says why
            if self._must_stop():
                return gate
        try:
            for container in due:
                self._forget_earlier_tries(container.status)
                container.open(self._open_machine)
            if gate and any(container.plan for container in due):
                with contextlib.suppress(threading.BrokenBarrierError):
                    gate.wait()
                gate = None
            for container in due if not self._must_stop() else ():
                container.start(self._connect)
        except (Failure, NotModelled, OSError, ValueError) as error:
            container.fail_to_start(str(error))
            raise
        return gate

    def _forget_earlier_tries(self, status: ContainerStatus) -> None:
        """What their scripts reported does not count, if it can be told from that of other containers."""
        size = self._reported_before.setdefault(status.spec["name"], self.host.reports.stat().st_size)
        is_alone = status.is_init or sum(bool(one.plan) and not one.status.is_init for one in self.containers) == 1
        if status.last_state and is_alone and not status.is_sidecar:
            os.truncate(self.host.reports, size)

    def _open_machine(self, status: ContainerStatus, plan: Plan) -> Process:
        nodes, pod = self._nodes, self.pod
        mounts = nodes.volumes.mounts(pod, status.spec)
        process = Process(nodes.cluster, nodes.services, pod, self.host, status, plan, mounts)
        self._memory[status.spec["name"]] = process.guest.memory
        return process

    def _connect(self, port: int, timeout: float) -> socket.socket:
        """Only to a port that the pod holds, since another program of this machine might answer at its address."""
        if not any(listening_ports(child) & {port, port + PRIVILEGED_SHIFT} for child in self.children):
            raise ConnectionRefusedError
        return self._nodes.services.network.connect(self._pod, port, timeout=timeout)

    def _has_settled(self) -> bool:
        if any("running" not in one.status.state for one in self.containers if one.holds_the_pod):
            return False
        # One that has ended before must outlast that run, or it could pass between any two crashes.
        up = time.monotonic() - max(one.started_at + one.lasted for one in self.containers)
        if self._is_settled or up >= LONGEST_SETTLING_SECONDS:
            return True
        return up >= SETTLING_SECONDS and self._idleness.has_lasted(self.children)

    def _publish_news(self) -> None:
        if (news := ([one.status.as_json() for one in self.containers], self._is_settled)) != self._published:
            self._published = news
            with self._nodes.cluster.changing():
                self.publish()

    def _stop(self) -> None:
        """The sidecars go last. What scripts report as they are stopped does not count."""
        began, self._is_settled = time.monotonic(), False
        reported = self.host.reports.stat().st_size
        self._stop_together([one for one in self.containers if not one.status.is_sidecar], 0)
        self._stop_together([one for one in self.containers if one.status.is_sidecar], time.monotonic() - began)
        os.truncate(self.host.reports, reported)

    def _stop_together(self, containers: Sequence[PodContainer], spent: float) -> None:
        is_success = not self.was_cut_short
        while containers := [one for one in containers if not one.stop(self._grace(spent), is_success=is_success)]:
            with self._guarded():
                self._nodes.volumes.tend(self._pod)
            time.sleep(POLL_SECONDS)

    def _grace(self, spent: float) -> float:
        grace = self.pod["metadata"].get("deletionGracePeriodSeconds", grace_of(self._pod))
        if self._nodes.closing.is_set() or self._trouble or self.submission.shortage:
            grace = min(grace, SHORT_GRACE_SECONDS)
        return max(grace - spent, 0)

    @contextlib.contextmanager
    def _guarded(self) -> Iterator[None]:
        """The first thing to go wrong is why the pod failed."""
        try:
            yield
        except (Failure, NotModelled) as error:
            self._trouble = self._trouble or trouble_from(error)
        except (OSError, ValueError) as error:
            self._trouble = self._trouble or Trouble(f"its hosts could not be started: {error}", cause="gap")
        except Exception as error:  # as from a controller, which runs on the thread of whoever makes a change
            self._trouble = self._trouble or Trouble(f"the emulated cluster could not run it: {error!r}", cause="gap")
