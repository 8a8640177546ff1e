"""Makes a command that deletes an unfinished workload wait for its end, as a reader would."""

import time
from collections.abc import Callable
from dataclasses import replace

from doctorial.runner.workloads import IF_STOPPED, WorkloadWatch
from doctorial.shell.bash import UNWIND_SECONDS
from doctorial.shell.verdict import Fault

# A command that waits asks many times a second, until the Ctrl-C with which its step is stopped.
STILL_WAITING_SECONDS = 2 * UNWIND_SECONDS


class Deletions:
    def __init__(self, workloads: WorkloadWatch, has_stopped: Callable[[], bool]) -> None:
        """Nothing waits once `has_stopped`, so that cleanup frees the slice at once."""
        self._workloads, self._has_stopped = workloads, has_stopped
        self._awaited, self._asked_at = "", float("-inf")

    def must_wait(self, workload_id: str) -> bool:
        """The cluster asks this from its own threads."""
        if self._has_stopped() or any(self._workloads.faults()):
            return False
        if workload := next((one for one in self._workloads.awaited() if one.id == workload_id), None):
            why = f" ({workload.reason})" if workload.reason else ""
            self._awaited = f'workload "{workload.name}" to end{why}'
            self._asked_at = time.monotonic()
        return workload is not None

    def explain(self, fault: Fault) -> Fault:
        if fault.cause != "timeout" or time.monotonic() - self._asked_at > STILL_WAITING_SECONDS:
            return fault
        message = f"{fault.message}, waiting for {self._awaited} before deleting it"
        return replace(
            fault, message=message, fix=f"{IF_STOPPED} If a reader waits for it, raise this step's timeout=."
        )
