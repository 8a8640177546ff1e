"""A tool or program has no such subcommand."""

from collections.abc import Iterator

from doctorial.checks.findings import Fault
from doctorial.checks.reading.context import RuleContext
from doctorial.checks.reading.program_problems import program_problems
from doctorial.checks.reading.tools import problems


def check(context: RuleContext) -> Iterator[Fault]:
    yield from problems(context, "unknown-command")
    yield from program_problems(context, "unknown-subcommand")
