"""gcloud's properties and kubectl's credentials, which several tools read."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Sequence
from typing import Any

from doctorial.emulator import names
from doctorial.emulator.failures import Failure, NotModelled
from doctorial.emulator.ray.hosts import HOST_VARIABLE
from doctorial.emulator.stand_ins.call import Call


def gcloud_property(call: Call, name: str) -> str:
    """`name` has its section, as in core/project."""
    variable = "CLOUDSDK_" + name.replace("/", "_").upper()
    default = names.ACCOUNT if name == "core/account" else ""
    stored = {} if HOST_VARIABLE in call.environment else call.cloud.settings.gcloud  # a node has none of the reader's
    return call.environment.get(variable) or stored.get(name, default)


def gcloud_project(call: Call) -> str:
    if not (project := call.parsed.value("--project") or gcloud_property(call, "core/project")):
        fix = "Pass --project, or run: gcloud config set project PROJECT_ID"
        raise Failure("The required property [project] is not currently set.", fix)
    return project


def confirm(call: Call) -> None:
    """gcloud goes on with the default answer, yes, when it cannot ask."""
    if call.parsed.on("--quiet") or gcloud_property(call, "core/disable_prompts").lower() in ("1", "true", "yes", "on"):
        return
    prompt = "Do you want to continue (Y/n)?  "
    while (answer := (call.ask(prompt) or "y").lower()) not in ("y", "yes"):
        if answer in ("n", "no"):
            raise Failure("Aborted by user.")
        prompt = "Please enter 'y' or 'n':  "


def kubeconfig(call: Call) -> str:
    return call.environment.get("KUBECONFIG", "")


def store_credentials(call: Call) -> None:
    if kubeconfig(call) not in call.cloud.settings.kubeconfigs:
        call.cloud.settings.kubeconfigs.append(kubeconfig(call))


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
            call.say("---\n" * isinstance(result, list) + as_yaml(item))
    elif form == "json":
        call.say(json.dumps(result, indent=2))
    elif keys := re.fullmatch(r"(?:value|get)\(((?:[\w., \[\]-]|\.basename\(\))+)\)", form):
        for item in items:
            call.say("\t".join(str(field_of(call, item, key.strip())) for key in keys[1].split(",")))
    elif form != "none":
        raise NotModelled(f"`{call.name} --format={form}`")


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
    is_shortened = path in ("name", "zone", "machineType") and call.parsed.path[-1] == "list"
    is_shortened &= call.parsed.path[0] != "container" and call.parsed.value("--format").startswith("value")
    return str(item).rpartition("/")[2] if is_shortened or path != key else item
