"""A subcommand lacks a flag that it needs, and the page sets no default for it."""

from __future__ import annotations

import re
from collections.abc import Iterator

from doctorial.checks.findings import Fault
from doctorial.checks.reading.subject import Subject
from doctorial.checks.reading.tools import ToolCall, problems, tool_calls
from doctorial.tools import gcluster

# What the tools insist on after their parsers have accepted the line.
CAPACITY = ("--on-demand", "--spot", "--flex", "--reservation")
XPK_NEEDS = {"--enable-mtc": ("--mtc-ramdisk-size", "--mtc-gcs-bucket")}
XPK_DEFAULTS = {"--zone": "compute/zone", "--project": "project"}


def check(subject: Subject) -> Iterator[Fault]:
    yield from problems(subject, "missing-flag")
    for use in tool_calls(subject):
        if use.is_whole and use.call.program == "xpk":
            yield from _xpk(subject, use)
        elif use.is_whole and use.call.program == "gcluster":
            yield from _gcluster(subject, use)


def _xpk(subject: Subject, use: ToolCall) -> Iterator[Fault]:
    path, given, at = use.parsed.path, use.parsed.given, use.call.at
    if len(path) != 2 or path[0] not in ("workload", "cluster"):
        return
    if path[0] == "cluster" and path[1].startswith("create") and not given.keys() & CAPACITY:
        yield Fault(at, f"{use.name} needs a type of capacity", f"Add one of {', '.join(CAPACITY)}.")
    for flag, needed in XPK_NEEDS.items():
        if flag in given and (missing := [name for name in needed if name not in given]):
            yield Fault(at, f"{use.name}: {flag} needs {' and '.join(missing)}", "Add what is missing.")
    if path == ("workload", "create-pathways") and not given.keys() & {"--command", "--headless"}:
        yield Fault(at, f"{use.name} needs --command, unless it is --headless", "Add one of the two.")
    yield from _without_default(subject, use, {flag: f"gcloud config set {key}" for flag, key in XPK_DEFAULTS.items()})


def _gcluster(subject: Subject, use: ToolCall) -> Iterator[Fault]:
    path, given = use.parsed.path, use.parsed.given
    for flag, needed in gcluster.NEEDS.items():
        if flag in given and needed not in given:
            yield Fault(use.call.at, f"{use.name}: {flag} needs {needed}", f"Add {needed}.")
    if len(path) == 2 and path[0] == "job" and path[1] != "config":
        setters = {f"--{key}": f"gcluster job config set {key}" for key in gcluster.CONFIG_KEYS}
        yield from _without_default(subject, use, setters)


def _without_default(subject: Subject, use: ToolCall, setters: dict[str, str]) -> Iterator[Fault]:
    """`setters` holds, for each flag, the command that makes it unnecessary."""
    at = use.call.at
    missing = [flag for flag in setters if flag not in use.parsed.given and not _is_set(subject, at, setters[flag])]
    if missing:
        # A reader may have a default from earlier work. A page that asks for the value does not count on that.
        asks = any(flag[2:].upper() in name.split("_") for flag in missing for name in subject.names)
        message = f"{use.name} has no {' or '.join(missing)}, and the page sets no default"
        fix = f"Add {missing[0]}, or run `{setters[missing[0]]}` first."
        yield Fault(at, message, fix, certain=asks or subject.is_tagged(at))


def _is_set(subject: Subject, at: int, setter: str) -> bool:
    tool, *_, key = setter.split()
    name = key.rpartition("/")[2]
    pattern = re.compile(rf"{tool}(?: job)? config set (?:core/)?{key}\b")
    if tool == "gcloud":
        pattern = re.compile(rf"{pattern.pattern}|gcloud init|CLOUDSDK_\w+_{name.upper()}|xpk config set {name}")
    if pattern.search("\n".join([*subject.names, *(" ".join(call.texts) for call in subject.calls)])):
        return True
    if subject.is_tagged(at):  # a run reads neither prose nor links
        return False
    texts = (subject.prose.outside_code, *(page.text for page in subject.prose.linked(first=True)))
    return any(pattern.search(text) for text in texts)
