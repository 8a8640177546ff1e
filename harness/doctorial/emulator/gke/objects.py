"""Workloads as the Kubernetes objects that kubectl shows."""

import time
import uuid
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from doctorial.emulator.checkpointing import configuration
from doctorial.emulator.gke.model import PATHWAYS_HEAD, PATHWAYS_WORKER, JobSet, Pod, Spec
from doctorial.emulator.gke.pool import HEAD_NODE, Pool

Json = dict[str, Any]
QUEUE = {"kueue.x-k8s.io/queue-name": "multislice-queue"}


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


@dataclass(frozen=True)
class Kind:
    name: str
    group: str
    short: str
    items: Callable[[list[JobSet]], Iterator[Item]]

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
    return {"apiVersion": version, "kind": kind, "metadata": metadata, "spec": spec, "status": status}


def uid(jobset: JobSet) -> str:
    return str(uuid.uuid5(uuid.NAMESPACE_OID, f"{jobset.id} {jobset.created}"))


def condition(kind: str, holds: bool = True, **details: str) -> Json:
    return {"type": kind, "status": str(holds), **details}


def queue_status(jobset: JobSet) -> tuple[str, str]:
    """Kueue's latest condition, and its message."""
    return {
        "queued": ("QuotaReserved", "couldn't assign flavors to pod set: insufficient unused quota for google.com/tpu"),
        "completed": ("Finished", "jobset completed successfully"),
        "failed": ("Finished", "jobset failed due to a failed job"),
    }.get(jobset.phase, ("Admitted", "The workload is admitted"))


def job_sizes(spec: Spec) -> dict[str, int]:
    hosts = spec.pool.slice.hosts
    return {PATHWAYS_HEAD: 1, PATHWAYS_WORKER: hosts} if spec.pathways else {spec.job: hosts}


def job_labels(spec: Spec, job: str) -> Json:
    own = {"jobset-name": spec.name, "replicatedjob-name": job, "job-index": "0"}
    return {f"jobset.sigs.k8s.io/{name}": value for name, value in own.items()}


def pod_template(spec: Spec, job: str) -> Json:
    container: Json = {"name": spec.container, "image": spec.image, "command": ["bash", "-c", spec.command]}
    container["env"] = [{"name": name, "value": value} for name, value in spec.variables.items()]
    if job == PATHWAYS_HEAD:
        head = {"containers": [container], "nodeSelector": {"cloud.google.com/gke-nodepool": "cpu-np"}}
        return {"metadata": {"labels": {}}, "spec": {**head, "restartPolicy": "Never"}}
    if spec.pathways:
        container = {"name": "pathways-worker", "image": "us-docker.pkg.dev/cloud-tpu-v2-images/pathways/server:latest"}
    container["resources"] = {"limits": {"google.com/tpu": str(spec.pool.slice.chips_per_host)}}
    details = {"containers": [container], "nodeSelector": spec.pool.selector, "priorityClassName": spec.priority}
    if spec.ramdisk:
        container["volumeMounts"] = [{"name": "cache", "mountPath": spec.ramdisk}]
        details["volumes"] = [{"name": "cache", "csi": {"driver": configuration.DRIVER}}]
    policy = {"restartPolicy": "OnFailure" if spec.pathways else "Never"}
    grace = {"terminationGracePeriodSeconds": spec.grace_seconds}
    return {"metadata": {"labels": spec.labels}, "spec": details | policy | grace}


def job_spec(spec: Spec, job: str) -> Json:
    size = job_sizes(spec)[job]
    found: Json = {"parallelism": size, "completions": size, "template": pod_template(spec, job)}
    if spec.restart_on is not None:
        codes = {"containerName": spec.container, "operator": "NotIn", "values": spec.restart_on}
        found["podFailurePolicy"] = {"rules": [{"action": "FailJob", "onExitCodes": codes}]}
    return found


def jobsets(found: list[JobSet]) -> Iterator[Item]:
    for jobset in found:
        spec, state = jobset.spec, jobset.phase.title() if jobset.finished else ""
        jobs = [{"name": job, "replicas": 1, "template": {"spec": job_spec(spec, job)}} for job in job_sizes(spec)]
        wanted: Json = {"replicatedJobs": jobs, "suspend": jobset.phase == "queued"}
        wanted |= {"failurePolicy": {"maxRestarts": spec.max_restarts}} if not spec.pathways else {}
        wanted |= {"ttlSecondsAfterFinished": spec.ttl_seconds} if spec.ttl_seconds is not None else {}
        status: Json = {"restarts": jobset.restarts, "conditions": []}
        if state:
            reason = "FailedJobs" if state == "Failed" else "AllJobsCompleted"
            status |= {"conditions": [condition(state, reason=reason, message=queue_status(jobset)[1])]}
            status |= {"terminalState": state}
        completed = "True" if state == "Completed" else ""
        columns = {"TERMINALSTATE": state, "RESTARTS": jobset.restarts, "COMPLETED": completed}
        columns |= {"SUSPENDED": str(wanted["suspend"]).lower(), "AGE": age(jobset.created)}
        made = body(
            "jobset.x-k8s.io/v1alpha2", "JobSet", spec.name, jobset.created, QUEUE | spec.labels, wanted, status
        )
        made["metadata"]["uid"] = uid(jobset)
        yield Item(made, columns, jobset)


