"""What a JobSet, its pods and its place in Kueue's queue say. Runs nothing."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from doctorial.clusters.real.kube import Json
from doctorial.tools.tool import GRACE_SECONDS

LABELS = "jobset.sigs.k8s.io/"
HOST_JOBS = ("slice-job", "main-job")  # xpk's and gcluster's
CHIPS = ("google.com/tpu", "nvidia.com/gpu")
PULLING = ("ErrImagePull", "ImagePullBackOff")
NEVER_PULLED = ("InvalidImageName", "ErrImageNeverPull")
# A pull that failed for any other reason, such as a busy registry, may work at the kubelet's next try.
NO_SUCH_IMAGE = re.compile(r"not found|NotFound|manifest unknown|denied|unauthorized|forbidden|no match for", re.I)


@dataclass(frozen=True)
class Container:
    pod: str
    name: str
    host: str  # names its log, and stays the same when the pod is replaced
    state: str  # "waiting", "running" or "terminated"
    details: Json


def dig(found: Any, *keys: str) -> Any:
    for key in keys:
        found = found.get(key) if isinstance(found, dict) else None
    return found


def uid_of(jobset: Json | None) -> str:
    """Empty for one that is gone, or on its way."""
    return "" if dig(jobset, "metadata", "deletionTimestamp") else dig(jobset, "metadata", "uid") or ""


def created(found: Json) -> float:
    return datetime.fromisoformat(found["metadata"]["creationTimestamp"]).timestamp()


def condition(found: Json, kind: str, status: str = "True") -> Json | None:
    conditions = dig(found, "status", "conditions") or []
    return next((one for one in conditions if (one.get("type"), one.get("status")) == (kind, status)), None)


def is_over(jobset: Json) -> bool:
    return bool(condition(jobset, "Completed") or condition(jobset, "Failed"))


def pod_specs(jobset: Json) -> Iterator[tuple[int, Json]]:
    """Each kind of pod, and how many there are."""
    for job in dig(jobset, "spec", "replicatedJobs") or []:
        spec = dig(job, "template", "spec") or {}
        yield job.get("replicas", 1) * spec.get("parallelism", 1), dig(spec, "template", "spec") or {}


def chips(jobset: Json) -> int:
    return sum(
        count * int(dig(container, "resources", "limits", kind) or 0)
        for count, spec in pod_specs(jobset)
        for container in spec.get("containers", [])
        for kind in CHIPS
    )


def grace_seconds(jobset: Json) -> int:
    return max((spec.get("terminationGracePeriodSeconds", GRACE_SECONDS) for _, spec in pod_specs(jobset)), default=0)


def scripts(jobset: Json) -> list[str]:
    """What each container runs."""
    found = (container for _, spec in pod_specs(jobset) for container in spec.get("containers", []))
    return [" ".join(map(str, [*(one.get("command") or []), *(one.get("args") or [])])) for one in found]


def containers(pods: Sequence[Json]) -> list[Container]:
    found = []
    for pod in pods:
        main = pod["spec"]["containers"][0]["name"]
        for key in ("containerStatuses", "initContainerStatuses"):
            for status in dig(pod, "status", key) or []:
                host = _host(pod) + ("" if status["name"] == main else f"-{status['name']}")
                state, details = next(iter((status.get("state") or {"waiting": {}}).items()))
                if key == "initContainerStatuses" and state == "terminated":
                    details = {}  # a sidecar is killed when its pod's work is done
                found.append(Container(pod["metadata"]["name"], status["name"], host, state, details or {}))
    return sorted(found, key=lambda container: container.host)


def _host(pod: Json) -> str:
    labels, annotations = (pod["metadata"].get(key) or {} for key in ("labels", "annotations"))
    job, replica = labels.get(f"{LABELS}replicatedjob-name", "pod"), labels.get(f"{LABELS}job-index", "0")
    index = (annotations | labels).get("batch.kubernetes.io/job-completion-index", pod["metadata"]["name"])
    host = job if job == "pathways-head" else f"{'host' if job in HOST_JOBS else job}-{index}"
    return host if replica == "0" else f"slice-{replica}-{host}"


def first_failure(found: Sequence[Container]) -> tuple[str, str] | None:
    """The host that failed first, and how. Among those of one second, one that was killed is the less likely cause."""
    failed = [one for one in found if one.state == "terminated" and one.details.get("exitCode")]
    if not failed:
        return None
    first = min(failed, key=lambda one: (one.details.get("finishedAt") or "", one.details["exitCode"] in (137, 143)))
    why = ", out of memory" if first.details.get("reason") == "OOMKilled" else ""
    return first.host, f"{first.host} ended with status {first.details['exitCode']}{why}"


def of_this_attempt(jobset: Json, pods: Sequence[Json]) -> list[Json]:
    """After a restart, the pods that caused it are still there for their grace period."""
    attempt = str(dig(jobset, "status", "restarts") or 0)
    return [pod for pod in pods if dig(pod, "metadata", "labels", f"{LABELS}restart-attempt") in (None, attempt)]


def may_restart(jobset: Json) -> bool:
    allowed = dig(jobset, "spec", "failurePolicy", "maxRestarts") or 0
    return (dig(jobset, "status", "restarts") or 0) < allowed


def bad_image(found: Sequence[Container]) -> str:
    """Why the pods can never start, if that is certain."""
    for one in (one for one in found if one.state == "waiting"):
        reason, message = one.details.get("reason"), one.details.get("message", "")
        if reason in NEVER_PULLED or (reason in PULLING and NO_SUCH_IMAGE.search(message)):
            return f"its image cannot be pulled: {message or reason}"
    return ""


def why_pending(pods: Sequence[Json], found: Sequence[Container]) -> str:
    if unplaced := next(filter(None, (condition(pod, "PodScheduled", "False") for pod in pods)), None):
        return f"no node can take its pods: {unplaced.get('message', '')}"
    if waiting := next((one for one in found if one.state == "waiting"), None):
        details = ": ".join(filter(None, map(waiting.details.get, ("reason", "message"))))
        return f"{waiting.host} has not started: {details}"
    return "" if pods else "it has no pods"


def why_queued(entries: Sequence[Json]) -> str:
    refusals = (condition(entry, "QuotaReserved", "False") for entry in entries)
    message = next((refusal.get("message") for refusal in refusals if refusal), "")
    return f"it is queued: {message}" if message else "it is queued, and Kueue has not admitted it"
