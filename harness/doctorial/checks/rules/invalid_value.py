"""A tool or program refuses a name or value."""

from collections.abc import Iterator

from doctorial.checks.findings import Fault
from doctorial.checks.reading.config_values import forbidden_values
from doctorial.checks.reading.context import RuleContext
from doctorial.checks.reading.program_problems import program_problems
from doctorial.checks.reading.tools import problems


def check(context: RuleContext) -> Iterator[Fault]:
    yield from problems(context, "invalid-value", "missing-value")
    yield from program_problems(context, "invalid-value")
    yield from forbidden_values(context)
