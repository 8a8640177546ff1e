"""A page's EXIT trap as a last step, since nothing checks commands that run while bash exits."""

from __future__ import annotations

from dataclasses import replace

from harness.pages.model import Line, Tags
from harness.plan import Statement, Step
from harness.plan.model import Part
from harness.syntax import parse

COMMANDS = ("__doctorial_take_exit_trap", 'eval "$__doctorial_exit_trap"')


def setting_line(statement: Statement) -> Line | None:
    """Where this statement sets the trap, if it may."""
    if "trap" not in statement.text or statement.error:
        return None
    starts = [
        node.start
        for node in parse(statement.text).walk()
        if node.program == "trap"
        and any((word.literal or "").upper() in ("EXIT", "0") for word in node.of_kind("word")[2:])
    ]
    return statement.line_at(max(starts)) if starts else None


def as_step(owner: Step, line: Line) -> Step:
    """Runs whatever the trap holds by then, and blames `line` of the step that set it."""
    part = Part(tuple(Statement(command, (line,)) for command in COMMANDS))
    return replace(owner, tags=Tags("cleanup", answers=owner.tags.answers), parts=(part,), expected=())
