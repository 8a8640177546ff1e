"""Which objects a kubectl command names."""

import re
from collections.abc import Callable, Mapping

from doctorial.emulator.checkpointing.driver import Driver
from doctorial.emulator.failures import Failure, NotModelled
from doctorial.emulator.gke.clusters import Kubeconfigs, kubeconfig
from doctorial.emulator.gke.kubectl.jsonpath import render
from doctorial.emulator.gke.objects import CONFIGURATION, KINDS, NODE, POD, Item, Kind, configurations, nodes
from doctorial.emulator.gke.scheduler import Scheduler
from doctorial.emulator.stand_ins.call import Call

Found = list[tuple[Kind, Item]]
LABEL = r"[A-Za-z0-9][\w./-]*"


def connect(call: Call) -> None:
    if kubeconfig(call) not in call.service(Kubeconfigs):
        raise Failure(
            "The connection to the server localhost:8080 was refused - did you specify the right host or port?",
            "kubectl has no credentials. Run: gcloud container clusters get-credentials CLUSTER --location ZONE",
        )
    if (context := call.parsed.value("--context")) not in ("", call.cloud.project_names.context):
        raise Failure(f'error: context "{context}" does not exist', f"Did you mean {call.cloud.project_names.context}?")
    if namespace(call).endswith("-system") or namespace(call).startswith(("gke-", "kube-")):
        raise NotModelled(f"the namespace {namespace(call)}")


def namespace(call: Call) -> str:
    return call.parsed.value("--namespace") or "default"


def find_kind(word: str) -> Kind:
    for kind in KINDS:
        if word.lower() in (kind.name, f"{kind.name}s", kind.short, kind.singular, kind.plural):
            return kind
    raise NotModelled(f"the Kubernetes resource type {word!r}")


def existing(call: Call, kind: Kind) -> list[Item]:
    if kind is NODE:
        return list(nodes(call.service(Scheduler).pool))
    if kind == CONFIGURATION:
        return list(configurations(call.service(Driver).configurations.values()))
    scheduler = call.service(Scheduler)
    return list(kind.items(scheduler.listed() + scheduler.terminating() * (kind is POD)))


def every(call: Call, kind: Kind) -> list[Item]:
    """Those of one kind that the namespace and the selectors allow."""
    if namespace(call) != "default" and not call.parsed.on("--all-namespaces") and kind not in (NODE, CONFIGURATION):
        return []
    has_labels = selector(call.parsed.value("--selector"))
    has_fields = selector(fields := call.parsed.value("--field-selector"))
    keys = set(re.findall(r"([\w.]+) *!?=", fields))
    if other := keys - {"metadata.name", "metadata.namespace", "status.phase", "spec.nodeName"}:
        raise NotModelled(f"the field selector {min(other)}")
    return [
        item
        for item in sorted(existing(call, kind), key=lambda item: item.name)
        if has_labels(item.body["metadata"]["labels"])
        and has_fields({key: render(f"{{.{key}}}", item.body) for key in keys})
    ]


def targets(call: Call) -> list[tuple[Kind, str | None]]:
    """From `TYPE[,TYPE] [NAME...]` or `TYPE/NAME...`. No name means all of the kind."""
    if not (words := call.parsed.arguments):
        raise Failure("error: You must specify the type of resource.")
    named: list[tuple[Kind, str | None]]
    if all("/" in word for word in words):
        named = [(find_kind(word.partition("/")[0]), word.partition("/")[2]) for word in words]
    elif any("/" in word for word in words):
        raise Failure("error: there is no need to specify a resource type as a separate argument with TYPE/NAME")
    else:
        names: list[str | None] = [*words[1:]] or [None]
        named = [(find_kind(kind), name) for kind in words[0].split(",") for name in names]
    if any(name == "" for _, name in named):
        raise Failure("error: resource name may not be empty")
    if named[0][1] and call.parsed.value("--selector"):
        raise Failure("error: name cannot be provided when a selector is specified")
    return named


def require_names(call: Call) -> None:
    chosen = call.parsed.value("--selector") or call.parsed.value("--field-selector") or call.parsed.on("--all")
    if not chosen and not all(name for _, name in targets(call)):
        raise Failure("error: resource(s) were provided, but no name was specified", "Name one, or pass -l or --all.")


def select(call: Call, *, missing_is_fine: bool = False, by_prefix: bool = False) -> Found:
    found: Found = []
    for kind, name in targets(call):
        items = every(call, kind)
        matches = [item for item in items if name in (None, item.name)]
        matches = matches or [item for item in items if by_prefix and item.name.startswith(name or "")]
        if name and not matches and not (missing_is_fine or call.parsed.on("--ignore-not-found")):
            raise not_found(kind, name, items)
        found += [(kind, item) for item in matches]
    return found


def not_found(kind: Kind, name: str, items: list[Item]) -> Failure:
    present = f"The cluster has: {', '.join(item.name for item in items)}" if items else ""
    return Failure(f'Error from server (NotFound): {kind.plural} "{name}" not found', present)


def selector(text: str) -> Callable[[Mapping[str, str]], bool]:
    rules: list[tuple[str, list[str] | None, bool]] = []  # a key, its values or any, and whether it must have them
    for rule in re.findall(r"(?:\([^)]*\)|[^,])+", text):
        if match := re.fullmatch(rf"\s*({LABEL})\s*(==?|!=)\s*([\w.-]*)\s*", rule):
            rules.append((match[1], [match[3]], match[2] != "!="))
        elif match := re.fullmatch(rf"\s*({LABEL})\s+(in|notin)\s*\((.*)\)\s*", rule):
            rules.append((match[1], [value.strip() for value in match[3].split(",")], match[2] == "in"))
        elif match := re.fullmatch(rf"\s*(!?)({LABEL})\s*", rule):
            rules.append((match[2], None, not match[1]))
        else:
            raise Failure(f"error: unable to parse requirement: {rule!r}")
    return lambda labels: all(
        (key in labels and (values is None or labels[key] in values)) == wanted for key, values, wanted in rules
    )
