"""What a command of xpk, gcluster or kubectl is about to do to workloads."""

from __future__ import annotations

import contextlib
import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import yaml

from doctorial.clusters.real import jobsets
from doctorial.clusters.real.call import Call
from doctorial.clusters.real.kube import Json
from doctorial.clusters.real.manifests import objects_of
from doctorial.tools import TOOLS, Parsed, parse
from doctorial.tools.grammar import go_duration, seconds
from doctorial.tools.tpus import FAMILIES, find_slice

SUBMITS = {
    "xpk": (("workload", "create"), ("workload", "create-pathways")),
    "gcluster": (("job", "submit"),),
}
JOBSET_KIND = re.compile(r"(js|jobsets?)(\..*)?", re.IGNORECASE)
OBJECT_NAME = re.compile(r"[a-z0-9][-a-z0-9.]*")


@dataclass(frozen=True)
class Submit:
    name: str
    namespace: str
    command: str
    chips: int | None
    grace: float


@dataclass(frozen=True)
class Delete:
    namespace: str
    names: Sequence[str] = ()
    # With no names, it deletes all that these allow.
    selectors: Sequence[str] = ()
    part_of_name: str = ""
    in_every_namespace: bool = False
    # The tool looks for the JobSet with this label in every namespace.
    label_anywhere: str = ""


@dataclass(frozen=True)
class Intent:
    place: tuple[str, str, str]  # project, location and cluster; empty where the tool will find none
    submits: Sequence[Submit] = ()
    deletes: Sequence[Delete] = ()
    deletes_more: bool = False  # than JobSets


def intent_of(call: Call) -> Intent | None:
    if call.tool == "kubectl":
        return _of_kubectl(call)
    parsed = parse(TOOLS[call.tool], call.words)
    namespace = parsed.value("--namespace") or "default"
    if parsed.on("--help") or parsed.on("--dry-run") or parsed.value("--dry-run-out"):
        return None
    if parsed.path in SUBMITS[call.tool]:
        submit = submit_of(call.tool, parsed)
        return Intent(_place(call, parsed), [submit]) if OBJECT_NAME.fullmatch(submit.name) else None
    if parsed.path == ("workload", "delete"):
        names = [name] if (name := parsed.value("--workload")) else []
        return Intent(_place(call, parsed), (), [Delete(namespace, names, (), parsed.value("--filter-by-job"))])
    if parsed.path == ("job", "cancel") and parsed.arguments:
        label = f"gcluster.google.com/workload={parsed.arguments[0]}" * bool(OBJECT_NAME.fullmatch(parsed.arguments[0]))
        return Intent(_place(call, parsed), (), [Delete(namespace, parsed.arguments[:1], label_anywhere=label)])
    return None


def submit_of(launcher: str, parsed: Parsed) -> Submit:
    name = parsed.value("--workload") or parsed.value("--name")
    grace = parsed.value("--termination-grace-period-seconds") or parsed.value("--grace-period")
    grace += "s" * grace.isdecimal()
    count, each = parsed.value("--num-slices"), _slice_chips(launcher, parsed)
    chips = each * int(count) if each and count.isdecimal() else None
    lasts = jobsets.GRACE_SECONDS if go_duration(grace) else seconds(grace)
    return Submit(name, parsed.value("--namespace") or "default", parsed.value("--command"), chips, lasts)


def _slice_chips(launcher: str, parsed: Parsed) -> int | None:
    """None where only the cluster knows, as for a machine type with no topology."""
    if launcher == "xpk":
        shape = find_slice(parsed.value("--tpu-type") or parsed.value("--device-type"))
        return shape.chips if shape else None
    if topology := parsed.value("--topology"):
        shapes = (find_slice(f"{family}-{topology}") for family in FAMILIES)
        return next((shape.chips for shape in shapes if shape), None)
    family, _, size = (compute_type := parsed.value("--compute-type").lower()).partition("-")
    if family not in FAMILIES or not size.isdecimal():
        return None
    return 4 if compute_type == "v4-8" else int(size)  # gcluster's other sizes count chips


