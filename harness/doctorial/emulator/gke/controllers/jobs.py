"""The Job controller. It replaces a failed pod at once, where Kubernetes would back off for ten seconds or more."""

import itertools

from doctorial.emulator.gke.cluster import Cluster
from doctorial.emulator.gke.controllers.collector import UNCOUNTED, delete, finalizers_of, grace_of, without_finalizer
from doctorial.emulator.gke.controllers.parts import expire, part_of
from doctorial.emulator.gke.controllers.shrinking import job_as_run
from doctorial.emulator.gke.kinds import JOB, POD, Json
from doctorial.emulator.gke.objects import (
    COMPLETION_INDEX,
    changed,
    condition_of,
    container_statuses,
    has_ended,
    is_deleted,
    labels_of,
    moment_of,
    name_of,
    outcome_of,
    status_of,
    timestamp,
    uid_of,
    with_condition,
)
from doctorial.emulator.gke.store import LONGEST_NAME_START

DEFAULT_BACKOFF_LIMIT = 6
SHORT_GRACE_SECONDS = 2  # for hosts that have lost their mesh. Nobody waits for what they do
DEADLINE_EXCEEDED = "DeadlineExceeded"
MESSAGES = {
    "BackoffLimitExceeded": "Job has reached the specified backoff limit",
    DEADLINE_EXCEEDED: "Job was active longer than specified deadline",
    "PodFailurePolicy": "A pod failed in a way that matches a FailJob rule",
    "CompletionsReached": "Reached expected number of succeeded pods",
}


def run_jobs(cluster: Cluster) -> None:
    for job in cluster.store.of_kind(JOB):
        if is_deleted(job):
            continue
        if "selector" not in job["spec"]:
            job = changed(job, "spec", selector={"matchLabels": {"batch.kubernetes.io/controller-uid": uid_of(job)}})
        job = _count_ended_pods(cluster, job)
        if outcome_of(job):
            expire(cluster, cluster.store.put(job))
            continue
        job = _advance(cluster, job, _live_pods(cluster, job))
        active = [pod for pod in _live_pods(cluster, job) if not is_deleted(pod)]
        ready = sum(bool(condition_of(pod, "Ready")) for pod in active)
        cluster.store.put(changed(job, "status", active=len(active) or None, ready=ready))


def stop_pods(cluster: Cluster, pods: list[Json], *, after_failure: bool) -> None:
    for pod in pods:
        if not is_deleted(pod) and not has_ended(pod):
            delete(cluster.store, pod, grace=min(grace_of(pod), SHORT_GRACE_SECONDS) if after_failure else None)


def _live_pods(cluster: Cluster, job: Json) -> list[Json]:
    return [pod for pod in cluster.store.owned_by(uid_of(job), POD) if not has_ended(pod)]


def _count_ended_pods(cluster: Cluster, job: Json) -> Json:
    pods = [pod for pod in cluster.store.owned_by(uid_of(job), POD) if has_ended(pod)]
    if not (pods := [pod for pod in pods if UNCOUNTED in finalizers_of(pod)]):
        return job
    done, counts = _completed_indexes(job), {name: status_of(job).get(name, 0) for name in ("succeeded", "failed")}
    for pod in pods:
        cluster.store.put(without_finalizer(pod, UNCOUNTED))
        if status_of(pod)["phase"] == "Succeeded":
            counts["succeeded"] += 1
            done |= _indexes_of([pod])
        elif not job["spec"].get("suspend") and (action := _action_for(job, pod)) != "Ignore":
            counts["failed"] += 1
            job = _doomed(job, "PodFailurePolicy") if action == "FailJob" else job
    numbers = {name: number or None for name, number in counts.items()}
    return changed(job, "status", completedIndexes=_as_ranges(done) or None, **numbers)


def _action_for(job: Json, failed: Json) -> str:
    for rule in job["spec"].get("podFailurePolicy", {}).get("rules", []):
        if wanted := rule.get("onExitCodes"):
            named = (one for one in container_statuses(failed) if wanted.get("containerName") in (None, one["name"]))
            codes = filter(None, (one["state"].get("terminated", {}).get("exitCode") for one in named))
            if any((code in wanted["values"]) == (wanted["operator"] == "In") for code in codes):
                return rule["action"]
        if any(condition_of(failed, wanted["type"]) for wanted in rule.get("onPodConditions", [])):
            return rule["action"]
    return "Count"


def _doomed(job: Json, reason: str) -> Json:
    if condition_of(job, "FailureTarget") or outcome_of(job):
        return job
    return with_condition(job, "FailureTarget", reason=reason, message=MESSAGES[reason])


