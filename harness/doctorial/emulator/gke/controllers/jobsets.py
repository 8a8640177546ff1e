"""The JobSet controller: makes the Jobs, and ends or restarts them together."""

import hashlib

from doctorial.emulator.gke.cluster import Cluster
from doctorial.emulator.gke.controllers.collector import delete
from doctorial.emulator.gke.controllers.jobs import DEADLINE_EXCEEDED, stop_pods
from doctorial.emulator.gke.controllers.parts import expire, part_of
from doctorial.emulator.gke.controllers.placement import pods_at_once
from doctorial.emulator.gke.controllers.shrinking import jobset_as_run
from doctorial.emulator.gke.kinds import JOB, JOBSET, SERVICE, Json
from doctorial.emulator.gke.objects import (
    EXCLUSIVE,
    JOBSET_LABEL,
    annotations_of,
    changed,
    condition_of,
    is_deleted,
    labels_of,
    name_of,
    namespace_of,
    outcome_of,
    status_of,
    uid_of,
    with_condition,
)

ATTEMPT, ROLE = f"{JOBSET_LABEL}restart-attempt", f"{JOBSET_LABEL}replicatedjob-name"


def run_jobsets(cluster: Cluster) -> None:
    for jobset in cluster.store.of_kind(JOBSET):
        if is_deleted(jobset):
            continue
        jobs = [job for job in cluster.store.owned_by(uid_of(jobset), JOB) if not is_deleted(job)]
        jobset = changed(jobset, "status", restarts=status_of(jobset).get("restarts", 0))
        if outcome_of(jobset):
            _delete_jobs(cluster, [job for job in jobs if not outcome_of(job)], condition_of(jobset, "Failed"))
            expire(cluster, jobset)
        else:
            cluster.store.put(_advance(cluster, jobset_as_run(cluster, jobset), jobs) | {"spec": jobset["spec"]})


def _advance(cluster: Cluster, jobset: Json, jobs: list[Json]) -> Json:
    if failed := next((job for job in jobs if condition_of(job, "Failed")), None):
        return _after_failure(cluster, _with_counts(jobset, jobs), failed, jobs)
    if _has_succeeded(jobset, jobs):
        return _with_counts(_finished(jobset, "Completed", "AllJobsCompleted", "jobset completed successfully"), jobs)
    return _keep_going(cluster, _with_counts(jobset, jobs))


def _delete_jobs(cluster: Cluster, jobs: list[Json], failure: Json) -> None:
    for job in jobs:
        is_sudden = bool(failure) and failure["reason"] != DEADLINE_EXCEEDED
        stop_pods(cluster, cluster.pods_of(uid_of(job)), after_failure=is_sudden)
        delete(cluster.store, job, in_foreground=True)


def _finished(jobset: Json, state: str, reason: str, message: str) -> Json:
    return changed(with_condition(jobset, state, reason=reason, message=message), "status", terminalState=state)


def _after_failure(cluster: Cluster, jobset: Json, failed: Json, jobs: list[Json]) -> Json:
    policy, failure, status = jobset["spec"].get("failurePolicy"), condition_of(failed, "Failed"), status_of(jobset)
    which = f"(first failed job: {name_of(failed)})"
    if policy is None:
        return _finished(jobset, "Failed", "FailedJobs", f"jobset failed due to one or more job failures {which}")
    rules = (
        rule
        for rule in policy.get("rules", [])
        if _allows(rule.get("onJobFailureReasons"), failure["reason"])
        and _allows(rule.get("targetReplicatedJobs"), labels_of(failed)[ROLE])
    )
    action = next((rule["action"] for rule in rules), "RestartJobSet")
    if action == "FailJobSet":
        message = f"applying FailJobSet failure policy action {which}"
        return _finished(jobset, "Failed", "FailJobSetFailurePolicyAction", message)
    counted = status.get("restartsCountTowardsMax", 0) + (action == "RestartJobSet")
    if counted > policy.get("maxRestarts", 0):
        message = f"jobset failed due to reaching max number of restarts {which}"
        return _finished(jobset, "Failed", "ReachedMaxRestarts", message)
    _delete_jobs(cluster, jobs, failure)
    return changed(jobset, "status", restarts=status["restarts"] + 1, restartsCountTowardsMax=counted or None)


def _allows(listed: list[str] | None, value: str) -> bool:
    return not listed or value in listed


def _has_succeeded(jobset: Json, jobs: list[Json]) -> bool:
    policy = jobset["spec"].get("successPolicy", {})
    roles = jobset["spec"].get("replicatedJobs", [])
    targets = {role["name"]: role for role in roles if _allows(policy.get("targetReplicatedJobs"), role["name"])}
    needed = 1 if policy.get("operator") == "Any" else sum(role.get("replicas", 1) for role in targets.values())
    return sum(labels_of(job)[ROLE] in targets and bool(condition_of(job, "Complete")) for job in jobs) >= needed


def _is_ready(job: Json) -> bool:
    up = status_of(job).get("ready", 0) + status_of(job).get("succeeded", 0)
    return not outcome_of(job) and up >= pods_at_once(job["spec"])


