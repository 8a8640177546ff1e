"""What the harness knows of a workload beyond its objects. It outlasts them, and their cluster."""

import itertools
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple

from doctorial.emulator.gke.kinds import Json
from doctorial.emulator.gke.objects import name_of, namespace_of, uid_of
from doctorial.results.records import Cause
from doctorial.results.workloads import Workload, WorkloadState
from doctorial.shell.pod_failures import first_hidden, reports_in
from doctorial.shell.reports import Report

# A "stuck" one can never start. A server is "completed" while it is ready.
Phase = Literal["queued", "running", "stuck", "completed", "failed"]


@dataclass
class Trouble:
    """Why a pod cannot start, or why it failed."""

    reason: str
    fix: str = ""
    cause: Cause = "page"
    flag: Literal["", "image", "command"] = ""  # what a launcher's flag gave, if that is at fault
    is_mendable: bool = False  # as when a Secret is missing, which the page's next command may make
    follows_status: bool = False  # it adds to "host-0 exited with status 1", and does not replace it
    since: float = field(default_factory=time.time)


class Host(NamedTuple):
    """A place in a workload. The pods that hold it in turn add to one log."""

    name: str
    log: Path
    reports: Path  # of its present pod's scripts


@dataclass
class Submission:
    """One JobSet, Job, Deployment or pod that no controller made. Change it only within `Cluster.changing`."""

    id: str
    uid: str
    kind: str
    name: str
    namespace: str
    cluster: str  # its key
    launcher: str
    image_flag: str  # the launcher's flag that named the image
    phase: Phase = "running"
    deleted: bool = False
    hosts: dict[str, str] = field(default_factory=dict)  # the uid of each one's latest pod

    # What the kubelet knows and a pod's status does not show, by the pod's uid.
    obstacles: dict[str, Trouble] = field(default_factory=dict)  # the scheduler's is under the workload's own uid
    explanations: dict[str, Trouble] = field(default_factory=dict)
    settled: set[str] = field(default_factory=set)  # those that have been up for a while, and are done with starting
    is_rehearsed: bool = False

    taken: dict[str, str] = field(default_factory=dict)  # how the page took each pod away, such as "was deleted"
    is_server: bool = False  # it never ends, so it is judged by becoming ready
    trouble: Trouble | None = None
    failed_host: str = ""
    failed_pod: str = ""
    failures: int = 0  # how often a host has failed, though it may have been started again
    dying_host: str = ""  # it has failed, and the cluster will show that once its peers have had their last words
    lost_every_pod: bool = False  # to the page's `kubectl delete pods`, which is why it failed
    # The host, reason and fix of a failure that a pod's script hid. It fails the page, but the cluster never shows it.
    hidden_failure: tuple[str, str, str] | None = None
    unset_variables: list[str] = field(default_factory=list)
    peaks: dict[str, int] = field(default_factory=dict)  # the most memory that each host has used
    shortage: Trouble | None = None  # a host ran out of this machine's memory, which ends the workload for good

    @property
    def finished(self) -> bool:
        return self.phase in ("completed", "failed")

    @property
    def state(self) -> WorkloadState:
        if self.hidden_failure or self.phase in ("failed", "stuck"):
            return "failed"
        if self.phase == "completed":
            return "admitted" if self.is_rehearsed else "succeeded"
        return "deleted" if self.deleted else "running"


class Submissions(list[Submission]):
    """Those of all clusters."""

    def __init__(self, logs: Path, saved: list[Submission]) -> None:
        super().__init__(saved)
        self._logs, self._numbers = logs, itertools.count(len(saved) + 1)
        self.must_wait: Callable[[str], bool] = lambda _: False  # before a command may delete the one with this id

    def open(self, body: Json, cluster: str, launcher: str, image_flag: str) -> Submission:
        names = f"{next(self._numbers)}-{name_of(body)}", uid_of(body), body["kind"], name_of(body), namespace_of(body)
        self.append(submission := Submission(*names, cluster, launcher, image_flag))
        return submission

    def with_uid(self, uid: str) -> Submission | None:
        return next((one for one in self if one.uid == uid), None)

    def host(self, submission: Submission, name: str) -> Host:
        folder = self._logs / submission.id
        return Host(name, folder / f"{name}.log", folder / f"{name}.failures")

    def read_reports(self, submission: Submission) -> None:
        """Of its present pods. Those of an attempt that was restarted do not count."""
        hosts = [self.host(submission, name) for name in sorted(submission.hosts, key=lambda name: (len(name), name))]
        reports = {host: _reported(host) for host in hosts}
        hidden = (first_hidden(host.name, found, host.log.read_bytes) for host, found in reports.items())
        submission.hidden_failure = submission.hidden_failure or next(filter(None, hidden), None)
        variables = {report.extra for found in reports.values() for report in found if report.kind == "variable"}
        submission.unset_variables = sorted(variables)

    def look_for_hidden_failure(self, submission: Submission) -> None:
        """In a server, or in one that is stopped before its end, at which it would otherwise be found."""
        is_up = submission.phase == "running" or (submission.is_server and submission.phase == "completed")
        if is_up and not (submission.deleted or submission.failed_host or submission.dying_host):
            self.read_reports(submission)

    def report(self, submission: Submission, delay: Trouble | None = None, *, is_blocked: bool = False) -> Workload:
        """`delay` is what keeps it running."""
        state = submission.state
        trouble = (submission.trouble if state == "failed" else delay) or Trouble("", cause="workload")
        failed_host = (submission.failed_host or submission.dying_host) if state in ("failed", "running") else ""
        if submission.hidden_failure:
            failed_host, reason, fix = submission.hidden_failure
            trouble = Trouble(reason, fix, "workload")
        flags = {"image": submission.image_flag, "command": "--command" * bool(submission.image_flag), "": ""}
        return Workload(
            *(submission.id, submission.name, submission.launcher, state, trouble.reason, trouble.fix),
            blamed_flag=flags[trouble.flag],
            logs={name: self.host(submission, name).log for name in submission.hosts},
            failed_host=failed_host,
            unset_variables=submission.unset_variables,
            is_queued=submission.phase == "queued",
            is_blocked=is_blocked,
            failures=submission.failures,
            lost_every_pod=submission.lost_every_pod and not submission.hidden_failure,
            cause=trouble.cause,
            peak_bytes=sum(list(submission.peaks.values())),
        )


def _reported(host: Host) -> list[Report]:
    return reports_in(host.reports.read_text("utf-8", errors="replace")) if host.reports.exists() else []
