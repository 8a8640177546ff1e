"""Text after `$NAME` is read as part of the name."""

from collections.abc import Iterator

from doctorial.checks.findings import Change, Fault
from doctorial.checks.reading.context import RuleContext
from doctorial.checks.reading.variables import later_reads, set_prefix, unset_reads


def check(context: RuleContext) -> Iterator[Fault]:
    for read in unset_reads(context):
        if meant := set_prefix(context, read):
            suffix = read.name[len(meant) :]
            right = f"${{{meant}}}{suffix}"
            message = f"{read.spelling} reads a variable named {read.name}, which is never set"
            is_safe = any(map(str.islower, suffix))  # `$HOST_2` may be a variable that the page forgot to set
            changes = (Change(read.at, read.spelling, right),) if is_safe else ()
            certain = is_safe or context.is_tagged(read.at)
            yield Fault(read.at, message, f"Write {right}.", certain, changes, later_reads(context, read))
