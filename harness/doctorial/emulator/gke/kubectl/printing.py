"""The forms of `--output`, and kubectl's tables."""

import json
import re
from collections.abc import Sequence
from typing import Any

from doctorial.emulator.failures import Failure, NotModelled
from doctorial.emulator.gke.kinds import Json, kind_of
from doctorial.emulator.gke.kubectl.jsonpath import as_text, lookup, render
from doctorial.emulator.gke.objects import changed, name_of
from doctorial.emulator.stand_ins.call import Call
from doctorial.manifest_yaml import to_yaml

FORMS = "go-template,go-template-file,json,jsonpath,jsonpath-as-json,jsonpath-file,name,template,templatefile,yaml"
TABLE_FORMS = ("wide", "custom-columns")
NARROWEST_CELL = 3


def output_form(call: Call, *, has_tables: bool = False) -> tuple[str, str]:
    """With its template. A command asks before it changes anything, since this refuses a bad one."""
    form, _, template = (given := call.parsed.value("--output")).partition("=")
    if form in ("jsonpath", "custom-columns") and not template:
        raise Failure(f"error: {form} format specified but no template given")
    if form.lower() in ("", "json", "yaml", "name", "jsonpath") or (has_tables and form in TABLE_FORMS):
        return form.lower(), template
    if form in (*FORMS.split(","), "kyaml", "custom-columns-file"):
        raise NotModelled(f"`{call.name} --output={form}`")
    allowed = sorted([*FORMS.split(","), *([*TABLE_FORMS, "custom-columns-file"] if has_tables else [])])
    problem = f'unable to match a printer suitable for the output format "{given}"'
    raise Failure(f"error: {problem}, allowed formats are: {','.join(allowed)}")


def to_json(value: object, **layout: Any) -> str:
    """As Go writes it."""
    text = json.dumps(value, sort_keys=True, ensure_ascii=False, **layout)
    return re.sub(r"[<>&]", lambda found: f"\\u{ord(found[0]):04x}", text)


def as_list(bodies: Sequence[Json]) -> Json:
    return {"apiVersion": "v1", "kind": "List", "items": list(bodies), "metadata": {"resourceVersion": ""}}


def full_name(body: Json) -> str:
    return f"{kind_of(body).singular}/{body['metadata'].get('name') or '<unknown>'}"


def print_object(call: Call, whole: Json) -> None:
    """One object or a List, in a form that is not a table."""
    whole = _shown(whole) | ({"items": list(map(_shown, whole["items"]))} if whole["kind"] == "List" else {})
    match output_form(call, has_tables=True):
        case "json", _:
            call.say(to_json(whole, indent=4))
        case "yaml", _:
            call.say(to_yaml(whole))
        case "jsonpath", template:
            call.write(render(template, whole).encode(errors="surrogateescape"))
        case _:
            for body in whole["items"] if whole["kind"] == "List" else [whole]:
                call.say(f"{kind_of(body).singular}/{name_of(body)}")


def _shown(body: Json) -> Json:
    return changed(body, "metadata", managedFields=None) if "metadata" in body else body


def field(path: str, body: Json) -> str:
    return ",".join(map(as_text, values_at(path, body))) or "<none>"


def values_at(path: str, body: Json) -> list[Any]:
    """The path may lack its braces and its first dot."""
    return lookup("." + path.strip().strip("{}").removeprefix("."), body)


def print_table(call: Call, headers: Sequence[str], rows: Sequence[Sequence[str]], *, has_headers: bool = True) -> None:
    if shown := [headers, *rows] if has_headers and not call.parsed.on("--no-headers") else rows:
        call.table([[cell.ljust(NARROWEST_CELL) for cell in row] for row in shown])
