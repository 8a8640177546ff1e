"""A subcommand lacks a flag that it needs, and the page sets no default for it."""

from __future__ import annotations

import re
from collections.abc import Iterator

from harness.checks.findings import Fault
from harness.checks.reading.subject import Subject
from harness.checks.reading.tools import ToolCall, problems, tool_calls
from harness.tools import gcluster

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
    for flag, setting in XPK_DEFAULTS.items():
        default = (
            rf"config set (?:core/)?{setting}\b|gcloud init|CLOUDSDK_\w+_{flag[2:].upper()}|xpk config set {flag[2:]}"
        )
        if flag not in given:
            yield from _no_default(subject, use, flag, default, f"gcloud config set {setting}")


def _gcluster(subject: Subject, use: ToolCall) -> Iterator[Fault]:
    path, given = use.parsed.path, use.parsed.given
    for flag, needed in gcluster.NEEDS.items():
        if flag in given and needed not in given:
            yield Fault(use.call.at, f"{use.name}: {flag} needs {needed}", f"Add {needed}.")
    for key in gcluster.CONFIG_KEYS if len(path) == 2 and path[0] == "job" and path[1] != "config" else ():
        if f"--{key}" not in given:
            yield from _no_default(subject, use, f"--{key}", f"job config set {key}", f"gcluster job config set {key}")


def _no_default(subject: Subject, use: ToolCall, flag: str, default: str, setter: str) -> Iterator[Fault]:
    at = use.call.at
    if any(re.search(default, " ".join(call.texts)) for call in subject.calls) or re.search(
        default, " ".join(subject.names)
    ):
        return
    texts = (subject.prose.outside_code, *(page.text for page in subject.prose.linked(first=True)))
    if not subject.is_tagged(at) and any(re.search(default, text) for text in texts):
        return
    # A reader may have a default from earlier work. A page that asks for the value does not count on that.
    asks = any(name.endswith(flag[2:].upper()) or name == f"{flag[2:].upper()}_ID" for name in subject.names)
    message = f"{use.name} has no {flag}, and the page sets no default"
    yield Fault(at, message, f"Add {flag}, or run `{setter}` first.", certain=asks or subject.is_tagged(at))
