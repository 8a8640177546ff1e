"""The Python that a reader has open beside each shell."""

import contextlib
from collections.abc import Callable
from dataclasses import replace

from doctorial.plan import Plan, Statement
from doctorial.plan.python_flow import first_needed, names_of, python_steps
from doctorial.shell.bash import Bash, Sink
from doctorial.shell.python import Python
from doctorial.shell.snapshot import BASH_OWN, Snapshot
from doctorial.shell.terminal import Terminal
from doctorial.shell.verdict import Fault


class Pythons:
    def __init__(self, plan: Plan, first_commands: str) -> None:
        """`first_commands` are those that the cluster wants run before any statement."""
        self._first_commands = first_commands
        self._steps = python_steps(plan)
        self._open: dict[Bash, tuple[Python, Snapshot]] = {}  # with the shell's state when it started
        self._ran_in: dict[int, Python] = {}  # by a statement's id
        self.terminal: Terminal | None = None  # while a block runs
        # One that has ended is closed last, since that ends the servers which it started.
        self._held = contextlib.ExitStack()

    @property
    def has_started(self) -> bool:
        return bool(self._open)

    def run(self, bash: Bash, statement: Statement, sink: Sink, must_stop: Callable[[], bool]) -> Fault | None:
        assert statement.python
        python, state = self._open.get(bash, (None, bash.snapshot))
        if not (python and python.is_alive):
            python, state = Python(bash, statement.lines[0], self._first_commands), bash.snapshot
            self._held.callback(python.close)
            self._open[bash] = python, state
        self._ran_in[id(statement)], self.terminal = python, python.terminal
        try:
            fault = python.run(statement, sink, must_stop)
        finally:
            self.terminal = None
        bash.memory.peak = max(bash.memory.peak, python.memory.peak)
        if fault and fault.cause == "status":
            return self._with_lost_name(fault, statement, python) or _with_changes(fault, python, _changes(state, bash))
        return fault

    def pass_on(self, sink: Sink) -> None:
        """A thread that prints while the shell works must not wait on a full terminal."""
        for python, _ in self._open.values():
            if python.terminal is not self.terminal:
                python.pass_on(sink)

    def close(self) -> None:
        with self._held:
            for python, _ in self._open.values():
                with contextlib.suppress(OSError, ValueError):  # its machine may have ended
                    python.leave(lambda _: None, bool)

    def _with_lost_name(self, fault: Fault, statement: Statement, python: Python) -> Fault | None:
        """Where an earlier step defines the name, and did not run in this Python."""
        at = next(at for at, step in enumerate(self._steps) if any(one is statement for one in step.statements))
        makers = [step for step in self._steps[:at] if fault.unbound in names_of(step).bound]
        if not makers or (other := self._ran_in.get(id(makers[-1].statements[0]))) is python:
            return None
        defines = f"The step at {makers[-1].block.opening.place} defines {fault.unbound}"
        if other:
            return replace(fault, fix=f"{defines} in another Python, which has ended or is on another machine.")
        first = self._steps[first_needed(self._steps, at)]
        return replace(fault, fix=f"{defines}, and a kept run has no Python. Go on --from {first.id}.", is_gap=True)


def _changes(before: Snapshot, bash: Bash) -> list[str]:
    """What a program that the shell starts now would get otherwise."""
    old, new = (
        {name: text for name, text in state.declarations.items() if "x" in text.split(None, 2)[1]}
        for state in (before, bash.snapshot)
    )
    names = (name for name in old.keys() | new.keys() if old.get(name) != new.get(name))
    variables = sorted(name for name in names if name != "OLDPWD" and not BASH_OWN.fullmatch(name))
    return ["its folder"] * (before.folder != bash.snapshot.folder) + variables


def _with_changes(fault: Fault, python: Python, changes: list[str]) -> Fault:
    if not changes:
        return fault
    fix = (
        f"This Python started at {python.started_at.place}, before the shell changed {', '.join(changes[:5])}. "
        "If the block needs that, make the change before the first Python block, or end that Python with `exit()`."
    )
    return replace(fault, fix=fix)
