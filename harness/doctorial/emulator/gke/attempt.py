"""One start of a workload's pods: the kubelets' part, from their first process to their last."""

import functools
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor

from doctorial.emulator.gke.model import MAX_EXEC_LABEL, JobSet, Pod
from doctorial.emulator.gke.pods import PodRunner
from doctorial.emulator.logging.containers import Container
from doctorial.emulator.serving import reserved_port
from doctorial.processes.activity import cpu_seconds, family
from doctorial.text import plural

POLL_SECONDS = 0.02
KILLED, TERMINATED = 128 + signal.SIGKILL, 128 + signal.SIGTERM
# The grace of hosts that have lost their mesh, and of all when the session ends. Nobody waits for what they do.
SHORT_GRACE_SECONDS = 2.0
# Hosts tend to fail for one reason at about one time. Those still at work get this long to log that reason too.
LAST_WORDS_SECONDS = 5.0
IDLE_SECONDS = 0.3


def stop_together(containers: list[Container], grace: float) -> None:
    threads = [threading.Thread(target=container.stop, args=[grace]) for container in containers]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()


class Attempt:
    def __init__(self, runner: PodRunner, jobset: JobSet, closing: threading.Event) -> None:
        self._runner, self._jobset, self._closing = runner, jobset, closing
        self._running: list[tuple[Pod, Container]] = []
        self._asked_to_end: dict[str, float] = {}  # when each pod was sent SIGTERM

    def run(self) -> Pod | None:
        """Run the pods until all succeed, one fails or the workload is cancelled. Returns the one that failed."""
        jobset, driver = self._jobset, self._runner.driver
        with reserved_port() as port:
            try:
                if jobset.spec.ramdisk:
                    driver.mount(f"127.0.0.1:{port}")
                pods = [pod for pod in jobset.pods if pod.host]
                with ThreadPoolExecutor() as pool:
                    starts = list(pool.map(functools.partial(self._runner.prepare, jobset, port), pods))
                self._running.extend((pod, start()) for pod, start in zip(pods, starts, strict=True))
                if failed := self._watch():
                    jobset.reason, jobset.failed_host = self._explain(failed), failed.host
                    if gap := self._runner.gap(jobset, failed):
                        jobset.reason, jobset.is_our_fault = f"{jobset.reason}: {gap}", True
                        jobset.fix = gap.fix or "Give the step only=real."
                    jobset.lost_every_pod = all(pod.deleted and not pod.lost for pod, _ in self._running)
                    self._hear_last_words()
            finally:
                self._stop()
                if jobset.spec.ramdisk:
                    driver.unmount()
        return failed

    def _replicate(self) -> None:
        if self._jobset.spec.on_tpus:
            self._runner.driver.replicate()

    def _watch(self) -> Pod | None:
        while not self._closing.is_set():
            self._check_deadlines()
            for pod, container in self._running:
                if pod.ended is None:
                    self._tend(pod, container)
            self._replicate()
            pods = [pod for pod, _ in self._running]
            is_terminating = any(pod.ended is None and self._is_deleted(pod) for pod in pods)
            if not is_terminating and self._jobset.deleted:
                return None
            if not is_terminating and any(pod.status for pod in pods):
                # A CPU host fails when its peer is killed, where a TPU host would hang. The peer is the cause.
                return max((pod for pod in pods if pod.status), key=lambda pod: (pod.deleted, pod.status == KILLED))
            if all(pod.ended for pod in pods):
                return None
            self._closing.wait(POLL_SECONDS)
        return None

    def _check_deadlines(self) -> None:
        jobset = self._jobset
        for owner, seconds in jobset.deadlines.items():
            is_per_attempt = owner == "pod" or (owner == "job" and jobset.spec.kind == "JobSet")
            start = jobset.pods[0].started if is_per_attempt else jobset.changed  # which is when it began to run
            if time.time() - start >= seconds and not jobset.deleted:
                jobset.overdue = jobset.overdue or owner

    def _tend(self, pod: Pod, container: Container) -> None:
        if pod.lost:
            container.stop(0)
        elif self._is_deleted(pod):
            if pod.name not in self._asked_to_end:
                self._asked_to_end[pod.name] = time.monotonic()
                container.child.send_signal(signal.SIGTERM)  # as in a container, the first process must pass it on
            grace = self._jobset.spec.grace_seconds if pod.grace_seconds is None else pod.grace_seconds
            if time.monotonic() - self._asked_to_end[pod.name] >= grace:
                container.stop(0)
        if (status := container.poll()) is not None:
            pod.message = self._runner.termination_message(self._jobset, pod)
            # A deleted pod did not succeed, whatever status it chose.
            pod.status = KILLED if pod.lost else status or (TERMINATED if self._is_deleted(pod) else 0)
            pod.ended = time.time()

    def _is_deleted(self, pod: Pod) -> bool:
        return pod.deleted or self._jobset.deleted or bool(self._jobset.overdue)

    def _explain(self, failed: Pod) -> str:
        if overdue := self._jobset.overdue:
            setting = MAX_EXEC_LABEL if overdue == "queue" else "activeDeadlineSeconds"
            return f"it outlasted its {setting}, {self._jobset.deadlines[overdue]}"
        restarts = self._jobset.restarts
        how = "lost its node" if failed.lost else "was deleted" if failed.deleted else ""
        after = f" after {plural(restarts, 'restart')}" if restarts else ""
        return f"{failed.host} {how or f'exited with status {failed.status}'}{after}"

    def _hear_last_words(self) -> None:
        start = busy_at = time.monotonic()
        used = 0.0
        while alive := [container for _, container in self._running if container.poll() is None]:
            self._replicate()
            if (now := time.monotonic()) - start > LAST_WORDS_SECONDS or now - busy_at > IDLE_SECONDS:
                return
            total = cpu_seconds(process for container in alive for process in family(container.child))
            if abs(total - used) > 0.025:
                used, busy_at = total, time.monotonic()
            if self._jobset.deleted or self._closing.wait(0.05):
                return

    def _stop(self) -> None:
        jobset = self._jobset
        stop_together(
            [container for _, container in self._running], min(jobset.spec.grace_seconds, SHORT_GRACE_SECONDS)
        )
        for pod, container in self._running:
            if pod.ended is None:
                pod.status, pod.ended = container.poll() or (0 if jobset.failed_host else TERMINATED), time.time()
        with ThreadPoolExecutor() as pool:  # also a pod whose machine opened, and whose command could not start
            list(pool.map(functools.partial(self._runner.remove, jobset), jobset.pods))
