"""Says of each stand-in's answer whether it is true, or rests on something that was not run."""

from __future__ import annotations

import re
from posixpath import basename

from doctorial.clusters.rehearsal import STAND_IN_VALUE, GapKind
from doctorial.emulator.rehearsal.stage import Stage
from doctorial.emulator.stand_ins.call import Call

SUBMITS = ("xpk workload create", "xpk workload create-pathways", "gcluster job submit")
READS_LOGS = ("kubectl logs", "gcluster job logs", "gcloud logging read")
READS_STATE = ("kubectl get", "kubectl describe", "kubectl wait", "xpk workload list", "gcluster job list")
COPIES = ("gcloud storage cp", "gcloud storage mv", "gcloud storage rsync")
FILTERS = ("--selector", "--filter-by-job", "--name-contains")
# An admitted workload is completed at once, so it is never seen in these states.
PASSED_OVER = re.compile(r"(?i)=(failed|ready|running|pending)$")


def classify(stage: Stage, call: Call, status: int) -> GapKind | None:
    """None for a true answer that is no refusal."""
    if call.parsed.problems or call.name in SUBMITS:
        return "refused" if status else None
    if call.name.startswith("gcloud storage") and (missing := promised_sources(stage, call)):
        if status and call.name in COPIES:
            copies = [call.parsed.arguments[-1], *map(basename, missing)]
            stage.promises.add_paths(copies, call.folder)
            stage.promises.add_addresses(copies[0])
        return "unknown" if status else "state"
    if not status and call.name in READS_LOGS + READS_STATE and concerns_admitted(stage, call):
        return "unknown" if call.name in READS_LOGS else "state"
    if call.name == "kubectl wait" and PASSED_OVER.search(call.parsed.value("--for")) and names_admitted(stage, call):
        return "unknown"
    if status and any(re.search(rf"\b{STAND_IN_VALUE}\b", word) for word in call.words):
        return "unknown"
    return "refused" if status else None


def promised_sources(stage: Stage, call: Call) -> list[str]:
    """A bucket that does not exist is a fault, whoever names it."""
    buckets = {bucket["name"] for bucket in stage.cloud.storage.store.buckets()}
    arguments = call.parsed.arguments
    if any(word.startswith("gs://") and word.split("/")[2] not in buckets for word in arguments):
        return []
    promises = stage.promises
    return [
        word
        for word in (arguments[:-1] if call.name in COPIES else arguments)
        if (promises.has_address(word) if word.startswith("gs://") else promises.path_in(word))
    ]


def admitted_names(stage: Stage) -> list[str]:
    return [jobset.spec.name for jobset in stage.cloud.scheduler.jobsets if jobset.state == "admitted"]


def names_admitted(stage: Stage, call: Call) -> bool:
    """By its own name, or by that of one of its jobs or pods."""
    jobs = "slice-job|main-job|pathways-head|worker"
    patterns = (rf"(?<![\w-]){re.escape(name)}(?![\w-])|{re.escape(name)}-({jobs})" for name in admitted_names(stage))
    return any(re.search(pattern, " ".join(call.words)) for pattern in patterns)


def concerns_admitted(stage: Stage, call: Call) -> bool:
    """A filter that names no such workload has a true answer: nothing."""
    if selector := call.parsed.value("--selector"):
        return names_admitted(stage, call) or ("=" not in selector and bool(admitted_names(stage)))
    return any(all(call.parsed.value(flag) in name for flag in FILTERS) for name in admitted_names(stage))
