"""Workloads as the Kubernetes objects that kubectl shows."""

import time
import uuid
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

from doctorial.emulator.checkpointing import configuration
from doctorial.emulator.gke.model import QUEUE, QUEUE_LABEL, JobSet, Json, Pod
from doctorial.emulator.gke.pool import HEAD_NODE, Pool


@dataclass(frozen=True)
class Item:
    """One object, its row in `kubectl get`, and what it stands for."""

    body: Json
    columns: dict[str, object]
    jobset: JobSet | None = None
    pod: Pod | None = None

    @property
    def name(self) -> str:
        return self.body["metadata"]["name"]

    @property
    def workload(self) -> JobSet | None:
        """The one that this object is, where it is not just a part of one."""
        return self.jobset if self.jobset and self.jobset.uid == self.body["metadata"]["uid"] else None


@dataclass(frozen=True)
class Kind:
    title: str  # as in a manifest
    version: str  # with its group
    short: str
    items: Callable[[list[JobSet]], Iterator[Item]] | None = None  # None for the cluster's own objects

    @property
    def name(self) -> str:
        return self.title.lower()

    @property
    def group(self) -> str:
        return self.version.rpartition("/")[0]

    @property
    def root(self) -> str:
        return f"/{'apis' if self.group else 'api'}/{self.version}"

    @property
    def singular(self) -> str:
        return f"{self.name}.{self.group}".rstrip(".")

    @property
    def plural(self) -> str:
        return f"{self.name}s.{self.group}".rstrip(".")


def timestamp(moment: float) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(moment))


def age(since: float) -> str:
    seconds = int(time.time() - since)
    return f"{seconds}s" if seconds < 120 else f"{seconds // 60}m"


def body(version: str, kind: str, name: str, created: float, labels: Json, spec: Json, status: Json) -> Json:
    metadata = {"name": name, "namespace": "default", "creationTimestamp": timestamp(created), "labels": labels}
    metadata["uid"] = uid_from(f"{kind} {name}")
    return {"apiVersion": version, "kind": kind, "metadata": metadata, "spec": spec, "status": status}


def uid_from(text: str) -> str:
    return str(uuid.uuid5(uuid.NAMESPACE_OID, text))


def condition(kind: str, holds: bool = True, **details: str) -> Json:
    return {"type": kind, "status": str(holds), **details}


def queue_status(jobset: JobSet) -> tuple[str, str]:
    """Kueue's latest condition, and its message."""
    if is_deactivated(jobset):
        return "Evicted", "The workload is deactivated due to exceeding the maximum execution time"
    return {
        "queued": ("QuotaReserved", "couldn't assign flavors to pod set: insufficient unused quota for google.com/tpu"),
        "completed": ("Finished", "jobset completed successfully"),
        "failed": ("Finished", "jobset failed due to a failed job"),
    }.get(jobset.phase, ("Admitted", "The workload is admitted"))


def is_queued_by_kueue(jobset: JobSet) -> bool:
    return QUEUE_LABEL in jobset.manifest["metadata"].get("labels", {})


def is_suspended(jobset: JobSet) -> bool:
    return is_queued_by_kueue(jobset) and (jobset.phase == "queued" or is_deactivated(jobset))


def is_deactivated(jobset: JobSet) -> bool:
    """Kueue does not fail what outlasts its label. It suspends it for good."""
    return jobset.finished and jobset.overdue == "queue"


def as_stored(jobset: JobSet, status: Json) -> Json:
    """Its manifest, with what the API server adds."""
    added = {"namespace": "default", "creationTimestamp": timestamp(jobset.created), "uid": jobset.uid}
    metadata = {"labels": {}, **jobset.manifest["metadata"], **added}
    return jobset.manifest | {"metadata": metadata, "status": status}


def owner(jobset: JobSet) -> list[Json]:
    name = {"apiVersion": jobset.manifest["apiVersion"], "kind": jobset.spec.kind, "name": jobset.spec.name}
    return [name | {"uid": jobset.uid, "controller": True}]


def job_uid(jobset: JobSet, job: str) -> str:
    return jobset.uid if jobset.spec.kind == "Job" else uid_from(f"{jobset.uid} {job} {jobset.restarts}")


def job_labels(jobset: JobSet, job: str) -> Json:
    if jobset.spec.kind != "JobSet":
        return {}
    own = {"jobset-name": jobset.spec.name, "jobset-uid": jobset.uid, "replicatedjob-name": job, "job-index": "0"}
    own["restart-attempt"] = str(jobset.restarts)
    return {f"jobset.sigs.k8s.io/{name}": value for name, value in own.items()}


