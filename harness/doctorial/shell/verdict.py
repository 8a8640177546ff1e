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
