"""A tool has no such subcommand."""

from __future__ import annotations

from collections.abc import Iterator

from doctorial.checks.findings import Fault
from doctorial.checks.reading.subject import Subject
from doctorial.checks.reading.tools import problems


def check(subject: Subject) -> Iterator[Fault]:
    return problems(subject, "unknown-command")
