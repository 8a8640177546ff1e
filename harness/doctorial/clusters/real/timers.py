"""A deadline for a kind that takes none, such as a Deployment: a Job without pods, which owns the workload.

At its deadline the Job fails, the cluster deletes it, and its garbage collector deletes the workload with it. The
workload owns the Job too, so that whoever deletes the workload leaves nothing behind.
"""

from doctorial.clusters.real.deadlines import FIELD
from doctorial.clusters.real.kinds import JOBS, Json, dig
from doctorial.clusters.real.kube import Kube

LABEL = "doctorial-timer-of"  # holds the workload's uid
NEVER_RUN = {"restartPolicy": "Never", "containers": [{"name": "none", "image": "registry.k8s.io/pause:3.10"}]}


def is_timer(found: Json) -> bool:
    return LABEL in (dig(found, "metadata", "labels") or {})


def timer_of(kube: Kube, resource: str, workload: Json, seconds: int) -> Json:
    """Makes it if there is none, and has it own the workload. Raises ToolError."""
    about = workload["metadata"]
    namespace, owners = about["namespace"], about.get("ownerReferences") or []
    found = kube.labelled(namespace, JOBS, f"{LABEL}={about['uid']}")
    timer = found[0] if found else kube.create(namespace, _manifest(workload, seconds))
    if timer["metadata"]["uid"] not in [owner["uid"] for owner in owners]:
        # With the uid, the cluster refuses this for another object that has just taken the name.
        change = {"uid": about["uid"], "ownerReferences": [*owners, _reference(timer)]}
        kube.patch(namespace, resource, about["name"], {"metadata": change})
    return timer


def _manifest(workload: Json, seconds: int) -> Json:
    uid = workload["metadata"]["uid"]
    about = {"name": f"doctorial-timer-{uid}", "labels": {LABEL: uid}, "ownerReferences": [_reference(workload)]}
    spec = {"parallelism": 0, FIELD: seconds, "ttlSecondsAfterFinished": 0, "template": {"spec": NEVER_RUN}}
    return {"apiVersion": "batch/v1", "kind": "Job", "metadata": about, "spec": spec}


def _reference(owner: Json) -> Json:
    about = owner["metadata"]
    return {"apiVersion": owner["apiVersion"], "kind": owner["kind"], "name": about["name"], "uid": about["uid"]}