def _with_counts(jobset: Json, jobs: list[Json]) -> Json:
    counts = []
    for role in jobset["spec"].get("replicatedJobs", []):
        own = [job for job in jobs if labels_of(job)[ROLE] == role["name"]]
        counts.append(
            {
                "name": role["name"],
                "ready": sum(map(_is_ready, own)),
                "active": sum(bool(status_of(job).get("active")) for job in own),
                "suspended": sum(bool(job["spec"].get("suspend")) for job in own),
                "succeeded": sum(bool(condition_of(job, "Complete")) for job in own),
                "failed": sum(bool(condition_of(job, "Failed")) for job in own),
            }
        )
    return changed(jobset, "status", replicatedJobsStatus=counts)


def _keep_going(cluster: Cluster, jobset: Json) -> Json:
    store, is_suspended = cluster.store, bool(jobset["spec"].get("suspend"))
    if any(map(is_deleted, store.owned_by(uid_of(jobset), JOB))):
        return jobset  # until the pods of the last attempt have ended
    _add_service(cluster, jobset)
    number = 0
    for role in jobset["spec"].get("replicatedJobs", []):
        must_wait = is_suspended or not _has_turn(jobset, role)
        for index in range(role.get("replicas", 1)):
            if job := store.get(JOB, f"{name_of(jobset)}-{role['name']}-{index}", namespace_of(jobset)):
                if uid_of(jobset) == job["metadata"].get("ownerReferences", [{}])[0].get("uid"):
                    is_held = is_suspended or (must_wait and job["spec"]["suspend"])
                    store.put(changed(job, "spec", suspend=is_held))
            elif is_suspended or not must_wait:
                store.add(changed(_new_job(jobset, role, index, number + index), "spec", suspend=is_suspended))
        number += role.get("replicas", 1)
    if is_suspended:
        return with_condition(jobset, "Suspended", reason="SuspendedJobs", message="jobset is suspended")
    if condition_of(jobset, "Suspended"):
        return with_condition(jobset, "Suspended", False, reason="ResumeJobs", message="jobset is resumed")
    return jobset


def _has_turn(jobset: Json, role: Json) -> bool:
    roles = jobset["spec"]["replicatedJobs"]
    needs = {other["name"]: other["status"] for other in role.get("dependsOn", [])}
    if jobset["spec"].get("startupPolicy", {}).get("startupPolicyOrder") == "InOrder":
        needs = {other["name"]: "Ready" for other in roles[: roles.index(role)]}
    return all(
        count["succeeded"] + count["ready"] * (needs[other["name"]] == "Ready") >= other.get("replicas", 1)
        for other, count in zip(roles, status_of(jobset)["replicatedJobsStatus"], strict=True)
        if other["name"] in needs
    )


def subdomain_of(jobset: Json) -> str:
    """Empty if its pods have no names in DNS."""
    network = jobset["spec"].get("network", {})
    return (network.get("subdomain") or name_of(jobset)) if network.get("enableDNSHostnames", True) else ""


def _add_service(cluster: Cluster, jobset: Json) -> None:
    if (name := subdomain_of(jobset)) and not cluster.store.get(SERVICE, name, namespace_of(jobset)):
        wanted = {"type": "ClusterIP", "clusterIP": "None", "publishNotReadyAddresses": True}
        selector = {"selector": {f"{JOBSET_LABEL}jobset-name": name_of(jobset)}}
        cluster.store.add(part_of(jobset, SERVICE, {"spec": wanted | selector}, {}, {}, name=name))


def _new_job(jobset: Json, role: Json, index: int, number: int) -> Json:
    name, roles = f"{name_of(jobset)}-{role['name']}-{index}", jobset["spec"]["replicatedJobs"]
    own = {
        "jobset-name": name_of(jobset),
        "jobset-uid": uid_of(jobset),
        "replicatedjob-name": role["name"],
        "replicatedjob-replicas": role.get("replicas", 1),
        "global-replicas": sum(other.get("replicas", 1) for other in roles),
        "job-index": index,
        "job-global-index": number,
        "job-key": hashlib.sha1(f"{namespace_of(jobset)}/{name}".encode(), usedforsecurity=False).hexdigest(),
        "restart-attempt": status_of(jobset)["restarts"],
    }
    if leader := jobset["spec"].get("coordinator"):
        place = f"{leader['replicatedJob']}-{leader.get('jobIndex', 0)}-{leader.get('podIndex', 0)}"
        own["coordinator"] = f"{name_of(jobset)}-{place}.{subdomain_of(jobset)}"
    labels = {JOBSET_LABEL + key: str(value) for key, value in own.items()}
    exclusive = annotations_of(role["template"]).get(EXCLUSIVE) or annotations_of(jobset).get(EXCLUSIVE)
    annotations = labels | ({EXCLUSIVE: exclusive} if exclusive else {})
    job = part_of(jobset, JOB, role["template"], labels, annotations, name=name)

    wanted, pod = job["spec"], job["spec"]["template"]
    pod = changed(pod, "metadata", labels=labels_of(pod) | labels, annotations=annotations_of(pod) | annotations)
    pod = changed(pod, "spec", subdomain=subdomain_of(jobset) or pod["spec"].get("subdomain"))
    sizes = {"parallelism": 1, "completions": 1} if not wanted.keys() & {"parallelism", "completions"} else {}
    return changed(job, "spec", template=pod, completionMode=wanted.get("completionMode", "Indexed"), **sizes)
