"""A page's EXIT trap as a last step, since nothing checks commands that run while bash exits."""

import shlex
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

from doctorial.pages.model import Line, Tags
from doctorial.plan import Statement, Step
from doctorial.plan.model import Part
from doctorial.results.ledger import LedgerEntry
from doctorial.shell.bash import Bash
from doctorial.shell.verdict import Fault
from doctorial.syntax import BashSyntaxError, Node, parse

# A trap's text is not typed, so a `!` in it is no history expansion.
PREPARATION = ("__doctorial_take_trap", "set +H")


class Setter(NamedTuple):
    step: Step
    line: Line
    is_kept: bool = False


class ExitTrap:
    def __init__(self, bash: Bash, kept_from: Step | None) -> None:
        """`kept_from` is the step of a kept run that set the trap with which `bash` starts."""
        self.bash, self._text = bash, bash.exit_trap
        self.setter = Setter(kept_from, _trap_line(kept_from), is_kept=True) if kept_from else None
        self.ledger: list[LedgerEntry] = []
        self._called = bash.pipe_folder / "called"  # a file, since `set -e` may end the shell before it reports

    def note(self, step: Step) -> None:
        """Call it after each statement. A trap is the page's only if one of the page's `trap` commands set it."""
        if line := self.bash.exit_trap_line:
            self.setter = Setter(step, line)
        elif self.bash.exit_trap != self._text:
            self.setter = None
        self._text = self.bash.exit_trap

    def judge(self, run: Callable[[Step], Fault | None]) -> tuple[Step, Fault] | None:
        """Run the trap, if the page set it. A failure comes with the step that did."""
        if not (setter := self.setter):
            why = "no `trap` command of the page set it, or it may need the jobs or later steps of a kept run"
            self.ledger.append(LedgerEntry("not checked", "the EXIT trap", why))
            return None
        line = Line(*setter.line)  # a copy, to tell the trap's own commands from a function's
        text = self._marking_call(_statement(self.bash.exit_trap, line))
        statements = tuple(_statement(command, line) for command in (*PREPARATION, text))
        tags = Tags("cleanup", answers=setter.step.tags.answers)
        fault = run(replace(setter.step, tags=tags, parts=(Part(statements),), expected=()))
        if not fault or (fault.cause, fault.status) == ("shell ended", 0):
            return None
        if fault.cause == "status" and fault.line is line and self._called.exists():
            return None  # nothing in the function failed, so it ended on a guard, and nobody sees a trap's status
        fix = "Mend it, or handle the failure with ||." if fault.cause in ("status", "shell ended") else fault.fix
        if setter.is_kept:
            fix += " The trap is as the kept run set it, so a change to this line needs a new run."
        return setter.step, replace(fault, message=f"in the EXIT trap: {fault.message}", fix=fix)

    def _marking_call(self, trap: Statement) -> str:
        """Where the trap only calls a function of the page, make it leave a mark once its redirections have worked."""
        text = trap.text
        commands = [node for node in _nodes(trap) if node.kind in ("command", "test", "calculation")]
        if len(commands) != 1 or (name := commands[0].program or "") not in self.bash.sources.definitions():
            return text
        call = commands[0]
        if not self.bash.snapshot.has_function(name) or any(node.kind == "heredoc" for node in call.walk()):
            return text
        words = " ".join(text[part.start : part.end] for part in call.children if part.kind != "redirect")
        after = " ".join(text[part.start : part.end] for part in call.of_kind("redirect"))
        mark = f"builtin true >>{shlex.quote(str(self._called))}"
        return f"{text[: call.start]}{{ {mark}; {words}; }} {after}{text[call.end :]}"


def _nodes(statement: Statement) -> Iterator[Node]:
    return iter(()) if statement.error else parse(statement.text).walk()


def _trap_line(step: Step) -> Line:
    lines = [found.line_at(node.start) for found in step.statements for node in _nodes(found) if node.program == "trap"]
    return lines[-1] if lines else step.block.opening


def _statement(text: str, line: Line) -> Statement:
    lines = (line,) * (text.count("\n") + 1)
    try:
        parse(text)
    except BashSyntaxError as error:
        return Statement(text, lines, error)
    return Statement(text, lines)
