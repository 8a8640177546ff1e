"""From the manifest of a JobSet, a Job or a pod to how it runs. Whatever would not be honoured is not modelled."""

import re
import shlex
from dataclasses import replace

import msgspec

from doctorial.emulator.checkpointing.configuration import DRIVER
from doctorial.emulator.failures import NotModelled
from doctorial.emulator.gke import fields
from doctorial.emulator.gke.manifests import PATHWAYS_IMAGE
from doctorial.emulator.gke.model import (
    MAX_EXEC_LABEL,
    PATHWAYS_HEAD,
    PATHWAYS_WORKER,
    QUEUE,
    QUEUE_LABEL,
    Deadline,
    Json,
    Spec,
)
from doctorial.emulator.gke.pool import HEAD_NODE, Pool
from doctorial.shell.pod_failures import SHELL
from doctorial.tools.xpk import PRIORITIES

CHIPS = "google.com/tpu"
MOST_CPU_PODS, LONGEST_LABEL = 8, 63


class Invalid(Exception):
    """What an API server would refuse too."""


def read_spec(manifest: Json, pool: Pool) -> Spec:
    kinds: dict[str, type] = {"JobSet": fields.JobSet, "Job": fields.Job, "Pod": fields.Pod}
    try:
        found: fields.JobSet | fields.Job | fields.Pod = msgspec.convert(manifest, kinds[manifest["kind"]])
    except msgspec.ValidationError as error:
        if unknown := re.fullmatch(r"Object contains unknown field `(.*?)`(?: - at `\$(.*)`)?", str(error), re.S):
            path = f"{unknown[2] or ''}.{unknown[1]}".lstrip(".")
            raise NotModelled(f"the field {path} of a {manifest['kind']}") from None
        raise Invalid(str(error).replace("`$.", "`")) from None
    if not found.metadata.name:
        raise Invalid("metadata.name: Required value: name or generateName is required")
    if isinstance(found, fields.Pod):
        spec = _of_pod(found.metadata, found.spec, pool)
    else:
        spec = _of_jobset(found, pool) if isinstance(found, fields.JobSet) else _of_job(found, pool)
    return _with_queue(spec, found)


def _with_queue(spec: Spec, found: fields.JobSet | fields.Job | fields.Pod) -> Spec:
    labels = found.metadata.labels
    if QUEUE_LABEL not in labels:
        if not isinstance(found, fields.Pod) and found.spec.suspend:
            raise NotModelled(f"a suspended {spec.kind} that is in no queue")
        return spec
    if labels[QUEUE_LABEL] != QUEUE or spec.kind == "Pod":
        raise NotModelled(f"a pod in a queue, or a queue other than {QUEUE},")
    if (limit := labels.get(MAX_EXEC_LABEL)) is None:
        return spec
    if not limit.isdecimal() or not 0 < int(limit) < 2**31:
        raise Invalid(f"metadata.labels[{MAX_EXEC_LABEL}]: Invalid value: {limit!r}: should be greater than 0")
    return replace(spec, deadlines=spec.deadlines | {"queue": int(limit)})


def _of_jobset(found: fields.JobSet, pool: Pool) -> Spec:
    wanted = found.spec
    jobs = {job.name: job.template.spec for job in wanted.replicated_jobs}
    is_pathways = list(jobs) == [PATHWAYS_HEAD, PATHWAYS_WORKER]
    is_pathways = is_pathways and jobs[PATHWAYS_WORKER].template.spec.containers[0].image == PATHWAYS_IMAGE
    if len(wanted.replicated_jobs) != 1 + is_pathways or any(job.replicas != 1 for job in wanted.replicated_jobs):
        raise NotModelled("a JobSet of more or fewer jobs than one")
    (name, job), policy = next(iter(jobs.items())), wanted.failure_policy
    if wanted.success_policy not in ({}, {"operator": "All", "targetReplicatedJobs": [name]}):
        raise NotModelled("this successPolicy of a JobSet")
    final = _final_failures(policy)
    if job.pod_failure_policy and "PodFailurePolicy" not in final:
        raise NotModelled("a podFailurePolicy after which the JobSet restarts")
    if len(f"{found.metadata.name}-{name}-0-0-abcde") > LONGEST_LABEL:
        raise Invalid(f"the names of its pods would be over {LONGEST_LABEL} characters")
    spec = _of_pods(found.metadata, job, pool)
    if is_pathways:
        workers = _of_slice(jobs[PATHWAYS_WORKER].template.spec)
        spec = replace(spec, pathways=True, on_tpus=True, pods=None, **workers)
    elif spec.on_tpus and (spec.pods != pool.slice.hosts or job.completion_mode == "NonIndexed"):
        raise NotModelled("a JobSet on a part of the slice, or whose hosts have no index,")
    spec = replace(spec, max_restarts=policy.max_restarts, restarts_when_overdue="DeadlineExceeded" not in final)
    return replace(spec, kind="JobSet", job=name, is_indexed=job.completion_mode != "NonIndexed")


def _final_failures(policy: fields.FailurePolicy) -> set[str]:
    """The reasons for a job's failure after which its JobSet does not restart."""
    for rule in policy.rules:
        reasons = set(rule.on_job_failure_reasons)
        if rule.action != "FailJobSet" or not reasons or reasons - {"PodFailurePolicy", "DeadlineExceeded"}:
            raise NotModelled("this failure rule of a JobSet")
    return {reason for rule in policy.rules for reason in rule.on_job_failure_reasons}


