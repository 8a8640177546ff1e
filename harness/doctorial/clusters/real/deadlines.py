"""The deadlines with which the cluster itself ends a workload, so that the cap holds after the harness is killed."""

from datetime import datetime
from typing import Any

from doctorial.clusters.real.kinds import PLAIN, Json, dig

QUEUE_LABEL, TIME_LABEL = "kueue.x-k8s.io/queue-name", "kueue.x-k8s.io/max-exec-time-seconds"
# A PathwaysJob passes its labels to its JobSet. Of a Deployment, Kueue queues only each pod.
TIMED_BY_KUEUE = (*PLAIN, "PathwaysJob", "RayJob", "RayCluster")
FIELD = "activeDeadlineSeconds"
NO_RESTART = {"name": "doctorialDeadline", "action": "FailJobSet", "onJobFailureReasons": ["DeadlineExceeded"]}
LONGEST = 2**31 - 1  # Kueue and pods hold it in 32 bits
# How far a deadline may be from its share before it is moved, as parts of that share.
MAY_BE_LATE, MAY_BE_EARLY = 0.02, 0.25


def add_deadline(manifest: Json, seconds: int) -> list[str]:
    """Changes the manifest, and returns the names of what it set. A deadline of its own that is shorter stays."""
    kind, labels, added = manifest.get("kind"), dig(manifest, "metadata", "labels") or {}, []
    is_queued = QUEUE_LABEL in labels and kind in TIMED_BY_KUEUE
    if is_queued and _shorten(labels, TIME_LABEL, str(seconds)):
        added.append(TIME_LABEL)  # Kueue counts the time since admission, over restarts and preemptions too
    specs = [manifest["spec"]] if kind in ("Job", "Pod") else []
    if kind == "JobSet":
        jobs = list(_job_specs(manifest).values())
        policy = dig(manifest, "spec", "failurePolicy") or {}
        # A restart would bring new Jobs, each with the whole time again. What a page's own deadline does is its own.
        if policy.get("maxRestarts") and not any(spec.get(FIELD) for spec in jobs):
            policy["rules"] = [NO_RESTART, *(policy.get("rules") or [])]
            added.append("a rule against restarting after a deadline")
        specs = [] if is_queued else jobs
    if [spec for spec in specs if _shorten(spec, FIELD, seconds)]:
        added.append(FIELD)
    return added


def needs_timer(found: Json) -> bool:
    """Whether it takes no deadline itself, and Kueue gives it none."""
    kind, labels = found.get("kind"), dig(found, "metadata", "labels") or {}
    return kind not in PLAIN and not (kind in TIMED_BY_KUEUE and {QUEUE_LABEL, TIME_LABEL} <= labels.keys())


def keep_deadline(change: Json, current: Json, *, is_whole: bool) -> None:
    """Puts what was added to `current` into a later change of it, since the cluster would refuse to take it out.

    A change that is not whole is a merge patch, which leaves out what it does not touch, but has each list whole.
    """

    def keep(part: Any, old: Any, key: str, *, is_whole: bool = is_whole) -> None:
        if isinstance(part, dict) and (seconds := dig(old, key)) and (is_whole or key in part):
            _shorten(part, key, seconds)

    keep(dig(change, "metadata", "labels"), dig(current, "metadata", "labels"), TIME_LABEL)
    keep(change.get("spec"), current.get("spec"), FIELD)
    for name, spec in _job_specs(change).items():
        keep(spec, _job_specs(current).get(name), FIELD, is_whole=True)
    policy = dig(change, "spec", "failurePolicy") or {}
    if _has_rule(dig(current, "spec", "failurePolicy")) and not _has_rule(policy) and (is_whole or "rules" in policy):
        policy["rules"] = [NO_RESTART, *(policy.get("rules") or [])]


def own_deadline(manifest: Json) -> int:
    """The shortest that the page has set, if any."""
    specs = [manifest.get("spec"), *_job_specs(manifest).values()]
    return min((int(seconds) for spec in specs if (seconds := dig(spec, FIELD))), default=0)


def moved_deadline(runner: Json, workload: Json, *, share: float, most: int, now: float) -> int | None:
    """The deadline that ends a Job or pod of the workload after `share` more seconds, unless it has about that one.

    Kueue's label and a JobSet's templates cannot be changed, but a Job's deadline can, and a pod's can be shortened.
    """
    started, current = dig(runner, "status", "startTime"), dig(runner, "spec", FIELD)
    has_run = now - datetime.fromisoformat(started).timestamp() if started and not dig(runner, "spec", "suspend") else 0
    template = _job_specs(workload).get(dig(runner, "metadata", "labels", "jobset.sigs.k8s.io/replicatedjob-name"))
    wanted = max(1, int(min(has_run + share, most, dig(template, FIELD) or most)))
    is_late = not current or current > wanted + 1 + MAY_BE_LATE * share
    is_early = current and current < wanted - MAY_BE_EARLY * share and runner.get("kind") != "Pod"
    return wanted if is_late or is_early else None


def _shorten(part: Json, key: str, seconds: int | str) -> bool:
    """Whether it was set. A value that the cluster will refuse is left for it to refuse."""
    own = part.get(key)
    if own is None or (str(own).isdecimal() and int(own) > int(seconds)):
        part[key] = seconds
        return True
    return False


def _job_specs(jobset: Json) -> dict[str, Json]:
    jobs = dig(jobset, "spec", "replicatedJobs") or []
    return {job.get("name"): spec for job in jobs if (spec := dig(job, "template", "spec"))}


def _has_rule(policy: Json | None) -> bool:
    return any(rule.get("name") == NO_RESTART["name"] for rule in dig(policy, "rules") or [])
