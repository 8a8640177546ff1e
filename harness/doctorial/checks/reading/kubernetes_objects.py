"""What a cluster refuses in an object of a common built-in kind. Text that may be a blank is never judged."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from doctorial.errors import nearest
from doctorial.manifest_yaml import Node
from doctorial.tools.kubernetes_types import PLAIN, QUANTITY, built_in_schema, unwrapped
from doctorial.tools.listed import slip_for

VERSIONS = {
    **dict.fromkeys(("Pod", "Service", "ConfigMap", "Secret", "Namespace", "ServiceAccount"), "v1"),
    **dict.fromkeys(("PersistentVolume", "PersistentVolumeClaim"), "v1"),
    **dict.fromkeys(("Deployment", "StatefulSet", "DaemonSet", "ReplicaSet"), "apps/v1"),
    **dict.fromkeys(("Job", "CronJob"), "batch/v1"),
}
BUILT_IN_VERSION = re.compile(r"(?:[a-z]+/)?v\d\w*")  # a custom resource's group has a dot
# A name in capitals, or one like `your_job`, asks to be replaced.
WRONG_NAME = re.compile(r"(?!.*(?:[A-Z]{2}|(?i:your|name|^my)))[\w.-]*[A-Z_][\w.-]*")
WRONG_UNIT = re.compile(r"[\d.]+ ?(?:[kKMGT]i?[bB]|[gtK]|[kmgt]i)")
SHAPES = {str: "text", int: "a number", float: "a number", bool: "true or false", list: "a list", dict: "a mapping"}
PLAIN_SHAPES = {"str": "text", "int": "a number", "int64": "a number", "bool": "true or false"}
# Fields that writers often put a level too high or too low.
MISPLACED = ("core_v1.PodSpec", "core_v1.Container", "core_v1.ResourceRequirements", "meta_v1.ObjectMeta")


class Refused(NamedTuple):
    line: int
    problem: str
    fix: str
    is_sure: bool = True


def refusals(node: Node, *, is_whole: bool, is_strict: bool) -> Iterator[Refused]:
    """`is_whole` is false for what may be an excerpt, and `is_strict` where kubectl is told to drop unknown fields."""
    kind, version = node.value.get("kind"), node.value.get("apiVersion")
    if not isinstance(kind, str) or not isinstance(version, str) or not BUILT_IN_VERSION.fullmatch(version):
        return
    if kind not in VERSIONS:
        if meant := next((one for one in VERSIONS if slip_for(kind, [one.lower()])), None):
            yield Refused(node.line_of(["kind"]), f"there is no kind {kind}", f"Did you mean {meant}?")
    elif version != VERSIONS[kind]:
        yield Refused(node.line_of(["apiVersion"]), f"{version} has no {kind}", f"Write {VERSIONS[kind]}.")
    else:
        type = f"{version.replace('/', '_') if '/' in version else 'core_v1'}.{kind}"
        yield from _fields(type, node, "", is_strict)
        yield from _name(node, is_whole)
        if is_whole and kind in ("Job", "CronJob"):
            yield from _restart_policy(node)


def _name(node: Node, is_whole: bool) -> Iterator[Refused]:
    metadata, line = node.value.get("metadata") or {}, node.line_of(["metadata", "name"])
    if not isinstance(metadata, dict):
        return
    if is_whole and not {"name", "generateName"} & metadata.keys():
        yield Refused(line, "it has no metadata.name", "Give it a name.")
    elif isinstance(name := metadata.get("name"), str) and WRONG_NAME.fullmatch(name):
        yield Refused(line, f"a name such as {name} may not have capitals or `_`", "Use lower case, digits and `-`.")


def _restart_policy(node: Node) -> Iterator[Refused]:
    for key in ("spec", "jobTemplate", "spec", "template", "spec"):
        node = node.parts.get(key, node)
    pod = node.value
    if isinstance(pod, dict) and "containers" in pod and pod.get("restartPolicy", "Always") == "Always":
        problem = "a Job's pods need a restartPolicy of Never or OnFailure"
        yield Refused(node.line_of(["restartPolicy"]), problem, "Set it beside `containers`.")


def _fields(type: str, node: Node, path: str, is_strict: bool) -> Iterator[Refused]:
    types = built_in_schema(type).types
    for field, part in node.parts.items():
        place = f"{path}.{field}".removeprefix(".")
        if field in types and field != "status":
            yield from _value(types[str(field)], part, place, is_strict)
        elif field not in types and is_strict and re.fullmatch(r"[a-z]\w+|[A-Z][a-z]\w+", str(field)):
            yield _unknown_field(str(field), list(types), part.line, place)


def _unknown_field(field: str, known: list[str], line: int, place: str) -> Refused:
    """A newer cluster may have more fields, so only a slip or a misplaced one is sure."""
    meant = next((one for one in known if slip_for(field, [one.lower()])), None)
    is_misplaced = any(field in built_in_schema(type).types for type in MISPLACED)
    near = meant or nearest(field, known, 0.75)
    fix = f"Did you mean {near}?" if near else "Check its name and its indentation."
    return Refused(line, f"there is no field {place}", fix, bool(meant) or is_misplaced)


def _value(type: str, node: Node, path: str, is_strict: bool) -> Iterator[Refused]:
    wrapper, inner = unwrapped(type)
    wanted = "a list" if wrapper == "List" else PLAIN_SHAPES.get(type) if type in PLAIN else "a mapping"
    found = SHAPES.get(node.value.__class__)
    if isinstance(node.value, str):
        if type == QUANTITY and WRONG_UNIT.fullmatch(node.value):
            yield Refused(node.line, f"{path} is {node.value}, which is no quantity", "Use a unit such as Mi or Gi.")
        elif wanted == "a number" and node.value.isdigit():
            yield Refused(node.line, f"{path} is text, and must be a number", "Remove its quotes.")
    elif wanted and found and found != wanted:
        is_plain = not isinstance(node.value, list | dict)
        if is_plain or wanted != "text" or node.size > 2:  # `[a name]` and `{a name}` may be blanks
            fix = "Put it in quotes." if is_plain and wanted == "text" else "Check its dashes and its indentation."
            yield Refused(node.line, f"{path} is {found}, and must be {wanted}", fix)
    elif wrapper:
        for key, part in node.parts.items():
            yield from _value(inner, part, f"{path}[{key}]", is_strict)
    elif type not in PLAIN:
        yield from _fields(type, node, path, is_strict)
