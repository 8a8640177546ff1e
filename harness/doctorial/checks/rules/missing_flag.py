"""A subcommand lacks a flag that it needs, and the page sets no default for it."""

import re
from collections.abc import Iterator, Mapping

from doctorial.checks.findings import Fault
from doctorial.checks.reading.context import RuleContext
from doctorial.checks.reading.program_problems import program_problems
from doctorial.checks.reading.tools import ToolCall, problems, tool_calls


def check(context: RuleContext) -> Iterator[Fault]:
    yield from problems(context, "missing-flag")
    yield from program_problems(context, "missing-flag")
    for use in (use for use in tool_calls(context) if use.is_whole):
        for complaint, fix in use.tool.lacks(use.parsed):
            yield Fault(use.call.at, f"{use.name}{':' if complaint.startswith('-') else ''} {complaint}", fix)
        yield from _without_default(context, use, use.tool.defaults(use.parsed))


def _without_default(context: RuleContext, use: ToolCall, setters: Mapping[str, str]) -> Iterator[Fault]:
    """`setters` holds, for each flag, the command that makes it unnecessary."""
    at = use.call.at
    missing = [flag for flag in setters if flag not in use.parsed.given and not _is_set(context, at, setters[flag])]
    if missing:
        message = f"{use.name} has no {' or '.join(missing)}, and the page sets no default"
        fix = f"Add {missing[0]}, or run `{setters[missing[0]]}` first."
        # A reader may have a default from earlier work. A page that asks for the value does not count on that.
        asks = any(flag[2:].upper() in name.split("_") for flag in missing for name in context.names)
        yield Fault(at, message, fix, certain=asks or context.is_tagged(at))


def _is_set(context: RuleContext, at: int, setter: str) -> bool:
    tool, *_, key = setter.split()
    name = key.rpartition("/")[2]
    pattern = re.compile(rf"{tool}(?: job)? config set (?:core/)?{key}\b")
    if tool == "gcloud":
        pattern = re.compile(rf"{pattern.pattern}|gcloud init|CLOUDSDK_\w+_{name.upper()}|xpk config set {name}")
    if pattern.search("\n".join([*context.names, *(" ".join(call.texts) for call in context.calls)])):
        return True
    if context.is_tagged(at):  # a run reads neither prose nor links
        return False
    texts = (context.prose.outside_code, *(page.text for page in context.prose.linked(first=True)))
    return any(pattern.search(text) for text in texts)
