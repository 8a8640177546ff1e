"""A page's EXIT trap as a last step, since nothing checks commands that run while bash exits."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

from harness.pages.model import Line, Tags
from harness.plan import Statement, Step
from harness.plan.model import Part
from harness.runner.step import StepRun
from harness.shell.bash import Bash
from harness.shell.verdict import Fault
from harness.syntax import BashSyntaxError, parse

# A trap's text is not typed, so a `!` in it is no history expansion.
PREPARATION = ("builtin trap - EXIT", "set +H")


class ExitTrap:
    def __init__(self, bash: Bash, steps: Sequence[Step]) -> None:
        self._bash, self._steps, self._text = bash, steps, bash.exit_trap
        self._setter: Statement | None = None  # None when the trap is not the page's own
        if self._text:  # from a kept run
            self._setter = next((found for found in bash.sources.earlier[::-1] if "trap" in found.text), None)

    def note(self, statement: Statement) -> None:
        """Call it after each statement."""
        if self._bash.exit_trap != self._text:
            self._text = self._bash.exit_trap
            is_script = any(node.program in ("source", ".", "eval") for node in parse(statement.text).walk())
            self._setter = None if is_script and "trap" not in statement.text else statement

    def judge(self, start: Callable[[Step], StepRun]) -> tuple[Step, Fault] | None:
        """Run the trap, if the page set one. A failure comes with the step that did."""
        text, setter = self._bash.exit_trap, self._setter
        owner = next((step for step in self._steps if any(found is setter for found in step.statements)), None)
        if not (text and setter and owner):
            return None
        traps = [node.start for node in parse(setter.text).walk() if node.program == "trap"]
        line = Line(*setter.line_at(max(traps, default=0)))  # a copy, to tell the trap's own commands from a function's
        statements = tuple(_statement(command, line) for command in (*PREPARATION, text))
        tags = Tags("cleanup", answers=owner.tags.answers)
        fault = start(replace(owner, tags=tags, parts=(Part(statements),), expected=())).run()
        if not fault or (fault.cause, fault.status) == ("shell ended", 0):
            return None
        if fault.cause == "status" and fault.line is line and self._only_calls_function(text):
            return None  # nothing in it failed, so it ended on a guard, and nobody sees a trap's status
        fix = "Mend it, or handle the failure with ||." if fault.cause in ("status", "shell ended") else fault.fix
        return owner, replace(fault, message=f"in the EXIT trap: {fault.message}", fix=fix)

    def _only_calls_function(self, text: str) -> bool:
        commands = [node for node in parse(text).walk() if node.kind in ("command", "test", "calculation")]
        return len(commands) == 1 and commands[0].program in self._bash.sources.definitions()


def _statement(text: str, line: Line) -> Statement:
    lines = (line,) * (text.count("\n") + 1)
    try:
        parse(text)
    except BashSyntaxError as error:
        return Statement(text, lines, error)
    return Statement(text, lines)
