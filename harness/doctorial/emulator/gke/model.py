"""What a launcher asks for, and what has become of it."""

from __future__ import annotations

import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from doctorial.emulator import names
from doctorial.emulator.gke.pool import Pool
from doctorial.results.workloads import WorkloadState

PATHWAYS_HEAD, PATHWAYS_WORKER = "pathways-head", "worker"

# A "stuck" workload was admitted, and holds the slice, but its pods can never start.
Phase = Literal["queued", "running", "stuck", "completed", "failed"]


@dataclass(frozen=True)
class Spec:
    name: str
    launcher: str
    command: str  # for `bash -c`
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
    deleted: bool = False
    grace_seconds: int | None = None  # given with its deletion, in place of the workload's
    lost: bool = False  # with its node, so with no grace


@dataclass
class JobSet:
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

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> JobSet:
        return cls(**{**data, "spec": Spec(**data["spec"]), "pods": [Pod(**pod) for pod in data["pods"]]})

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