def jobs(found: list[JobSet]) -> Iterator[Item]:
    for jobset in found:
        for job in dict.fromkeys(pod.job for pod in jobset.pods):
            spec, statuses = jobset.spec, [pod.status for pod in jobset.pods if pod.job == job]
            state = {"completed": "Complete", "failed": "Failed"}.get(jobset.phase, "Running")
            status = {
                "succeeded": statuses.count(0),
                "failed": sum(map(bool, statuses)),
                "active": statuses.count(None),
            }
            status = {name: number for name, number in status.items() if number}
            conditions = {"conditions": [condition(state)] * jobset.finished}
            name, labels = f"{spec.name}-{job}-0", job_labels(spec, job)
            made = body("batch/v1", "Job", name, jobset.created, labels, job_spec(spec, job), status | conditions)
            done = f"{statuses.count(0)}/{len(statuses)}"
            columns: Json = {"STATUS": state, "COMPLETIONS": done, "DURATION": age(jobset.created)}
            yield Item(made, columns | {"AGE": age(jobset.created)}, jobset)


def pod_state(jobset: JobSet, pod: Pod) -> tuple[str, str, Json]:
    """The phase, the STATUS column and the container's state."""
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
    return phase, reason, {"terminated": ending}


def pods(found: list[JobSet]) -> Iterator[Item]:
    for jobset in found:
        for pod in jobset.pods:
            if (pod.deleted or jobset.deleted) and (pod.ended or jobset.finished):
                continue
            template, job = pod_template(jobset.spec, pod.job), f"{jobset.spec.name}-{pod.job}-0"
            labels = template["metadata"]["labels"] | job_labels(jobset.spec, pod.job)
            labels |= {"job-name": job, "batch.kubernetes.io/job-name": job}
            labels |= {"batch.kubernetes.io/job-completion-index": str(pod.index)}
            phase, shown, state = pod_state(jobset, pod)
            ready = phase == "Running"
            container = {"name": template["spec"]["containers"][0]["name"], "ready": ready, "restartCount": 0}
            conditions = [condition("Initialized"), condition("Ready", ready), condition("ContainersReady", ready)]
            status = {"phase": phase, "conditions": [*conditions, condition("PodScheduled")]}
            status["containerStatuses"] = [container | {"state": state}]
            made = body("v1", "Pod", pod.name, pod.started, labels, template["spec"] | {"nodeName": pod.node}, status)
            columns = {"READY": f"{int(ready)}/1", "STATUS": shown, "RESTARTS": 0, "AGE": age(pod.started)}
            yield Item(made, columns, jobset, pod)


def workloads(found: list[JobSet]) -> Iterator[Item]:
    for jobset in found:
        admitted, name = jobset.phase != "queued", f"jobset-{jobset.spec.name}-{jobset.id.partition('-')[0]:0>5}"
        waiting = {} if admitted else {"reason": "Pending", "message": queue_status(jobset)[1]}
        conditions = [condition("QuotaReserved", admitted, **waiting), *[condition("Admitted")] * admitted]
        conditions += [condition("Finished", message=queue_status(jobset)[1])] * jobset.finished
        spec = {"queueName": "multislice-queue", "priorityClassName": jobset.spec.priority}
        made = body("kueue.x-k8s.io/v1beta1", "Workload", name, jobset.created, {}, spec, {"conditions": conditions})
        made["metadata"]["labels"] = {"kueue.x-k8s.io/job-uid": uid(jobset)}
        made["metadata"]["ownerReferences"] = [{"kind": "JobSet", "name": jobset.spec.name, "uid": uid(jobset)}]
        columns: Json = {"QUEUE": "multislice-queue", "RESERVED IN": "cluster-queue" * admitted}
        columns |= {"ADMITTED": "True" * admitted, "FINISHED": "True" * jobset.finished, "AGE": age(jobset.created)}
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


CONFIGURATION = Kind("checkpointconfiguration", configuration.GROUP, "cpc", lambda _: iter(()))  # no workload has any
POD, JOBSET = Kind("pod", "", "po", pods), Kind("jobset", "jobset.x-k8s.io", "js", jobsets)
JOB, NODE = Kind("job", "batch", "job", jobs), Kind("node", "", "no", lambda _: iter(()))
KINDS = (POD, JOBSET, JOB, NODE, CONFIGURATION, Kind("workload", "kueue.x-k8s.io", "wl", workloads))
