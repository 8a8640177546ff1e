"""What the rules find, as data."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from doctorial.pages.model import Line

Severity = Literal["error", "warning"]


class Edit(NamedTuple):
    """Replaces `old` in a line. The column counts from the line's end, since lists and prompts shift its start."""

    from_end: int
    old: str
    new: str


@dataclass(frozen=True)
class Finding:
    """An error would fail for a reader. A warning might."""

    path: str  # from the current folder when it lies under it, and absolute otherwise
    line: int
    rule: str
    severity: Severity
    message: str
    fix: str = ""
    source: str = field(default="", compare=False)  # the text of that line
    edits: tuple[Edit, ...] = field(default=(), compare=False)  # the fix, when it is safe to apply unseen
    cell: str = ""  # in a notebook, where a person finds the line
    cause: str = field(default="", compare=False)  # findings of a file that share one are reported as one
    other_lines: tuple[int, ...] = field(default=(), compare=False)  # of the same file, which fail for the same reason


class Change(NamedTuple):
    """An edit at an offset of the page's shell text."""

    at: int
    old: str
    new: str


class Fault(NamedTuple):
    """What a rule yields: a finding that knows its offset in the page's shell text, and not yet its line."""

    at: int
    message: str
    fix: str
    certain: bool = True  # an error, and otherwise a warning
    changes: tuple[Change, ...] = ()
    also: tuple[int, ...] = ()  # other offsets that fail for the same reason, and get no fault of their own
    cause: str = ""  # faults that share one are reported as one


class PageFault(NamedTuple):
    """What a rule yields for a line that is not shell."""

    line: Line
    message: str
    fix: str
    certain: bool = True
    cause: str = ""  # faults that share one are reported as one
