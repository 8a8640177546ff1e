"""Which Kubernetes objects are workloads, and what their manifests ask for. Runs nothing."""

import math
import re
from collections.abc import Iterator
from typing import Any

from doctorial.tools.tool import GRACE_SECONDS

Json = dict[str, Any]
JOBSETS, JOBS, PODS = "jobsets.jobset.x-k8s.io", "jobs.batch", "pods"
PLAIN = ("JobSet", "Job", "Pod")  # which take a deadline
JUDGED = (*PLAIN, "PathwaysJob", "RayJob", "TrainJob", "PyTorchJob", "JAXJob")  # which say how they ended
POD_LABELS = {  # that names one on its pods
    **dict.fromkeys(["JobSet", "PathwaysJob", "TrainJob"], "jobset.sigs.k8s.io/jobset-name"),
    **dict.fromkeys(["Job", "RayJob"], "batch.kubernetes.io/job-name"),  # a RayJob's submitter has its log
    **dict.fromkeys(["PyTorchJob", "JAXJob"], "training.kubeflow.org/job-name"),
    "LeaderWorkerSet": "leaderworkerset.sigs.k8s.io/name",
    "RayCluster": "ray.io/cluster",
}
CHIPS = ("google.com/tpu", "nvidia.com/gpu")
MULTIPLIERS = ("replicas", "parallelism", "numOfHosts")
LAUNCHERS = {"xpk.google.com/workload": "xpk", "gcluster.google.com/workload": "gcluster"}
SYSTEM_NAMESPACE = re.compile(r"(kube|gke)-.*|.*-system")
IDLES = re.compile(
    r"\b(sleep +(inf(inity)?|\d{4,}|\d+[hd])|tail -f /dev/null|while (true|:) ?; do sleep \d+; done)\W*$"
)


def dig(found: Any, *keys: str) -> Any:
    for key in keys:
        found = found.get(key) if isinstance(found, dict) else None
    return found


def is_workload(found: Json, namespace: str) -> bool:
    """What asks for chips, and any job or pod but those that a cluster-wide install brings."""
    if any(map(_chips_of, _containers(found))):
        return True
    return found.get("kind") in JUDGED and not SYSTEM_NAMESPACE.fullmatch(namespace)


def is_judged(found: Json) -> bool:
    return found.get("kind") in JUDGED and not is_attached(found)


def is_attached(found: Json) -> bool:
    """Whether it is the pod of `kubectl run -it`, whose exit status goes to the page's own command."""
    return found.get("kind") == "Pod" and any(one.get("stdin") for one in _containers(found))


def is_server(found: Json) -> bool:
    """Whether it runs until it is stopped, so that nobody would wait for its end. For a JobSet, the page says so."""
    if found.get("kind") not in ("Job", "Pod"):
        return not is_judged(found)
    starts_again = found.get("kind") == "Pod" and dig(found, "spec", "restartPolicy") in (None, "Always")
    return not is_judged(found) or starts_again or any(map(IDLES.search, scripts(found)))


def keeps_chips(found: Json) -> bool:
    """Whether it goes on holding them once it has ended, as a RayJob does that leaves its Ray cluster up."""
    return found.get("kind") == "RayJob" and not dig(found, "spec", "shutdownAfterJobFinishes") and chips(found) > 0


def selector(found: Json) -> str:
    """For its pods, and a JobSet's Jobs. Empty if its kind does not say which they are."""
    label = POD_LABELS.get(found.get("kind", ""))
    labels = {label: found["metadata"]["name"]} if label else dig(found, "spec", "selector", "matchLabels") or {}
    return ",".join(f"{key}={text}" for key, text in labels.items())


def launcher(found: Json) -> str:
    labels = dig(found, "metadata", "labels") or {}
    return next((name for label, name in LAUNCHERS.items() if label in labels), "kubectl")


def chips(found: Json) -> int:
    return sum(count * _chips_of(one) for count, spec in pod_specs(found) for one in spec["containers"])


def grace_seconds(found: Json) -> int:
    given = (spec.get("terminationGracePeriodSeconds") for _, spec in pod_specs(found))
    return max((GRACE_SECONDS if seconds is None else int(seconds) for seconds in given), default=0)


def scripts(found: Json) -> list[str]:
    """What each container runs."""
    return [" ".join(map(str, [*(one.get("command") or []), *(one.get("args") or [])])) for one in _containers(found)]


def pod_specs(found: Json) -> Iterator[tuple[int, Json]]:
    """Each kind of pod, and how many there are."""
    kind, spec = found.get("kind"), found.get("spec") or {}
    if kind == "PathwaysJob":  # which gives a topology in place of a template
        for group in spec.get("workers") or []:
            size = math.prod(map(int, group["topology"].split("x")))
            yield int(group.get("numSlices") or 1), {"containers": [{"resources": {"limits": {CHIPS[0]: size}}}]}
    elif kind == "TrainJob":  # whose template is in its runtime
        node = {"containers": [{"resources": dig(spec, "trainer", "resourcesPerNode")}]}
        yield int(dig(spec, "trainer", "numNodes") or 1), node
    elif kind == "LeaderWorkerSet":
        groups, group = _count(spec), spec["leaderWorkerTemplate"]
        yield from _templates(group.get("leaderTemplate") or group["workerTemplate"], groups)
        yield from _templates(group["workerTemplate"], groups * (int(group.get("size") or 1) - 1))
    elif kind == "DaemonSet":
        yield from _templates(spec, dig(found, "status", "desiredNumberScheduled") or 1)
    elif kind == "CronJob":
        yield from _templates(spec, len(dig(found, "status", "active") or []))
    else:
        yield from _templates(spec, 1)


def _templates(part: Any, count: int) -> Iterator[tuple[int, Json]]:
    """Controllers name their sizes alike, so this reads a JobSet, a Deployment, a RayCluster and most others."""
    if isinstance(dig(part, "containers"), list):
        yield count, part
    elif isinstance(part, dict):
        for inner in part.values():
            if isinstance(inner, dict | list):
                yield from _templates(inner, count * _count(part))
    elif isinstance(part, list):
        for inner in part:
            yield from _templates(inner, count)


def _count(part: Json) -> int:
    sizes = {key: size for key, size in part.items() if isinstance(size, int)}
    count = max(math.prod(sizes.get(key, 1) for key in MULTIPLIERS), sizes.get("minReplicas", 0))
    return min(count, sizes.get("completions", count))


def main_containers(found: Json) -> Iterator[Json]:
    """Of each kind of pod, those with chips or else the first. The others are helpers, such as a launcher adds."""
    for _, spec in pod_specs(found):
        yield from [one for one in spec["containers"] if _chips_of(one)] or spec["containers"][:1]


def _containers(found: Json) -> Iterator[Json]:
    return (container for _, spec in pod_specs(found) for container in spec["containers"])


def _chips_of(container: Json) -> int:
    asked = dig(container, "resources", "limits") or dig(container, "resources", "requests") or {}
    return sum(int(asked.get(kind) or 0) for kind in CHIPS)
