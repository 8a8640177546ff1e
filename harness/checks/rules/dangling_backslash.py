"""A backslash continues a command into nothing, a blank line or the next command."""

from __future__ import annotations

import re
from collections.abc import Iterator

from harness.checks.findings import Change, Fault
from harness.checks.reading.continuations import line_start
from harness.checks.reading.programs import is_command, words
from harness.checks.reading.script import Script
from harness.checks.reading.shell import Call
from harness.checks.reading.subject import Subject

# These take no command as an argument, so one on their next line was meant to stand alone.
SELF_CONTAINED = words("cd export source mkdir git pip pip3 chmod gsutil xpk gcluster")


def check(subject: Subject) -> Iterator[Fault]:
    for script, gap in subject.breaks("last"):
        if not script.text.lstrip().startswith("-"):  # options shown on their own, to be pasted into a command
            message = "the last line ends with a backslash, so the shell waits for more"
            yield _removable(script, gap.start, message)
    for script, gap in subject.breaks("blank"):
        message = "a blank line follows the backslash, so the command ends there"
        yield Fault(script.at(gap.start), message, "Delete the blank line.")
    for call in subject.calls:
        yield from _runs_into_next(call) if call.program in SELF_CONTAINED else ()


def _runs_into_next(call: Call) -> Iterator[Fault]:
    script, start = call.scope.script, call.node.start
    margin = script.text[line_start(script.text, start) : start]
    for joint in re.compile(rf"\\\n{re.escape(margin)}(\S+) +[^\s\\]").finditer(script.text, start, call.node.end):
        is_argument = re.search(r"\s--?[\w-]+\s*$", script.text[start : joint.start()])
        if is_command(joint[1]) and script.is_bare(joint.start()) and not is_argument:
            message = f"this backslash makes the next command, `{joint[1]}`, an argument of `{call.program}`"
            # `export A=1 export B=2` does set both.
            is_harmless = call.program == joint[1] == "export"
            yield Fault(script.at(joint.start()), message, "Delete the backslash.", certain=not is_harmless)


def _removable(script: Script, backslash: int, message: str) -> Fault:
    start = max(len(script.text[:backslash].rstrip(" \t")), line_start(script.text, backslash))
    change = Change(script.at(start), script.text[start : backslash + 1], "")
    return Fault(script.at(backslash), message, "Delete the backslash.", changes=(change,))
