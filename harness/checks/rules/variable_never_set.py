"""A variable is read that neither the page, its prose nor its prerequisites set."""

from __future__ import annotations

import re
from collections.abc import Iterator

from harness.checks.findings import Fault
from harness.checks.reading.continuations import line_start
from harness.checks.reading.programs import SECRET, STAND_IN
from harness.checks.reading.shell import Call, Read
from harness.checks.reading.source import HOLE
from harness.checks.reading.subject import Subject
from harness.checks.reading.variables import near_name, set_prefix, unset_reads

FROM_A_LAUNCHER = re.compile(r"MASTER_(?:ADDR|PORT)|(?:NODE_|LOCAL_)?RANK|WORLD_SIZE")


def check(subject: Subject) -> Iterator[Fault]:
    for read in unset_reads(subject):
        if set_prefix(subject, read) or near_name(subject, read):
            continue
        name = read.name
        outcome = "the command stops" if read.is_required else "it is empty"
        later = next((one for one in subject.shell.assignments if one.name == name and one.at > read.at), None)
        fix = f"Add `export {name}=<{name}>` above, or say in the text what to set."
        if name in subject.names and (later is None or subject.line_number(later.at) != subject.line_number(read.at)):
            if later and not later.scope.script.is_quoted:
                problem, fix = f"is not set until line {subject.line_number(later.at)}", "Move the assignment up."
            else:
                problem, fix = "is not set in this shell", "Export it, outside any quoted command."
        elif _is_set_in_another_tab(subject, name):
            problem, fix = "is set only in another tab", "Set it in every tab, or above the tabs."
        else:
            problem = "is never set"
        yield Fault(read.at, f"{name} {problem}, so {outcome}", fix, certain=_is_certain(subject, read))


def _is_set_in_another_tab(subject: Subject, name: str) -> bool:
    return any(block.tabs and re.search(rf"\b{name}=", block.text) for block in subject.page.blocks)


def _is_certain(subject: Subject, read: Read) -> bool:
    name, block = read.name, subject.source.block(read.at)
    earlier = [call for call in subject.calls if call.at < read.at]
    if read.scope.is_guarded or any(_may_set_anything(call) for call in earlier):
        return False
    if block.tags:
        return not subject.prose.says_to_set(name)
    # A script gets variables from what starts it, a reader keeps secrets in the environment, and YOUR_NAME asks.
    is_script = block.text.lstrip().startswith("#!") or "#SBATCH" in block.text
    is_understood = (
        SECRET.search(name) or FROM_A_LAUNCHER.fullmatch(name) or (STAND_IN.search(name) and not read.is_required)
    )
    # On a page whose variables are in capitals, $the_commit_id describes a value.
    is_understood = is_understood or (name.islower() and not any(one.islower() for one in subject.names))
    if is_script or is_understood or subject.prose.mentions(name) or _has_comment_that_asks(subject, read):
        return False
    return not any(page.assigns(name) for page in subject.prose.linked(first=False))


def _has_comment_that_asks(subject: Subject, read: Read) -> bool:
    """Whether a comment on the line, or just above it, tells the reader to change something there."""
    text = subject.source.text
    above = line_start(text, max(line_start(text, read.at) - 1, 0))
    pattern = r"(?im)(?:^|\s)#.*\b(?:change|replace|substitute|adjust)\b"
    return bool(re.search(pattern, text[above : subject.source.line_end(read.at)]))


def _may_set_anything(call: Call) -> bool:
    if call.program in ("source", "."):
        return not call.texts[-1].endswith("/activate") and call.texts[-1].startswith(("~", "/", ".env", HOLE))
    is_container = call.program == "docker" and {"-it", "-ti"} & set(call.texts) and {"-e", "--env"} & set(call.texts)
    return bool(is_container) or call.program == "eval" or call.texts[:2] in (["export", HOLE], ["module", "load"])
