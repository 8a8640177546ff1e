"""A variable is read under one name and set under a near one."""

from collections.abc import Iterator

from doctorial.checks.findings import Fault
from doctorial.checks.reading.context import RuleContext
from doctorial.checks.reading.variables import later_reads, near_name, set_prefix, severity_of, unset_reads


def check(context: RuleContext) -> Iterator[Fault]:
    for read in unset_reads(context):
        meant = None if set_prefix(context, read) else near_name(context, read)
        if meant and (severity := severity_of(context, read, meant)):
            message, fix = f"{read.name} is never set, but {meant} is", f"Use one name for both: did you mean {meant}?"
            yield Fault(read.at, message, fix, severity == "error", also=later_reads(context, read))
