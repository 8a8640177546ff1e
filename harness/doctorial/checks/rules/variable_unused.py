"""A variable is set, and nothing reads it."""

import re
from collections.abc import Iterator
from itertools import pairwise

from doctorial.checks.findings import Fault
from doctorial.checks.reading.context import RuleContext
from doctorial.checks.reading.library_variables import is_read_by_a_library
from doctorial.checks.reading.variables import near_name, set_prefix, unset_reads
from doctorial.commands.programs import AMBIENT
from doctorial.commands.shell import Assignment
from doctorial.secrets import is_secret_name

CUT_VALUE = re.compile(r"\w+=[\w.]+;\d")
COMPUTED = re.compile(r"\w+=\"?(?:`|\$\()")
QUOTES = ('"', "'", "`")


def check(context: RuleContext) -> Iterator[Fault]:
    used: set[str | None] = {read.name for read in context.shell.reads}
    used |= {near_name(context, read) or set_prefix(context, read) for read in unset_reads(context)}  # but misspelt
    first = {one.name: one for one in reversed(context.shell.assignments) if one.at >= context.start}
    for name, assignment in first.items():
        if name in used or AMBIENT.fullmatch(name) or not _runs_anything_after(context, assignment):
            continue
        if is_secret_name(name) or context.source.text.endswith(";", 0, assignment.at):  # `a=1;b=2` has its own rule
            continue
        if CUT_VALUE.match(context.source.text, assignment.at):  # and so has `ARCH=8.0;9.0 make`
            continue
        if context.source.text.startswith(f"{name}=(", assignment.at):  # an array is shown out of a launch script
            continue
        is_exported = assignment.is_exported or name in context.shell.exported
        if is_exported and (is_read_by_a_library(name) or not _is_a_parameter(context, assignment)):
            continue
        if _is_used_elsewhere(context, name) or (is_exported and context.repository.code_mentions(name)):
            continue
        fix = "Use it or remove it." if is_exported else "Use it, remove it, or export it if a program is to read it."
        yield Fault(assignment.at, f"{name} is set and never used", fix, certain=False)


def _runs_anything_after(context: RuleContext, assignment: Assignment) -> bool:
    """A page that ends with its settings is there to set them, and lower-case ones are often config keys on show."""
    commands = (call for call in context.calls if call.at > assignment.at and call.program not in ("", "export"))
    # A block of settings that no command reads shows a file, such as `.env`.
    if assignment.name.isupper() and (assignment.is_exported or _is_beside_a_read_one(context, assignment)):
        return any(commands)
    return any(call.scope.script is assignment.scope.script for call in commands)


def _is_a_parameter(context: RuleContext, assignment: Assignment) -> bool:
    """Whether the reader fills it in, or it stands among variables that commands expand. Others may be switches."""
    is_filled_in = not assignment.value.is_known and not COMPUTED.match(context.source.text, assignment.at)
    return is_filled_in or _is_beside_a_read_one(context, assignment)


def _is_beside_a_read_one(context: RuleContext, assignment: Assignment) -> bool:
    beside = {one.name for one in context.shell.assignments if one.scope.script is assignment.scope.script}
    # One that only builds another setting, or that was read above, is no sign that commands expand this block's.
    start = assignment.scope.script.at(0)
    spans = [(call.at, call.scope.script.at(call.node.end)) for call in context.calls if call.words]
    reads = (read for read in context.shell.reads if read.name in beside and read.at >= start)
    return any(first <= read.at <= last for read in reads for first, last in spans)


def _is_used_elsewhere(context: RuleContext, name: str) -> bool:
    """In another tab or language, in the text, or on a page that builds on this one."""
    if _uses(context.prose.text, name):
        return True
    texts = context.repository.holding(name, context.repository.pages)
    return any(context.page.path.stem in text and _uses(text, name) for text in texts)


def _uses(text: str, name: str) -> bool:
    for before, after in pairwise(text.split(name)):
        is_expanded = before.endswith(("$", "${", "-e ", "--env ")) and not re.match(r"\w", after)
        if is_expanded or (before.endswith(QUOTES) and after.startswith(QUOTES)):
            return True
    return False
