"""A variable is read that neither the page, its prose nor its prerequisites set."""

from __future__ import annotations

import re
from collections.abc import Iterator

from doctorial.checks.findings import Fault
from doctorial.checks.reading.subject import Subject
from doctorial.checks.reading.variables import is_surely_unset, near_name, set_prefix, unset_reads
from doctorial.commands.shell import Read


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
        elif _is_set_in_another_tab(subject, read):
            problem, fix = "is set only in another tab", "Set it in every tab, or above the tabs."
        else:
            problem = "is never set"
        yield Fault(read.at, f"{name} {problem}, so {outcome}", fix, certain=is_surely_unset(subject, read))


def _is_set_in_another_tab(subject: Subject, read: Read) -> bool:
    others = (block for block in subject.page.blocks if block.tabs not in ((), subject.source.block(read.at).tabs))
    return any(re.search(rf"\b{read.name}=", block.text) for block in others)