def pod_labels(jobset: JobSet, pod: Pod) -> Json:
    labels = jobset.job_specs[pod.job]["template"].get("metadata", {}).get("labels", {}) | job_labels(jobset, pod.job)
    if jobset.spec.kind == "Pod":
        return labels
    of_job = {"job-name": jobset.job_name(pod.job), "controller-uid": job_uid(jobset, pod.job)}
    labels |= of_job | {f"batch.kubernetes.io/{name}": value for name, value in of_job.items()}
    return labels | ({"batch.kubernetes.io/job-completion-index": str(pod.index)} if jobset.spec.is_indexed else {})


def jobsets(found: list[JobSet]) -> Iterator[Item]:
    for jobset in (jobset for jobset in found if jobset.spec.kind == "JobSet"):
        state = jobset.phase.title() if jobset.finished and not is_deactivated(jobset) else ""
        status: Json = {"restarts": jobset.restarts, "conditions": [condition("Suspended")] * is_suspended(jobset)}
        if state:
            reason = "FailedJobs" if state == "Failed" else "AllJobsCompleted"
            status |= {"conditions": [condition(state, reason=reason, message=queue_status(jobset)[1])]}
            status |= {"terminalState": state}
        made = as_stored(jobset, status)
        made["spec"] = made["spec"] | {"suspend": is_suspended(jobset)}
        completed = "True" if state == "Completed" else ""
        columns = {"TERMINALSTATE": state, "RESTARTS": jobset.restarts, "COMPLETED": completed}
        columns |= {"SUSPENDED": str(is_suspended(jobset)).lower(), "AGE": age(jobset.created)}
        yield Item(made, columns, jobset)


def job_status(jobset: JobSet, job: str) -> tuple[str, Json]:
    """The STATUS column, and the status."""
    statuses = [pod.status for pod in jobset.pods if pod.job == job]
    failures = sum(map(bool, statuses)) + jobset.restarts * (jobset.spec.kind == "Job")
    counts = {"succeeded": statuses.count(0), "failed": failures, "active": statuses.count(None)}
    state = {"completed": "Complete", "failed": "Failed"}.get(jobset.phase, "Running")
    state = "Suspended" if is_suspended(jobset) else state
    why = {"reason": "DeadlineExceeded" if jobset.overdue == "job" else "BackoffLimitExceeded"}
    conditions = [condition(state, True, **(why if state == "Failed" else {}))] * (state != "Running")
    status: Json = {name: number for name, number in counts.items() if number} | {"conditions": conditions}
    return state, status | ({"startTime": timestamp(jobset.pods[0].started)} if jobset.pods else {})


def jobs(found: list[JobSet]) -> Iterator[Item]:
    for jobset in (jobset for jobset in found if jobset.spec.kind != "Pod"):
        for job, wanted in jobset.job_specs.items():
            state, status = job_status(jobset, job)
            wanted = wanted | ({"activeDeadlineSeconds": jobset.patched_deadline} if jobset.patched_deadline else {})
            if jobset.spec.kind == "Job":
                made = as_stored(jobset, status)
                made["spec"] = wanted | {"suspend": is_suspended(jobset)}
            elif any(pod.job == job for pod in jobset.pods):
                labels = job_labels(jobset, job)
                made = body("batch/v1", "Job", jobset.job_name(job), jobset.created, labels, wanted, status)
                made["metadata"] |= {"uid": job_uid(jobset, job), "ownerReferences": owner(jobset)}
            else:
                continue
            done = f"{status.get('succeeded', 0)}/{wanted.get('completions', 1)}"
            columns: Json = {"STATUS": state, "COMPLETIONS": done, "DURATION": age(jobset.created)}
            yield Item(made, columns | {"AGE": age(jobset.created)}, jobset)


def pod_state(jobset: JobSet, pod: Pod) -> tuple[str, str, Json]:
    """The phase, the STATUS column and the container's state."""
    if jobset.phase == "queued":
        return "Pending", "Pending", {}
    if jobset.phase == "stuck" and pod.host:
        reason = "ContainerCreating" if jobset.image_id else "ImagePullBackOff"
        return "Pending", reason, {"waiting": {"reason": reason, "message": jobset.reason}}
    if pod.status is None:
        return (
            "Running",
            "Terminating" if pod.deleted or jobset.deleted else "Running",
            {"running": {"startedAt": timestamp(pod.started)}},
        )
    phase, reason = ("Failed", "Error") if pod.status else ("Succeeded", "Completed")
    ending = {"reason": reason, "exitCode": pod.status, "finishedAt": timestamp(pod.ended or time.time())}
    return phase, reason, {"terminated": ending | ({"message": pod.message} if pod.message else {})}


def pod_body(jobset: JobSet, pod: Pod, status: Json) -> Json:
    template = jobset.job_specs[pod.job]["template"]
    placed = template["spec"] | ({} if jobset.phase == "queued" else {"nodeName": pod.node})
    if jobset.spec.kind == "Pod":
        made = as_stored(jobset, status) | {"spec": placed}
    else:
        made = body("v1", "Pod", pod.name, pod.started, pod_labels(jobset, pod), placed, status)
        job = {"apiVersion": "batch/v1", "kind": "Job", "name": jobset.job_name(pod.job), "controller": True}
        made["metadata"]["ownerReferences"] = [job | {"uid": job_uid(jobset, pod.job)}]
        if annotations := template.get("metadata", {}).get("annotations"):
            made["metadata"]["annotations"] = annotations
    if pod.deleted or jobset.deleted:
        made["metadata"]["deletionTimestamp"] = timestamp(time.time())
    return made


