"""The part of JSONPath with which kubectl picks fields from objects."""

import json
import re
from typing import Any

from doctorial.emulator.failures import Failure, NotModelled

STEP = re.compile(
    r"""\.?\[(?P<index>-?\d+)\]|\.?\[(?P<all>\*)\]|\.\*|\['(?P<quoted>[^']*)'\]|\.(?P<key>(?:\\\.|[\w/-])+)"""
    r"""|\[\?\(@(?P<field>[\w.]+) *== *["'](?P<equals>[^"']*)["']\)\]"""
)


def lookup(path: str, root: Any) -> list[Any]:
    """The values at a JSONPath such as `.items[*].metadata.name`."""
    values, rest = [root], path.strip().lstrip("$@")
    while rest not in ("", "."):
        if not (step := STEP.match(rest)):
            raise NotModelled(f"the JSONPath {path}")
        values, rest = [found for value in values for found in follow(step, value)], rest[step.end() :]
    return values


def follow(step: re.Match[str], value: Any) -> list[Any]:
    if key := step["key"] or step["quoted"]:
        key = key.replace("\\.", ".")
        return [value[key]] if isinstance(value, dict) and key in value else []
    children = list(value.values()) if isinstance(value, dict) else value if isinstance(value, list) else []
    if step["field"]:
        return [child for child in children if step["equals"] in map(str, lookup(step["field"], child))]
    if step["index"] is None:
        return children
    if not -len(children) <= int(step["index"]) < len(children):
        bounds = f"index {step['index']}, length {len(children)}"
        raise Failure(f"error: error executing jsonpath: array index out of bounds: {bounds}")
    return [children[int(step["index"])]]


def render(template: str, root: Any) -> str:
    """A JSONPath template, with one level of `{range}`."""

    def replace(part: re.Match[str]) -> str:
        if part["over"]:
            return "".join(render(part["body"], value) for value in lookup(part["over"], root))
        if part["text"] is not None:
            return part["text"].replace("\\n", "\n").replace("\\t", "\t")
        return " ".join(map(as_text, lookup(part["path"], root)))

    parts = r"""\{range (?P<over>[^}]+)\}(?P<body>.*?)\{end\}|\{ *["'](?P<text>.*?)["'] *\}|\{(?P<path>[^}]*)\}"""
    return re.sub(parts, replace, template, flags=re.S)


def as_text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, separators=(",", ":"))
