"""A program or subcommand has no such flag."""

from collections.abc import Iterator

from doctorial.checks.findings import Fault
from doctorial.checks.reading.context import RuleContext
from doctorial.checks.reading.program_problems import program_problems, shell_script_problems
from doctorial.checks.reading.tools import problems


def check(context: RuleContext) -> Iterator[Fault]:
    yield from problems(context, "unknown-flag", "ambiguous-flag")
    yield from program_problems(context, "unknown-flag")
    yield from shell_script_problems(context)