def pods(found: list[JobSet]) -> Iterator[Item]:
    for jobset in found:
        for pod in jobset.pods:
            is_deleted = pod.deleted or jobset.deleted or jobset.overdue in ("queue", "job")
            if is_deleted and (pod.ended or jobset.finished):
                continue
            phase, shown, state = pod_state(jobset, pod)
            ready, name = phase == "Running", jobset.job_specs[pod.job]["template"]["spec"]["containers"][0]["name"]
            conditions = [condition("Initialized"), condition("Ready", ready), condition("ContainersReady", ready)]
            status = {"phase": phase, "conditions": [*conditions, condition("PodScheduled")]}
            status["containerStatuses"] = [{"name": name, "ready": ready, "restartCount": 0, "state": state}]
            if jobset.phase == "queued":
                why = {"reason": "Unschedulable", "message": "Insufficient google.com/tpu"}
                status = {"phase": phase, "conditions": [condition("PodScheduled", False, **why)]}
            elif jobset.overdue == "pod" and phase == "Failed":
                status["reason"] = shown = "DeadlineExceeded"
            columns = {"READY": f"{int(ready)}/1", "STATUS": shown, "RESTARTS": 0, "AGE": age(pod.started)}
            yield Item(pod_body(jobset, pod, status), columns, jobset, pod)


def workloads(found: list[JobSet]) -> Iterator[Item]:
    for jobset in filter(is_queued_by_kueue, found):
        name = f"{jobset.spec.kind.lower()}-{jobset.spec.name}-{jobset.id.partition('-')[0]:0>5}"
        admitted, finished = not is_suspended(jobset), jobset.finished and not is_deactivated(jobset)
        waiting = {} if admitted else {"reason": "Pending", "message": queue_status(jobset)[1]}
        conditions = [condition("QuotaReserved", admitted, **waiting), *[condition("Admitted")] * admitted]
        conditions += [condition("Finished", message=queue_status(jobset)[1])] * finished
        why = {"reason": "DeactivatedDueToMaximumExecutionTimeExceeded", "message": queue_status(jobset)[1]}
        conditions += [condition("Evicted", True, **why)] * is_deactivated(jobset)
        spec = {"queueName": QUEUE, "priorityClassName": jobset.spec.priority, "active": not is_deactivated(jobset)}
        made = body("kueue.x-k8s.io/v1beta1", "Workload", name, jobset.created, {}, spec, {"conditions": conditions})
        made["metadata"] |= {"labels": {"kueue.x-k8s.io/job-uid": jobset.uid}, "ownerReferences": owner(jobset)}
        columns: Json = {"QUEUE": QUEUE, "RESERVED IN": "cluster-queue" * admitted}
        columns |= {"ADMITTED": "True" * admitted, "FINISHED": "True" * finished, "AGE": age(jobset.created)}
        yield Item(made, columns, jobset)


def nodes(pool: Pool) -> Iterator[Item]:
    for name in (HEAD_NODE, *pool.nodes):
        status: Json = {"conditions": [condition("Ready")]}
        if name != HEAD_NODE:
            status |= {key: {"google.com/tpu": str(pool.slice.chips_per_host)} for key in ("capacity", "allocatable")}
        spec = {"taints": [configuration.TPU_TAINT]} if name != HEAD_NODE else {}
        made = body("v1", "Node", name, time.time() - 3600, pool.labels(name), spec, status)
        del made["metadata"]["namespace"]
        yield Item(made, {"STATUS": "Ready", "ROLES": "<none>", "AGE": "60m", "VERSION": "v1.33.0"})


def configurations(found: Iterable[configuration.Configuration]) -> Iterator[Item]:
    for each in found:
        made = body(configuration.API_VERSION, configuration.KIND, each.name, each.created, each.labels, each.spec, {})
        del made["metadata"]["namespace"]
        yield Item(made, {"AGE": age(each.created)})


POD, JOB = Kind("Pod", "v1", "po", pods), Kind("Job", "batch/v1", "job", jobs)
JOBSET = Kind("JobSet", "jobset.x-k8s.io/v1alpha2", "js", jobsets)
NODE, CONFIGURATION = Kind("Node", "v1", "no"), Kind(configuration.KIND, configuration.API_VERSION, "cpc")
KINDS = (POD, JOBSET, JOB, NODE, CONFIGURATION, Kind("Workload", "kueue.x-k8s.io/v1beta1", "wl", workloads))
