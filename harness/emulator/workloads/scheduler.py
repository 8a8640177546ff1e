"""Admits one workload at a time to the slice, and sees it through: Kueue and the JobSet controller in one."""

from __future__ import annotations

import contextlib
import random
import socket
import threading
import time
from collections.abc import Callable, Iterator

from harness.clusters.protocol import Workload
from harness.emulator.failures import Failure
from harness.emulator.workloads.hosts import Hosts
from harness.emulator.workloads.model import HEAD_NODE, PATHWAYS_HEAD, PATHWAYS_WORKER, TPU_NODES, JobSet, Pod, Spec
from harness.processes import Child
from harness.tools.xpk import PRIORITIES

POLL_SECONDS = 0.02
LONGEST_GRACE_SECONDS = 2.0
# Hosts tend to fail for one reason at about one time. Those still at work get this long to log that reason too.
LAST_WORDS_SECONDS = 5.0
IDLE_SECONDS = 0.3


@contextlib.contextmanager
def reserved_port() -> Iterator[int]:
    """A loopback port that no other session will be given, and that a pod can still listen on."""
    with socket.socket() as holder:
        holder.bind(("127.0.0.1", 0))
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, 1)
        yield holder.getsockname()[1]


def cpu_seconds(children: list[Child]) -> float:
    import psutil

    total = 0.0
    for pid in filter(None, (child.pid for child in children)):
        with contextlib.suppress(psutil.Error):
            total += sum(sum(process.cpu_times()[:4]) for process in psutil.Process(pid).children(recursive=True))
    return total


def stop_together(children: list[Child], grace: float) -> None:
    threads = [threading.Thread(target=child.stop, args=[grace]) for child in children]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()


