"""Says of each stand-in's answer whether it is true, or rests on something that was not run."""

import re
from posixpath import basename

from doctorial.emulator.rehearsal.elsewhere import is_in_clone
from doctorial.emulator.rehearsal.record import GapKind, Record
from doctorial.emulator.rehearsal.skip_rules import STAND_IN_VALUE
from doctorial.emulator.rehearsal.skipping import name_built_images
from doctorial.emulator.stand_ins.call import Call
from doctorial.tools import TOOLS, Invocation

COPIES = ("gcloud storage cp", "gcloud storage mv", "gcloud storage rsync")
ABOUT_A_WORKLOAD = ("get", "logs", "describe", "wait", "delete", "cancel", "list", "exec", "port-forward", "cp")
# An admitted workload is completed at once, so it is never seen in these states.
PASSED_OVER = re.compile(r"(?i)=(failed|ready|running|pending)$")


def classify(record: Record, call: Call, status: int) -> GapKind | None:
    """None for a true answer that is no refusal."""
    invocation = Invocation(TOOLS[call.tool], call.parsed)
    reports = invocation.tool.reports.get(invocation.subcommand)
    if call.parsed.problems or invocation.submit:
        return "refused" if status else None
    if call.name.startswith("gcloud storage") and (missing := assumed_sources(record, call)):
        if status and call.name in COPIES:
            copies = [call.parsed.arguments[-1], *map(basename, missing)]
            record.outputs.add_paths(copies, call.path)
            record.outputs.add_addresses(copies[0])
        return "unknown" if status else "state"
    if needs_what_was_left_out(record, call, status):
        return "unknown"
    if not status and call.cloud.only_admits and call.name in ("kubectl port-forward", "kubectl run"):
        record.outputs.has_server |= call.name == "kubectl port-forward"
        return "unknown"
    if not status and reports and record.outputs.has_workload:
        return "state"
    if not status and reports and concerns_admitted(record, call):
        return "unknown" if reports == "logs" else "state"
    if call.name == "kubectl wait" and PASSED_OVER.search(call.parsed.value("--for")) and names_admitted(record, call):
        return "unknown"
    if status and any(re.search(rf"\b{STAND_IN_VALUE}\b", word) for word in call.words):
        return "unknown"
    return "refused" if status else None


def needs_what_was_left_out(record: Record, call: Call, status: int) -> bool:
    """Whether it failed for lack of another project's file, or of what a script or a job would have made."""
    outputs, path = record.outputs, call.parsed.path
    if not status:
        return False
    is_about_workloads = call.tool == "kubectl" or path[:1] in (("workload",), ("job",))
    if outputs.has_workload and is_about_workloads and set(path) & set(ABOUT_A_WORKLOAD):
        return True
    if call.name in ("kubectl cp", "kubectl exec") and names_admitted(record, call):
        return True
    if outputs.has_vm_job and path[-1:] == ("scp",) and ":" not in call.parsed.arguments[-1]:
        return True
    lacking = missing_files(call)
    if not lacking or not all(is_in_clone(call.path, call.folder, name) or outputs.path_in(name) for name in lacking):
        return False
    outputs.has_workload |= call.tool == "kubectl"
    name_built_images(record, call.words)
    return True


def missing_files(call: Call) -> list[str]:
    """Among the manifests, Dockerfiles and other files that kubectl or docker was given."""
    path, given = call.parsed.path, call.parsed.given
    if call.tool not in ("kubectl", "docker") or not set(path) & {"apply", "create", "delete", "build"}:
        return []
    flags = ("--filename", "--file", "--from-file", "--from-env-file")
    files = [name.rpartition("=")[2] for flag in flags for name in given.get(flag, []) if "://" not in name]
    files = files or ["Dockerfile"] * ("build" in path)
    return [name for name in files if name != "-" and not name.startswith("/dev/") and not call.path(name).exists()]


def assumed_sources(record: Record, call: Call) -> list[str]:
    """A bucket that does not exist is a fault, whoever names it."""
    buckets = {bucket["name"] for bucket in record.cloud.storage.store.buckets()}
    arguments = call.parsed.arguments
    if any(word.startswith("gs://") and word.split("/")[2] not in buckets for word in arguments):
        return []
    outputs = record.outputs
    return [
        word
        for word in (arguments[:-1] if call.name in COPIES else arguments)
        if (outputs.has_address(word) if word.startswith("gs://") else outputs.path_in(word))
    ]


def admitted_names(record: Record) -> list[str]:
    return [one.name for one in record.cloud.clusters.submissions if one.state == "admitted"]


def names_admitted(record: Record, call: Call) -> bool:
    """By its own name, or by that of one of its jobs or pods."""
    jobs = "slice-job|main-job|pathways-head|worker"
    patterns = (rf"(?<![\w-]){re.escape(name)}(?![\w-])|{re.escape(name)}-({jobs})" for name in admitted_names(record))
    return any(re.search(pattern, " ".join(call.words)) for pattern in patterns)


def concerns_admitted(record: Record, call: Call) -> bool:
    """A filter that names no such workload has a true answer: nothing."""
    if selector := call.parsed.value("--selector"):
        return names_admitted(record, call) or ("=" not in selector and bool(admitted_names(record)))
    return any(call.parsed.value(TOOLS[call.tool].name_filter) in name for name in admitted_names(record))
