"""What gcloud prints of resources: the plainest forms of --filter and --format."""

import json
import re
import shlex
from collections.abc import Callable, Sequence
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


def as_yaml(value: object) -> str:
    import yaml

    return yaml.safe_dump(json.loads(json.dumps(value)), width=1 << 20).rstrip("\n")


def print_resources(call: Call, result: Any, default: Callable[[], object] | None = None) -> None:
    """One resource or a list of them, as gcloud's --format asks. Without it: `default`, or else YAML."""
    items: Sequence[Any] = result if isinstance(result, list) else [result]
    form = call.parsed.value("--format")
    if not form and default:
        default()
    elif form in ("", "yaml"):
        for item in items:
            call.say(f"---\n{as_yaml(item)}" if isinstance(result, list) else as_yaml(item))
    elif form == "json":
        call.say(json.dumps(result, indent=2))
    elif keys := re.fullmatch(r"(?:value|get)\(((?:[\w., \[\]-]|\.basename\(\))+)\)", form):
        for item in items:
            call.say("\t".join(str(field_of(call, item, key.strip())) for key in keys[1].split(",")))
    elif form != "none":
        raise NotModelled(f"`{call.name} --format={form}`")


def print_listing(call: Call, found: list[Any], rows: Sequence[Sequence[object]]) -> None:
    """`rows` are the table that is printed without --format, headings first."""
    print_resources(call, found, lambda: call.table(rows) if found else call.complain("Listed 0 items."))


def field_of(call: Call, item: Any, key: str) -> object:
    path = key.removesuffix(".basename()")
    for part in re.findall(r"[\w-]+", path):
        if isinstance(item, list) and part.isdecimal() and int(part) < len(item):
            item = item[int(part)]
        elif isinstance(item, dict) and part in item:
            item = item[part]
        else:
            raise NotModelled(f"the field {key} of `{call.name}`")
    # A listing's value() inherits from its table, which shows only the end of these paths.
    is_shortened = path in SHORTENED and call.parsed.path[-1] == "list"
    is_shortened &= call.parsed.path[0] != "container" and call.parsed.value("--format").startswith("value")
    return str(item).rpartition("/")[2] if is_shortened or path != key else item
