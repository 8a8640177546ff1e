"""The JobSet that a launcher sends to the cluster."""

from doctorial.emulator.checkpointing import configuration
from doctorial.emulator.gke.model import PATHWAYS_HEAD, PATHWAYS_WORKER, QUEUE, QUEUE_LABEL, Json, Spec
from doctorial.emulator.gke.objects import JOBSET

PATHWAYS_IMAGE = "us-docker.pkg.dev/cloud-tpu-v2-images/pathways/server:latest"
# Without this rule, a status for which the pod's policy fails the job would restart the JobSet too.
FAIL_FOR_GOOD = {"action": "FailJobSet", "onJobFailureReasons": ["PodFailurePolicy"]}


def jobset_manifest(spec: Spec) -> Json:
    names = [PATHWAYS_HEAD, PATHWAYS_WORKER] if spec.pathways else [spec.job]
    jobs = [{"name": job, "replicas": 1, "template": {"spec": job_spec(spec, job)}} for job in names]
    wanted: Json = {"replicatedJobs": jobs}
    if spec.pathways:
        wanted["successPolicy"] = {"operator": "All", "targetReplicatedJobs": [PATHWAYS_HEAD]}
    if spec.max_restarts or not spec.pathways:
        wanted["failurePolicy"] = {"maxRestarts": spec.max_restarts}
    if spec.restart_on is not None:
        wanted.setdefault("failurePolicy", {})["rules"] = [FAIL_FOR_GOOD]
    if spec.ttl_seconds is not None:
        wanted["ttlSecondsAfterFinished"] = spec.ttl_seconds
    metadata = {"name": spec.name, "labels": {QUEUE_LABEL: QUEUE} | spec.labels}
    return {"apiVersion": JOBSET.version, "kind": JOBSET.title, "metadata": metadata, "spec": wanted}


def job_spec(spec: Spec, job: str) -> Json:
    size = 1 if job == PATHWAYS_HEAD else spec.pool.slice.hosts
    found: Json = {"parallelism": size, "completions": size, "backoffLimit": 0, "template": pod_template(spec, job)}
    if spec.restart_on is not None:
        codes = {"containerName": spec.container, "operator": "NotIn", "values": spec.restart_on}
        found["podFailurePolicy"] = {"rules": [{"action": "FailJob", "onExitCodes": codes}]}
    return found


def pod_template(spec: Spec, job: str) -> Json:
    container: Json = {"name": spec.container, "image": spec.image, "command": ["bash", "-c", spec.command]}
    container["env"] = [{"name": name, "value": value} for name, value in spec.variables.items()]
    if job == PATHWAYS_HEAD:
        head = {"containers": [container], "nodeSelector": {"cloud.google.com/gke-nodepool": "cpu-np"}}
        return {"metadata": {"labels": {}}, "spec": {**head, "restartPolicy": "Never"}}
    if spec.pathways:
        container = {"name": "pathways-worker", "image": PATHWAYS_IMAGE}
    container["resources"] = {"limits": {"google.com/tpu": str(spec.pool.slice.chips_per_host)}}
    details = {"containers": [container], "nodeSelector": spec.pool.selector, "priorityClassName": spec.priority}
    if spec.ramdisk:
        container["volumeMounts"] = [{"name": "cache", "mountPath": spec.ramdisk}]
        details["volumes"] = [{"name": "cache", "csi": {"driver": configuration.DRIVER}}]
    policy = {"restartPolicy": "OnFailure" if spec.pathways else "Never"}
    grace = {"terminationGracePeriodSeconds": spec.grace_seconds}
    return {"metadata": {"labels": spec.labels}, "spec": details | policy | grace}


def merged(base: object, patch: object) -> Json:
    """By the rules of a JSON merge patch: a null removes a field, and a list replaces the whole list."""
    assert isinstance(patch, dict)
    found = dict(base) if isinstance(base, dict) else {}
    for key, value in patch.items():
        found[key] = merged(found.get(key), value) if isinstance(value, dict) else value
    return {key: value for key, value in found.items() if value is not None}
