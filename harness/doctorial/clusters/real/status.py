"""What a workload, its pods and its place in Kueue's queue say. Runs nothing."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from doctorial.clusters.real.kinds import Json, dig

LABELS = "jobset.sigs.k8s.io/"
HOST_JOBS = ("slice-job", "main-job")  # xpk's and gcluster's
ENDINGS = ("Failed", "Completed", "Complete", "Succeeded")
QUEUE_ENTRIES, QUEUE_ENTRY_LABEL = "workloads.kueue.x-k8s.io", "kueue.x-k8s.io/job-uid"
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


def uid_of(found: Json | None) -> str:
    """Empty for one that is gone, or on its way."""
    return "" if dig(found, "metadata", "deletionTimestamp") else dig(found, "metadata", "uid") or ""


def created(found: Json) -> float:
    return datetime.fromisoformat(found["metadata"]["creationTimestamp"]).timestamp()


def condition(found: Json, kind: str, status: str = "True") -> Json | None:
    conditions = dig(found, "status", "conditions") or []
    return next((one for one in conditions if (one.get("type"), one.get("status")) == (kind, status)), None)


def outcome(found: Json) -> Json | None:
    """Once it has ended: whether it `has_failed`, and the cluster's `reason` and `message` where it gives them."""
    if found.get("kind") == "Pod":
        phase = dig(found, "status", "phase")
        return {**found["status"], "has_failed": phase == "Failed"} if phase in ("Succeeded", "Failed") else None
    if found.get("kind") == "RayJob":  # which has no conditions, and is Complete after a job that was stopped too
        said = found.get("status") or {}
        has_ended = said.get("jobDeploymentStatus") in ("Complete", "Failed", "ValidationFailed")
        return {**said, "has_failed": said.get("jobStatus") != "SUCCEEDED"} if has_ended else None
    ended = next(filter(None, (condition(found, ending) for ending in ENDINGS)), None)
    return {**ended, "has_failed": ended["type"] == "Failed"} if ended else None


def is_queued(found: Json) -> bool:
    return bool(dig(found, "spec", "suspend") or dig(found, "spec", "schedulingGates"))


def has_started(pods: Sequence[Json]) -> bool:
    """Whether the own command of any of them has, though it may be waiting to start again."""
    statuses = (one for pod in pods for one in dig(pod, "status", "containerStatuses") or [])
    return any(dig(one, "state", "running") is not None or _has_run(one) for one in statuses)


def _has_run(status: Json) -> bool:
    return any(dig(status, key, "terminated") for key in ("state", "lastState"))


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
    index = (annotations | labels).get("batch.kubernetes.io/job-completion-index")
    job, replica = labels.get(f"{LABELS}replicatedjob-name"), labels.get(f"{LABELS}job-index", "0")
    if not job:
        return str(pod["metadata"]["name"]) if index is None else f"host-{index}"
    index = pod["metadata"]["name"] if index is None else index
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


def may_restart(found: Json) -> bool:
    """Whether it may still succeed after one of its containers has failed."""
    if found.get("kind") == "Pod":
        return dig(found, "spec", "restartPolicy") != "Never"
    if found.get("kind") == "Job":
        return dig(found, "spec", "backoffLimit") != 0
    if found.get("kind") != "JobSet":
        return True
    allowed = dig(found, "spec", "failurePolicy", "maxRestarts") or 0
    return (dig(found, "status", "restarts") or 0) < allowed


def crash_loop(pod: Json) -> str:
    """Why a server's pod, or a pod of its own, will never end, though it fails: nothing limits its restarts."""
    for one in dig(pod, "status", "containerStatuses") or []:
        code = dig(one, "lastState", "terminated", "exitCode")
        if code and dig(one, "state", "waiting", "reason") == "CrashLoopBackOff":
            return f"{one['name']} keeps ending with status {code}"
    return ""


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
