"""The cluster's objects of one kind, narrowed by selectors."""

import re
from collections.abc import Callable, Mapping

from doctorial.emulator.failures import Failure, NotModelled
from doctorial.emulator.gke.objects import NODE, POD, Item, Kind, configurations, nodes
from doctorial.emulator.gke.scheduler import Scheduler

LABEL = r"[A-Za-z0-9][\w./-]*"
FIELDS = {"metadata.name", "metadata.namespace", "status.phase", "spec.nodeName"}


def refuse_system_namespace(namespace: str) -> None:
    """A real cluster has objects there, which this one lacks."""
    if namespace.endswith("-system") or namespace.startswith(("gke-", "kube-")):
        raise NotModelled(f"the namespace {namespace}")


def existing(scheduler: Scheduler, kind: Kind) -> list[Item]:
    if kind.items:
        return list(kind.items(scheduler.listed() + scheduler.terminating() * (kind is POD)))
    if kind is NODE:
        return list(nodes(scheduler.pool))
    return list(configurations(scheduler.runner.driver.configurations.values()))


def find(scheduler: Scheduler, kind: Kind, name: str) -> Item | None:
    return next((item for item in existing(scheduler, kind) if item.name == name), None)


def selected(scheduler: Scheduler, kind: Kind, labels: str, fields: str) -> list[Item]:
    has_labels, has_fields = selector(labels), selector(fields)
    keys = set(re.findall(r"([\w.]+) *!?=", fields))
    if other := keys - FIELDS:
        raise NotModelled(f"the field selector {min(other)}")
    return [
        item
        for item in sorted(existing(scheduler, kind), key=lambda item: item.name)
        if has_labels(item.body["metadata"]["labels"]) and has_fields({key: _field(item, key) for key in keys})
    ]


def _field(item: Item, key: str) -> str:
    part, _, name = key.partition(".")
    return item.body[part].get(name, "")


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