class Scheduler:
    instead_of_running: Callable[[JobSet], None] | None = None  # a rehearsal's way to end a workload

    def __init__(self, hosts: Hosts, jobsets: list[JobSet]) -> None:
        self.hosts, self.jobsets = hosts, jobsets
        self._lock = threading.RLock()
        self._threads: dict[str, threading.Thread] = {}
        self.closing = threading.Event()

    @property
    def only_admits(self) -> bool:
        return self.instead_of_running is not None

    def resume(self) -> None:
        """Start again what was running when the state was saved."""
        with self._lock:
            for jobset in self.listed():
                if jobset.phase == "running":
                    self._launch(jobset)
            self._admit()

    def close(self) -> None:
        with self._lock:
            self.closing.set()
        for thread in self._threads.values():
            thread.join()

    def listed(self) -> list[JobSet]:
        return [jobset for jobset in self.jobsets if not jobset.deleted]

    def find(self, name: str) -> JobSet | None:
        return next((jobset for jobset in self.listed() if jobset.spec.name == name), None)

    def submit(self, spec: Spec) -> JobSet:
        image_id = reason = fix = ""
        try:
            image = self.hosts.images.pull(spec.image)
            if image.packages == "scratch":
                raise Failure(f'image "{spec.image}" has no bash', "Build it on an image that has a shell.")
            if not any(platform.startswith("linux/amd64") for platform in image.platform.split(",")):
                raise Failure(f'image "{spec.image}" is for {image.platform}', "Build it with --platform linux/amd64.")
            image_id = image.id
        except Failure as failure:
            reason, fix = failure.message, failure.fix
        with self._lock:
            if self.find(spec.name):
                raise Failure(f'jobsets.jobset.x-k8s.io "{spec.name}" already exists')
            jobset = JobSet(f"{len(self.jobsets) + 1}-{spec.name}", spec, image_id, reason=reason, fix=fix)
            self.jobsets.append(jobset)
            self._admit()
        return jobset

    def delete(self, jobset: JobSet) -> None:
        """Returns once its processes have ended."""
        with self._lock:
            if jobset.phase == "running" and jobset.failed_host:
                jobset.enter("failed")
            jobset.deleted = True
            thread = self._threads.get(jobset.id)
        if thread:
            thread.join()
        with self._lock:
            self._admit()

    def blocker(self, jobset: JobSet) -> JobSet | None:
        """The workload that can never start and that keeps this one from ending, which may be itself."""
        stuck = next((other for other in self.listed() if other.phase == "stuck"), None)
        return None if jobset.finished else stuck

    def workloads(self) -> list[Workload]:
        return [self._report(jobset) for jobset in self.jobsets]

    def _report(self, jobset: JobSet) -> Workload:
        spec, state = jobset.spec, jobset.state
        reason, fix = (jobset.reason, jobset.fix) if state == "failed" else ("", "")
        if state == "running" and (stuck := self.blocker(jobset)):
            reason, fix = f'it is queued behind "{stuck.spec.name}", which can never start', "Delete that one first."
        logs = {pod.host: self.hosts.log(jobset, pod.host) for pod in jobset.pods if pod.host}
        flag = "--command" * jobset.is_rehearsed if jobset.image_id else spec.image_flag
        failed_host = jobset.failed_host if state == "failed" else ""
        return Workload(jobset.id, spec.name, spec.launcher, state, reason, fix, flag, logs, failed_host)

    def _admit(self) -> None:
        waiting = [jobset for jobset in self.listed() if not jobset.finished]
        if self.closing.is_set() or not waiting or any(jobset.phase != "queued" for jobset in waiting):
            return
        self._launch(max(waiting, key=lambda jobset: PRIORITIES.split().index(jobset.spec.priority)))

    def _launch(self, jobset: JobSet) -> None:
        self._create_pods(jobset)
        if jobset.image_id and self.instead_of_running:
            self.instead_of_running(jobset)
            self._admit()
            return
        jobset.enter("running" if jobset.image_id else "stuck")
        if jobset.image_id:
            self._threads[jobset.id] = threading.Thread(target=self._supervise, args=[jobset], daemon=True)
            self._threads[jobset.id].start()

    def _create_pods(self, jobset: JobSet) -> None:
        spec, pods = jobset.spec, []
        places = [(spec.job, index, node, f"host-{index}") for index, node in enumerate(TPU_NODES)]
        if spec.pathways:
            places = [(PATHWAYS_HEAD, 0, HEAD_NODE, PATHWAYS_HEAD)]
            places += [(PATHWAYS_WORKER, index, node, "") for index, node in enumerate(TPU_NODES)]
        for job, index, node, host in places:
            suffix = "".join(random.SystemRandom().choices("bcdfghjklmnpqrstvwxz2456789", k=5))
            pods.append(pod := Pod(f"{spec.name}-{job}-0-{index}-{suffix}", job, index, node, host))
            if host:
                log = self.hosts.log(jobset, host)
                log.parent.mkdir(parents=True, exist_ok=True)
                log.touch()
                pod.log_start = log.stat().st_size
        jobset.pods, jobset.failed_host = pods, ""

    def _supervise(self, jobset: JobSet) -> None:
        spec = jobset.spec
        try:
            while (failed := self._attempt(jobset)) and self._may_restart(jobset, failed):
                jobset.restarts += 1
                self._create_pods(jobset)
            has_failed = failed is not None
        except (OSError, ValueError) as error:
            jobset.reason, has_failed = f"its hosts could not be started: {error}", True
        with self._lock:
            if has_failed:
                jobset.enter("failed")
            elif all(pod.status == 0 for pod in jobset.pods if pod.host):
                jobset.enter("completed")
            if spec.pathways and jobset.finished:
                jobset.pods = [pod for pod in jobset.pods if pod.host]
            self._admit()

    def _may_restart(self, jobset: JobSet, failed: Pod) -> bool:
        spec = jobset.spec
        if self._is_cancelled(jobset) or jobset.restarts >= spec.max_restarts:
            return False
        return spec.restart_on is None or failed.status in spec.restart_on

    def _is_cancelled(self, jobset: JobSet) -> bool:
        return jobset.deleted or self.closing.is_set()

    def _attempt(self, jobset: JobSet) -> Pod | None:
        """Run the pods until all succeed, one fails or the workload is cancelled. Returns the first to fail."""
        running: list[tuple[Pod, Child]] = []
        grace = min(jobset.spec.grace_seconds, LONGEST_GRACE_SECONDS)
        with reserved_port() as port:
            try:
                running.extend((pod, self.hosts.start(jobset, pod, port)) for pod in jobset.pods if pod.host)
                if failed := self._watch(jobset, running, grace):
                    after = f" after {jobset.restarts} restart{'s' * (jobset.restarts > 1)}" if jobset.restarts else ""
                    how = "was deleted" if failed.deleted else f"exited with status {failed.status}"
                    jobset.reason, jobset.failed_host = f"{failed.host} {how}{after}", failed.host
                    self._hear_last_words(jobset, [child for _, child in running])
                return failed
            finally:
                stop_together([child for _, child in running], grace)
                for pod, child in running:
                    if pod.ended is None:  # a cancelled pod did not succeed, whatever status it chose
                        pod.status, pod.ended = child.poll() or (0 if jobset.failed_host else 143), time.time()
                    self.hosts.remove(jobset, pod)

    def _watch(self, jobset: JobSet, running: list[tuple[Pod, Child]], grace: float) -> Pod | None:
        while True:
            for pod, child in running:
                if pod.deleted and pod.ended is None:
                    child.stop(grace)
                if pod.ended is None and (status := child.poll()) is not None:
                    pod.status, pod.ended = status or (143 if pod.deleted else 0), time.time()
            if failed := next((pod for pod, _ in running if pod.status), None):
                return failed
            if all(pod.ended for pod, _ in running) or self._is_cancelled(jobset):
                return None
            self.closing.wait(POLL_SECONDS)

    def _hear_last_words(self, jobset: JobSet, children: list[Child]) -> None:
        start = busy_at = time.monotonic()
        used = 0.0
        while (alive := [child for child in children if child.poll() is None]) and not self._is_cancelled(jobset):
            if (now := time.monotonic()) - start > LAST_WORDS_SECONDS or now - busy_at > IDLE_SECONDS:
                return
            if abs((total := cpu_seconds(alive)) - used) > 0.025:
                used, busy_at = total, time.monotonic()
            self.closing.wait(0.05)
