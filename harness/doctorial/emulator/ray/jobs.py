"""Ray's jobs, as its own job manager reports them.

`ray job submit --no-wait` ends with 0 whatever becomes of the job, so such a job is a workload, to be judged.
"""

import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from doctorial.emulator.ray.fleet import Fleet
from doctorial.emulator.web import Request, Response
from doctorial.results.ledger import Ledger
from doctorial.results.workloads import Workload, WorkloadState

SERVICE = "ray-jobs"
STATES: dict[str, WorkloadState] = {"SUCCEEDED": "succeeded", "FAILED": "failed", "STOPPED": "deleted"}


@dataclass
class Job:
    name: str
    address: str  # of its cluster's head
    state: WorkloadState = "running"
    message: str = ""
    log: Path | None = None


class Jobs:
    def __init__(self, fleet: Fleet, ledger: Ledger) -> None:
        self._fleet, self._ledger = fleet, ledger
        self._latest: dict[str, Job] = {}  # by name
        self._judged: list[Job] = []
        self.must_wait: Callable[[str], bool] = lambda _: False  # before a command may stop the one with this id

    def answer(self, request: Request, service: str, news: str) -> Response:
        """`pod/_ray_jobs.py` sends the news."""
        match news, json.loads(request.query["value"]):
            case "changed", [address, name, status, message]:
                if name not in self._latest or (status == "PENDING" and self._latest[name].state != "running"):
                    self._latest[name] = Job(name, address)
                    detail = "unless it came from `ray job submit --no-wait`, only a step's own status tells"
                    self._ledger.note("not checked", "how each Ray job ends", detail)
                job = self._latest[name]
                self._find_log(job)
                job.state, job.message = STATES.get(status, "running"), message
            case "left-running", [_, name] if name in self._latest:
                self._judged.append(self._latest[name])
            case "must-wait", [_, *names]:
                meant = (one for one in self.workloads() if one.name in names or not names)
                return Response(body=b"yes" if any(self.must_wait(one.id) for one in meant) else b"")
            case "ray-stopped", [address]:
                for job in list(self._latest.values()):
                    if job.address == address and job.state == "running":
                        job.state = "deleted"
        return Response()

    def workloads(self) -> list[Workload]:
        return [self._workload(number, job) for number, job in enumerate(list(self._judged), 1)]

    def _workload(self, number: int, job: Job) -> Workload:
        self._find_log(job)
        if (
            job.state == "running"
            and job.address
            and not ((host := self._fleet.host_at(job.address)) and host.container)
        ):
            job.state = "deleted"
        reason = job.message.partition(", last available logs")[0] if job.state != "succeeded" else ""
        logs = {"driver": job.log} if job.log else {}
        return Workload(f"ray-job-{number}", job.name, "ray", job.state, reason, logs=logs)

    def _find_log(self, job: Job) -> None:
        if host := self._fleet.host_at(job.address):
            job.log = host.keep_log(f"job-driver-{job.name}.log") or job.log
