"""A space after a backslash ends the command there."""

from __future__ import annotations

from collections.abc import Iterator

from harness.checks.findings import Change, Fault
from harness.checks.reading.subject import Subject


def check(subject: Subject) -> Iterator[Fault]:
    for script, gap in subject.breaks("space"):
        at = script.at(gap.start)
        change = Change(at, script.text[gap.start : gap.end], "\\")
        message = "a space follows the backslash, so the line is not continued"
        yield Fault(at, message, "Delete the space.", changes=(change,))
