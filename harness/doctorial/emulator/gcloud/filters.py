"""The plainest forms of gcloud's --filter: terms that must all hold."""

from __future__ import annotations

import re
import shlex
from collections.abc import Sequence
from typing import Any

from doctorial.emulator.failures import Failure, NotModelled
from doctorial.emulator.stand_ins.call import Call

TERM = re.compile(r"([\w.-]+?)(!=|=|:|~)(.+)")
# Filters and value() show these by the last part of their path.
SHORTENED = ("name", "zone", "machineType")


def filtered(call: Call, resources: Sequence[dict[str, Any]], keys: str) -> list[dict[str, Any]]:
    """`keys` are those that may be asked about, besides labels."""
    text = call.parsed.value("--filter")
    try:
        words = [word for word in shlex.split(re.sub(r" *(!=|=|~) *", r"\1", text)) if word != "AND"]
    except ValueError as error:
        raise Failure(f"Invalid filter [{text}]: {error}") from None
    terms = []
    for word in words:
        term = TERM.fullmatch(word)
        is_known = term and (term[1] in keys.split() or term[1].startswith("labels."))
        if not (term and is_known) or (term[2] != "~" and re.search(r"[()]|\*.", term[3])):
            raise NotModelled(f"`{call.name} --filter={text}`", "Write KEY=VALUE terms, joined by AND.")
        terms.append(term.groups())
    return [resource for resource in resources if all(holds(resource, *term) for term in terms)]


def holds(resource: dict[str, Any], key: str, operator: str, wanted: str) -> bool:
    value = resource.get("labels", {}).get(key[7:]) if key.startswith("labels.") else resource.get(key)
    if value is None:
        return operator == "!="
    if operator == "~":
        try:
            return bool(re.search(wanted, value))
        except re.error as error:
            raise Failure(f"Filter expression RE pattern [{wanted}]: {error}") from None
    if operator == ":":
        ending = "" if wanted.endswith("*") else r"\b"
        return bool(re.search(rf"\b{re.escape(wanted.removesuffix('*'))}{ending}", value, re.IGNORECASE))
    spellings = (value.lower(), value.rpartition("/")[2].lower() if key in SHORTENED else None)
    return (wanted.lower() in spellings) == (operator == "=")
