"""A subcommand gets too many or too few arguments, or flags that exclude each other."""

from collections.abc import Iterator

from doctorial.checks.findings import Fault
from doctorial.checks.reading.context import RuleContext
from doctorial.checks.reading.tools import problems


def check(context: RuleContext) -> Iterator[Fault]:
    return problems(context, "extra-argument", "missing-argument", "conflicting-flags")
