"""What a manifest asks for, and what has become of it."""

from __future__ import annotations

import time
import uuid
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from doctorial.emulator import names
from doctorial.emulator.gke.pool import Pool
from doctorial.results.workloads import WorkloadState

Json = dict[str, Any]
PATHWAYS_HEAD, PATHWAYS_WORKER = "pathways-head", "worker"
QUEUE_LABEL, QUEUE = "kueue.x-k8s.io/queue-name", "multislice-queue"
MAX_EXEC_LABEL = "kueue.x-k8s.io/max-exec-time-seconds"

# A "stuck" workload was admitted, and holds the slice, but its pods can never start.
Phase = Literal["queued", "running", "stuck", "completed", "failed"]
# Whose deadline it is: Kueue's label, or the activeDeadlineSeconds of the Job or of its pods.
Deadline = Literal["queue", "job", "pod"]


@dataclass(frozen=True)
class Spec:
    """The part of a workload's manifest that decides how it runs."""

    name: str
    launcher: str
    command: str  # for `shell -c`
    image: str
    image_flag: str  # the launcher's flag that named the image
    job: str  # the replicated job of the hosts, unless this is a Pathways workload
    container: str
    labels: dict[str, str]  # of the JobSet, and of the pods on TPU nodes
    variables: dict[str, str] = field(default_factory=dict)
    pathways: bool = False
    priority: str = "medium"
    max_restarts: int = 0
    restart_on: list[int] | None = None  # the exit statuses that restart it; None for any
    grace_seconds: int = 30
    ttl_seconds: int | None = None
    ramdisk: str = ""  # where the hosts mount their node's RAM disk
    tpu_type: str = names.TPU_TYPE  # the scheduler sets it to the cluster's
    kind: str = "JobSet"  # or Job, or Pod
    shell: str = "bash"
    words: list[str] = field(default_factory=list)  # a command that is no shell's script, which `command` spells
    follows_entrypoint: bool = False  # it has no command, so the image's ENTRYPOINT comes first
    pods: int | None = None  # None for one on each host of the slice
    on_tpus: bool = True
    is_indexed: bool = True
    restarts_always: bool = False
    deadlines: dict[Deadline, int] = field(default_factory=dict)  # in seconds
    restarts_when_overdue: bool = False  # after its job's deadline

    @property
    def pool(self) -> Pool:
        return Pool(self.tpu_type)


@dataclass
class Pod:
    name: str
    job: str  # the replicated job
    index: int
    node: str
    host: str  # names its log; empty for a Pathways worker, which has no process
    log_start: int = 0  # earlier pods of this host wrote what comes before
    started: float = field(default_factory=time.time)
    ended: float | None = None
    status: int | None = None
    message: str = ""  # what it wrote to its termination log
    deleted: bool = False
    grace_seconds: int | None = None  # given with its deletion, in place of the workload's
    lost: bool = False  # with its node, so with no grace
    root: str = ""  # the folder that stands for / where it is not contained


@dataclass
class JobSet:
    """One workload. A plain Job, or a pod of its own, is kept as a JobSet of one job."""

    id: str
    spec: Spec
    image_id: str = ""
    phase: Phase = "queued"
    deleted: bool = False
    is_rehearsed: bool = False
    pods: list[Pod] = field(default_factory=list)
    restarts: int = 0
    reason: str = ""
    fix: str = ""
    failed_host: str = ""
    lost_every_pod: bool = False  # to the page's `kubectl delete pods`, which is why it failed
    is_our_fault: bool = False  # this machine could not run it
    # The host, reason and fix of a failure that a pod's script hid. It fails the page, but the cluster never shows it.
    hidden_failure: Sequence[str] | None = None
    unset_variables: Sequence[str] = ()
    created: float = field(default_factory=time.time)
    changed: float = field(default_factory=time.time)
    manifest: Json = field(default_factory=dict)  # as it arrived
    patched_deadline: int | None = None  # of its present jobs, in place of the manifest's
    overdue: Deadline | None = None  # the one that has stopped its pods

    @classmethod
    def from_json(cls, data: Json) -> JobSet:
        return cls(**{**data, "spec": Spec(**data["spec"]), "pods": [Pod(**pod) for pod in data["pods"]]})

    @property
    def uid(self) -> str:
        return str(uuid.uuid5(uuid.NAMESPACE_OID, f"{self.id} {self.created}"))

    @property
    def job_specs(self) -> dict[str, Json]:
        """The manifest's, by replicated job."""
        wanted = self.manifest["spec"]
        if self.spec.kind == "JobSet":
            return {job["name"]: job["template"]["spec"] for job in wanted["replicatedJobs"]}
        return {self.spec.job: wanted if self.spec.kind == "Job" else {"template": self.manifest}}

    @property
    def deadlines(self) -> dict[Deadline, int]:
        return self.spec.deadlines | ({"job": self.patched_deadline} if self.patched_deadline else {})

    def job_name(self, job: str) -> str:
        return f"{self.spec.name}-{job}-0" if self.spec.kind == "JobSet" else self.spec.name

    @property
    def finished(self) -> bool:
        return self.phase in ("completed", "failed")

    @property
    def state(self) -> WorkloadState:
        if self.hidden_failure:
            return "failed"
        if self.phase == "completed":
            return "admitted" if self.is_rehearsed else "succeeded"
        if self.phase in ("failed", "stuck") or not self.image_id:
            return "failed"
        return "deleted" if self.deleted else "running"

    def enter(self, phase: Phase) -> None:
        self.phase, self.changed = phase, time.time()