def _advance(cluster: Cluster, job: Json, live: list[Json]) -> Json:
    wanted, status = job_as_run(cluster, job["spec"]), status_of(job)
    if wanted.get("suspend") and not condition_of(job, "FailureTarget"):
        stop_pods(cluster, live, after_failure=False)
        job = changed(job, "status", startTime=None)
        return with_condition(job, "Suspended", reason="JobSuspended", message="Job suspended")
    if condition_of(job, "Suspended"):
        job = with_condition(job, "Suspended", False, reason="JobResumed", message="Job resumed")
    job = changed(job, "status", startTime=status.get("startTime") or timestamp())

    if reason := _reason_to_fail(cluster, job, live):
        job = _doomed(job, reason)
    if doom := condition_of(job, "FailureTarget"):
        stop_pods(cluster, live, after_failure=doom["reason"] != DEADLINE_EXCEEDED)
        return job if live else with_condition(job, "Failed", reason=doom["reason"], message=doom["message"])

    succeeded, parallelism = status.get("succeeded", 0), wanted.get("parallelism", 1)
    # With no number of completions, the first pod that succeeds says that the work is done.
    left = wanted["completions"] - succeeded if "completions" in wanted else 0 if succeeded else parallelism
    if left <= 0 and not live and (succeeded or "completions" in wanted):
        why = {"reason": "CompletionsReached", "message": MESSAGES["CompletionsReached"]}
        job = with_condition(with_condition(job, "SuccessCriteriaMet", True, **why), "Complete", True, **why)
        return changed(job, "status", completionTime=timestamp())
    taken = _completed_indexes(job) | _indexes_of(live)
    free = (index for index in itertools.count() if index not in taken)
    for index in itertools.islice(free, max(min(parallelism, left) - len(live), 0)):
        cluster.store.add(_new_pod(job, index if wanted.get("completionMode") == "Indexed" else None))
    return job


def _reason_to_fail(cluster: Cluster, job: Json, live: list[Json]) -> str:
    limit = job["spec"].get("backoffLimit", DEFAULT_BACKOFF_LIMIT)
    restarts = sum(one["restartCount"] for pod in live for one in container_statuses(pod))
    restarts *= job["spec"]["template"]["spec"].get("restartPolicy") == "OnFailure"
    if status_of(job).get("failed", 0) > limit or restarts >= max(limit, 1):
        return "BackoffLimitExceeded"
    seconds = job["spec"].get("activeDeadlineSeconds")
    if seconds is not None and cluster.is_due(moment_of(status_of(job)["startTime"]) + seconds):
        return DEADLINE_EXCEEDED
    return ""


def _new_pod(job: Json, index: int | None) -> Json:
    name, template = name_of(job), job["spec"]["template"]
    own = {"job-name": name, "controller-uid": uid_of(job)}
    labels = own | {f"batch.kubernetes.io/{key}": value for key, value in own.items()}
    if index is None:
        return part_of(job, POD, template, labels, {}, generateName=f"{name}-", finalizers=[UNCOUNTED])
    place, end = {COMPLETION_INDEX: str(index)}, f"-{index}-"
    start = name[: LONGEST_NAME_START - len(end)] + end
    pod = part_of(job, POD, template, labels | place, place, generateName=start, finalizers=[UNCOUNTED])
    source = {"fieldRef": {"apiVersion": "v1", "fieldPath": f"metadata.labels['{COMPLETION_INDEX}']"}}
    variable = {"name": "JOB_COMPLETION_INDEX", "valueFrom": source}
    containers = {
        group: [_with_variable(container, variable) for container in pod["spec"][group]]
        for group in ("initContainers", "containers")
        if group in pod["spec"]
    }
    return changed(pod, "spec", hostname=f"{name}-{index}", **containers)


def _with_variable(container: Json, variable: Json) -> Json:
    own = container.get("env", [])
    return container if any(one["name"] == variable["name"] for one in own) else container | {"env": [*own, variable]}


def _indexes_of(pods: list[Json]) -> set[int]:
    return {int(labels_of(pod)[COMPLETION_INDEX]) for pod in pods if COMPLETION_INDEX in labels_of(pod)}


def _completed_indexes(job: Json) -> set[int]:
    spans = (span.split("-") for span in status_of(job).get("completedIndexes", "").split(",") if span)
    return {index for span in spans for index in range(int(span[0]), int(span[-1]) + 1)}


def _as_ranges(indexes: set[int]) -> str:
    """As Kubernetes writes them: 0,1 and 3-5."""
    runs = itertools.groupby(enumerate(sorted(indexes)), lambda pair: pair[1] - pair[0])
    spans = [[str(index) for _, index in run] for _, run in runs]
    return ",".join(f"{span[0]}-{span[-1]}" if len(span) > 2 else ",".join(span) for span in spans)
