"""How a statement can fail."""

from dataclasses import dataclass
from typing import Literal

from doctorial.pages.model import Line

Cause = Literal["status", "unset", "syntax", "shell ended", "stopped", "timeout", "expectation", "cluster"]


@dataclass(frozen=True)
class Fault:
    cause: Cause
    line: Line
    message: str
    fix: str = ""
    status: int | None = None
    is_gap: bool = False  # Doctorial cannot judge this, so a reader may well succeed
    in_workload: bool = False  # the program that a workload runs failed, and not a command of the page
    prompt: str = ""  # at which it waits for input
    is_early: bool = False  # a Python block failed before its last statement
    unbound: str = ""  # the name of a NameError
