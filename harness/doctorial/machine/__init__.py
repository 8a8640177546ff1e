"""A machine of its own for the page's shell, each pod, each TPU VM and each RUN line."""

import shlex
import sys
from collections.abc import Sequence
from pathlib import Path

from doctorial.machine.contained import Contained, machine_of
from doctorial.machine.layers import flatten
from doctorial.machine.layout import SYSTEM_FOLDERS, Layout, Machine, MachineError, View
from doctorial.machine.refusal import why_not_contained
from doctorial.machine.stack import can_take_writes
from doctorial.machine.uncontained import Uncontained

__all__ = [
    "SYSTEM_FOLDERS",
    "Layout",
    "Machine",
    "MachineError",
    "View",
    "can_take_writes",
    "flatten",
    "machine_of",
    "open_machine",
    "sudo_script",
    "why_not_contained",
]

ROOTS_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"


def open_machine(layout: Layout, *, contain: bool) -> Machine:
    """Raises OSError."""
    return Contained(layout) if contain else Uncontained(layout)


def sudo_script(machine: Machine, first: Sequence[str | Path] = (), keep: Sequence[str] = ()) -> str:
    """The body of a `sh` script. Root's PATH begins with `first`, and the variables in `keep` are not dropped."""
    if not machine.is_contained:
        raise ValueError("only a contained machine has a root of its own")
    program = [sys.executable, "-I", "-S", str(Path(__file__).with_name("sudo.py"))]
    return f'exec {shlex.join([*program, ":".join([*map(str, first), ROOTS_PATH]), " ".join(keep)])} "$@"'