def _place(call: Call, parsed: Parsed) -> tuple[str, str, str]:
    if call.tool == "xpk":
        project = parsed.value("--project") or call.ask("gcloud", "config", "get", "project")
        zone = parsed.value("--zone") or call.ask("gcloud", "config", "get", "compute/zone")
        return project, zone, parsed.value("--cluster")
    saved = {}
    with contextlib.suppress(OSError, ValueError, TypeError):
        saved = dict(json.loads(Path(call.environment.get("HOME", ""), ".gcluster/context.json").read_bytes()))
    keys = {"--project": "project_id", "--location": "location", "--cluster": "cluster_name"}
    project, location, cluster = (parsed.value(flag) or str(saved.get(key, "")) for flag, key in keys.items())
    return project, location, cluster


def _of_kubectl(call: Call) -> Intent | None:
    """`create` and `replace` take their files as `apply` does."""
    verb = next((word for word in call.words if word in ("apply", "create", "replace", "delete")), "")
    parsed = parse(TOOLS["kubectl"], ["apply" if word == verb != "delete" else word for word in call.words])
    if parsed.path not in (("apply",), ("delete",)) or parsed.on("--help"):
        return None
    if parsed.value("--dry-run") not in ("", "none"):
        return None
    objects = list(objects_of(call, parsed))
    manifests = [found for found in objects if jobsets.dig(found, "kind") == "JobSet"]
    names = _jobsets_named(parsed.arguments) if verb == "delete" else None
    if not manifests and names is None:
        return None

    config = [f"--kubeconfig={parsed.value('--kubeconfig')}"] * ("--kubeconfig" in parsed.given)
    context = parsed.value("--context") or call.ask("kubectl", "config", "current-context", *config)
    parts = context.split("_")
    place = (parts[1], parts[2], parts[3]) if len(parts) == 4 and parts[0] == "gke" else ("", "", context)
    namespace = parsed.value("--namespace") or _namespace_of(call, parsed, context)
    submits = [_submit_in(manifest, namespace) for manifest in manifests]
    if verb != "delete":
        return Intent(place, submits)
    selectors = [f"{flag}={parsed.value(flag)}" for flag in ("--selector", "--field-selector") if parsed.value(flag)]
    deletes = [Delete(submit.namespace, [submit.name]) for submit in submits]
    if names or (names is not None and (selectors or parsed.on("--all"))):
        deletes.append(Delete(namespace, names, selectors, in_every_namespace=parsed.on("--all-namespaces")))
    return Intent(place, (), deletes, len(objects) > len(manifests) or _names_other_kinds(parsed.arguments))


def _jobsets_named(words: Sequence[str]) -> list[str] | None:
    """From `TYPE [NAME...]` or `TYPE/NAME...`. None if no JobSet is meant."""
    if words and "/" not in words[0]:
        return list(words[1:]) if any(map(JOBSET_KIND.fullmatch, words[0].split(","))) else None
    return [word.partition("/")[2] for word in words if JOBSET_KIND.fullmatch(word.partition("/")[0])] or None


def _names_other_kinds(words: Sequence[str]) -> bool:
    kinds = words[0].split(",") if words and "/" not in words[0] else [word.partition("/")[0] for word in words]
    return not all(map(JOBSET_KIND.fullmatch, kinds))


def _submit_in(manifest: Json, namespace: str) -> Submit:
    name, own = (str(jobsets.dig(manifest, "metadata", key) or "") for key in ("name", "namespace"))
    command = max(jobsets.scripts(manifest), key=len, default="")
    return Submit(name, own or namespace, command, jobsets.chips(manifest), jobsets.grace_seconds(manifest))


def _namespace_of(call: Call, parsed: Parsed, context: str) -> str:
    with contextlib.suppress(OSError, KeyError, TypeError, yaml.YAMLError):
        config = Path(call.folder, parsed.value("--kubeconfig") or call.environment["KUBECONFIG"])
        for entry in yaml.safe_load(config.read_bytes())["contexts"]:
            if entry["name"] == context:
                return str(entry["context"]["namespace"])
    return "default"