def _of_job(found: fields.Job, pool: Pool) -> Spec:
    job = found.spec
    if job.template.spec.restart_policy is None:
        raise Invalid('spec.template.spec.restartPolicy: Required value: valid values: "OnFailure", "Never"')
    if len(found.metadata.name) > LONGEST_LABEL:
        raise Invalid(f"metadata.name: must be no more than {LONGEST_LABEL} characters")
    if (is_indexed := job.completion_mode == "Indexed") and job.completions is None and job.parallelism != 1:
        raise Invalid("spec.completions: Required value: when completion mode is Indexed")
    spec = _of_pods(found.metadata, job, pool)
    retries = job.backoff_limit if spec.pods == 1 else 0  # the scheduler can only start all of them again
    return replace(spec, kind="Job", job="job", is_indexed=is_indexed, max_restarts=retries)


def _of_pods(metadata: fields.Metadata, job: fields.JobSpec, pool: Pool) -> Spec:
    if job.template.spec.restart_policy == "Always":
        raise Invalid('template.spec.restartPolicy: Required value: valid values: "OnFailure", "Never"')
    spec = _of_pod(metadata, job.template.spec, pool)
    most = pool.slice.hosts if spec.on_tpus else MOST_CPU_PODS
    if job.completions not in (None, job.parallelism) or not 0 < job.parallelism <= most:
        raise NotModelled(f"a job whose pods do not all run at once, or are more than {most},")
    deadline: dict[Deadline, int] = {"job": job.active_deadline_seconds} if job.active_deadline_seconds else {}
    spec = replace(spec, pods=job.parallelism, deadlines=spec.deadlines | deadline, restarts_always=False)
    match job.pod_failure_policy:
        case None:
            return spec
        case fields.PodFailurePolicy([fields.PodFailureRule("FailJob", fields.ExitCodes("NotIn", codes))]):
            return replace(spec, restart_on=codes)
    raise NotModelled("this podFailurePolicy")


def _of_pod(metadata: fields.Metadata, pod: fields.PodSpec, pool: Pool) -> Spec:
    container, *others = pod.containers
    if others or container.image_pull_policy == "Never":
        raise NotModelled("a pod of several containers, or with imagePullPolicy Never,")
    words = [*container.command, *container.args]
    shell = SHELL.fullmatch(words[0]) if len(words) == 3 and words[1] == "-c" else None
    return Spec(
        name=metadata.name,
        launcher="kubectl",
        command=words[2] if shell else shlex.join(words),
        image=container.image,
        image_flag="",
        job="pod",
        container=container.name,
        labels=metadata.labels,
        variables={variable.name: variable.value for variable in container.env},
        ramdisk=_ramdisk(pod),
        kind="Pod",
        shell=shell[1] if shell else "bash",
        words=[] if shell else words,
        follows_entrypoint=not container.command,
        pods=1,
        on_tpus=_is_on_tpus(pod, pool),
        is_indexed=False,
        restarts_always=pod.restart_policy in (None, "Always"),
        deadlines={"pod": pod.active_deadline_seconds} if pod.active_deadline_seconds else {},
        **_of_slice(pod),
    )


def _of_slice(pod: fields.PodSpec) -> Json:
    """What a Pathways workload takes from its workers."""
    if pod.priority_class_name not in PRIORITIES.split():
        raise NotModelled(f"the PriorityClass {pod.priority_class_name}")
    return {"priority": pod.priority_class_name, "grace_seconds": pod.termination_grace_period_seconds}


def _is_on_tpus(pod: fields.PodSpec, pool: Pool) -> bool:
    limits, requests = pod.containers[0].resources.limits, pod.containers[0].resources.requests
    if other := (limits.keys() | requests.keys()) - {CHIPS, "cpu", "memory"}:
        raise NotModelled(f"the resource {min(other)}")
    chips = {str(asked[CHIPS]).removesuffix(".0") for asked in (limits, requests) if CHIPS in asked}
    if CHIPS in requests and (CHIPS not in limits or len(chips) > 1):
        raise Invalid(f"resources.requests: must be equal to the {CHIPS} limit")
    fits = pod.node_selector.items() <= pool.labels(pool.nodes[0] if chips else HEAD_NODE).items()
    if chips:
        fits &= chips == {str(pool.slice.chips_per_host)} and pool.selector.items() <= pod.node_selector.items()
    if not fits:
        selects = " and ".join(map(": ".join, pool.selector.items()))
        fix = f"A pod on the slice asks for {pool.slice.chips_per_host} of {CHIPS}, and selects {selects}."
        raise NotModelled("a pod that fits none of the cluster's nodes", fix)
    return bool(chips)


def _ramdisk(pod: fields.PodSpec) -> str:
    container = pod.containers[0]
    match pod.volumes, container.volume_mounts:
        case [], []:
            return ""
        case [volume], [mount] if volume.name == mount.name and volume.csi == {"driver": DRIVER}:
            if CHIPS in container.resources.limits:
                return mount.mount_path
    raise NotModelled("a volume other than a TPU node's RAM disk")
