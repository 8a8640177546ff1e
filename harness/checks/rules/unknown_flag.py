"""A subcommand has no such flag."""

from __future__ import annotations

from collections.abc import Iterator

from harness.checks.findings import Fault
from harness.checks.reading.subject import Subject
from harness.checks.reading.tools import problems


def check(subject: Subject) -> Iterator[Fault]:
    return problems(subject, "unknown-flag", "ambiguous-flag")
