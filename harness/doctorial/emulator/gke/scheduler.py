"""Admits one workload at a time to the slice, and sees it through: Kueue and the JobSet controller in one.

A workload that asks for no chips starts at once.
"""

import random
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import replace

from doctorial.emulator.failures import Failure, NotModelled
from doctorial.emulator.gke.attempt import Attempt
from doctorial.emulator.gke.model import PATHWAYS_HEAD, PATHWAYS_WORKER, JobSet, Json, Pod, Spec
from doctorial.emulator.gke.objects import is_queued_by_kueue
from doctorial.emulator.gke.pods import PodRunner
from doctorial.emulator.gke.pool import HEAD_NODE, Pool
from doctorial.emulator.machines.gaps import require_known_command
from doctorial.results.records import Cause
from doctorial.results.workloads import Workload
from doctorial.tools.xpk import PRIORITIES


class Scheduler:
    instead_of_running: Callable[[JobSet], None] | None = None  # a rehearsal's way to end a workload

    def __init__(self, runner: PodRunner, jobsets: list[JobSet], pool: Pool) -> None:
        self.runner, self.jobsets, self.pool = runner, jobsets, pool
        self._lock = threading.RLock()
        self._threads: dict[str, threading.Thread] = {}  # of those whose pods have processes
        self.must_wait: Callable[[str], bool] = lambda _: False  # before a command may delete the one with this id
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
            threads = list(self._threads.values())
        for thread in threads:
            thread.join()

    def listed(self) -> list[JobSet]:
        return [jobset for jobset in self.jobsets if not jobset.deleted]

    def terminating(self) -> list[JobSet]:
        """Those that were deleted, and whose pods have yet to end."""
        return [jobset for jobset in self.jobsets if jobset.deleted and jobset.id in self._threads]

    def pods_of(self, name: str) -> dict[str, str] | None:
        """The node of each of the workload's pods."""
        return {pod.name: pod.node for pod in jobset.pods} if (jobset := self.find(name)) else None

    def find(self, name: str, kind: str = "JobSet") -> JobSet | None:
        return next((one for one in self.listed() if (one.spec.name, one.spec.kind) == (name, kind)), None)

    def submit(self, spec: Spec, manifest: Json) -> JobSet:
        spec = replace(spec, tpu_type=self.pool.name)
        image_id = reason = fix = ""
        try:
            image = self.runner.provisioner.images.pull(spec.image)
            if not image.python:
                raise Failure(f'image "{spec.image}" has no bash', "Build it on an image that has a shell.")
            if not any(platform.startswith("linux/amd64") for platform in image.platform.split(",")):
                raise Failure(f'image "{spec.image}" is for {image.platform}', "Build it with --platform linux/amd64.")
            if spec.follows_entrypoint:
                require_known_command(image, spec.words or spec.command.split())
            if not (spec.command or image.entrypoint or image.cmd):
                raise Failure(f'image "{spec.image}" has no command', "Give the container one, or the image a CMD.")
            image_id = image.id
        except Failure as failure:
            reason, fix = failure.message, failure.fix
        with self._lock:
            if self.find(spec.name, spec.kind):
                raise Failure(f'{spec.kind} "{spec.name}" already exists')
            id = f"{len(self.jobsets) + 1}-{spec.name}"
            jobset = JobSet(id, spec, image_id, reason=reason, fix=fix, manifest=manifest)
            if not is_queued_by_kueue(jobset):
                self._create_pods(jobset)  # which are pending until the slice is free
            self.jobsets.append(jobset)
            self._admit()
        return jobset

    def delete(self, jobset: JobSet, pause: Callable[[], None]) -> None:
        """For a command of the page, which first waits if a reader would. Pods end later."""
        while not jobset.deleted and self.must_wait(jobset.id):
            pause()
        self._delete([jobset])

    def remove(self, jobsets: Sequence[JobSet]) -> None:
        """With no grace. Returns once their processes have ended."""
        with self._lock:
            for pod in (pod for jobset in jobsets for pod in jobset.pods):
                pod.grace_seconds = 0
            self._delete(jobsets)
            threads = [self._threads[jobset.id] for jobset in jobsets if jobset.id in self._threads]
        for thread in threads:
            thread.join()

    def _delete(self, jobsets: Sequence[JobSet]) -> None:
        with self._lock:
            for jobset in jobsets:
                if jobset.phase == "running" and jobset.failed_host:
                    jobset.enter("failed")
                self.look_for_hidden_failure(jobset)  # now, since the deletion itself makes commands fail
                jobset.deleted = True
            self._admit()

    def look_for_hidden_failure(self, jobset: JobSet) -> None:
        """In one that is stopped before its end, at which it would otherwise be found."""
        if jobset.phase == "running" and not jobset.deleted and not jobset.failed_host:
            self._read_reports(jobset)

    def _read_reports(self, jobset: JobSet) -> None:
        jobset.hidden_failure = self.runner.hidden_failure(jobset)
        jobset.unset_variables = self.runner.unset_variables(jobset)

    def retry_mounts(self) -> None:
        """Start the workload that lacked its RAM disks, if it now has them."""
        with self._lock:
            for jobset in self.listed():
                if jobset.phase == "stuck" and not self.closing.is_set():
                    self._start(jobset)

    def blocker(self, jobset: JobSet) -> JobSet | None:
        """The workload that can never start and that keeps this one from ending, which may be itself."""
        rivals = [other for other in self.listed() if other is jobset or (other.spec.on_tpus and jobset.spec.on_tpus)]
        stuck = next((other for other in rivals if other.phase == "stuck"), None)
        return None if jobset.finished else stuck

    def workloads(self) -> list[Workload]:
        return [self._report(jobset) for jobset in self.jobsets]

    def _report(self, jobset: JobSet) -> Workload:
        spec, state = jobset.spec, jobset.state
        reason, fix = (jobset.reason, jobset.fix) if state == "failed" else ("", "")
        if state == "running" and (stuck := self.blocker(jobset)):
            reason, fix = f'it is queued behind "{stuck.spec.name}", which can never start', "Delete that one first."
        logs = {pod.host: self.runner.log(jobset, pod.host) for pod in jobset.pods if pod.host}
        flag = "--command" * (jobset.is_rehearsed and bool(spec.image_flag)) if jobset.image_id else spec.image_flag
        failed_host = jobset.failed_host if state in ("failed", "running") else ""
        if jobset.hidden_failure:
            failed_host, reason, fix = jobset.hidden_failure
        # One that never ran was submitted wrongly, as with an image that is not there.
        cause: Cause = "gap" if jobset.is_our_fault else "page" if reason and not failed_host else "workload"
        return Workload(
            *(jobset.id, spec.name, spec.launcher, state, reason, fix, flag, logs, failed_host),
            unset_variables=jobset.unset_variables,
            is_queued=jobset.phase == "queued",
            lost_every_pod=jobset.lost_every_pod and not jobset.hidden_failure,
            cause=cause,
        )

    def _admit(self) -> None:
        while not self.closing.is_set() and (jobset := self._next()):
            self._launch(jobset)

    def _next(self) -> JobSet | None:
        waiting = [jobset for jobset in self.listed() if jobset.phase == "queued"]
        holders = [*self.terminating(), *(jobset for jobset in self.listed() if jobset.phase in ("running", "stuck"))]
        if any(jobset.spec.on_tpus for jobset in holders):
            waiting = [jobset for jobset in waiting if not jobset.spec.on_tpus]
        return max(waiting, key=lambda jobset: PRIORITIES.split().index(jobset.spec.priority), default=None)

    def _launch(self, jobset: JobSet) -> None:
        if jobset.phase != "queued" or not jobset.pods:
            self._create_pods(jobset)
        for pod in jobset.pods:
            pod.started = time.time()
        if jobset.image_id and self.instead_of_running:
            self.instead_of_running(jobset)
        else:
            self._start(jobset)

    def _start(self, jobset: JobSet) -> None:
        if jobset.image_id:
            jobset.reason = jobset.fix = ""
            try:
                if jobset.spec.ramdisk:
                    self.runner.driver.require_disks()
            except Failure as failure:
                jobset.reason, jobset.fix = failure.message, failure.fix
        jobset.enter("stuck" if jobset.reason else "running")
        if jobset.phase == "running":
            self._threads[jobset.id] = threading.Thread(target=self._supervise, args=[jobset], daemon=True)
            self._threads[jobset.id].start()

    def _create_pods(self, jobset: JobSet) -> None:
        spec, pods = jobset.spec, []
        nodes = self.pool.nodes[: spec.pods] if spec.on_tpus else [HEAD_NODE] * (spec.pods or 1)
        places = [(spec.job, index, node, f"host-{index}") for index, node in enumerate(nodes)]
        if spec.pathways:
            places = [(PATHWAYS_HEAD, 0, HEAD_NODE, PATHWAYS_HEAD)]
            places += [(PATHWAYS_WORKER, index, node, "") for index, node in enumerate(self.pool.nodes)]
        for job, index, node, host in places:
            suffix = "".join(random.SystemRandom().choices("bcdfghjklmnpqrstvwxz2456789", k=5))
            name = "-".join([jobset.job_name(job), *[str(index)] * spec.is_indexed, suffix])
            pods.append(pod := Pod(spec.name if spec.kind == "Pod" else name, job, index, node, host))
            if host:
                log = self.runner.log(jobset, host)
                log.parent.mkdir(parents=True, exist_ok=True)
                log.touch()
                pod.log_start = log.stat().st_size
        if spec.kind == "JobSet":  # whose jobs are made anew
            jobset.patched_deadline = None
        jobset.pods, jobset.failed_host, jobset.lost_every_pod, jobset.overdue = pods, "", False, None

    def _supervise(self, jobset: JobSet) -> None:
        spec = jobset.spec
        try:
            while (failed := Attempt(self.runner, jobset, self.closing).run()) and self._may_restart(jobset, failed):
                jobset.restarts += 1
                jobset.fix, jobset.is_our_fault = "", False
                self._create_pods(jobset)
            has_failed = failed is not None
        except Failure as failure:
            jobset.reason, jobset.fix, has_failed = failure.message, failure.fix, True
        except NotModelled as gap:
            jobset.reason, jobset.fix, has_failed, jobset.is_our_fault = str(gap), gap.fix, True, True
        except (OSError, ValueError) as error:
            jobset.reason, has_failed = f"its hosts could not be started: {error}", True
            jobset.is_our_fault = True
        with self._lock:
            del self._threads[jobset.id]
            if spec.restarts_always and not has_failed and all(pod.status == 0 for pod in jobset.pods):
                jobset.reason = (
                    "its command ended, and starting it again, as restartPolicy Always asks, is not modelled"
                )
                jobset.fix = "Give it restartPolicy: Never, or kubectl run's --restart=Never."
                has_failed = jobset.is_our_fault = True
            if has_failed:
                jobset.enter("failed")
            elif all(pod.status == 0 for pod in jobset.pods if pod.host):
                self._read_reports(jobset)
                jobset.enter("completed")
            if spec.pathways and jobset.finished:
                jobset.pods = [pod for pod in jobset.pods if pod.host]
            self._admit()

    def _may_restart(self, jobset: JobSet, failed: Pod) -> bool:
        spec = jobset.spec
        if jobset.deleted or self.closing.is_set() or jobset.restarts >= spec.max_restarts:
            return False
        if jobset.overdue:
            return jobset.overdue == "pod" or (jobset.overdue == "job" and spec.restarts_when_overdue)
        return spec.restart_on is None or failed.status in spec.restart_on
