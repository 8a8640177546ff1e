"""A variable is read under one name and set under a near one."""

from collections.abc import Iterator

from doctorial.checks.findings import Fault
from doctorial.checks.reading.context import RuleContext
from doctorial.checks.reading.variables import is_surely_unset, near_name, set_prefix, unset_reads


def check(context: RuleContext) -> Iterator[Fault]:
    for read in unset_reads(context):
        if not set_prefix(context, read) and (meant := near_name(context, read)):
            message = f"{read.name} is never set, but {meant} is"
            yield Fault(
                read.at, message, f"Use one name for both: did you mean {meant}?", is_surely_unset(context, read, meant)
            )
