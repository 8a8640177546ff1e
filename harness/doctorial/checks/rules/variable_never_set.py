"""A variable is read that neither the page, its prose nor its prerequisites set."""

from collections.abc import Iterator

from doctorial.checks.findings import Fault
from doctorial.checks.reading.context import RuleContext
from doctorial.checks.reading.variables import (
    is_set_in_another_tab,
    later_reads,
    near_name,
    script_that_sets,
    set_prefix,
    severity_of,
    unset_reads,
)


def check(context: RuleContext) -> Iterator[Fault]:
    for read in unset_reads(context):
        if set_prefix(context, read) or near_name(context, read) or not (severity := severity_of(context, read)):
            continue
        name = read.name
        outcome = "the command stops" if read.is_required else "it is empty"
        later = next((one for one in context.shell.assignments if one.name == name and one.at > read.at), None)
        fix = f"Add `export {name}=<{name}>` above, or say in the text what to set."
        if name in context.names and (later is None or context.line_number(later.at) != context.line_number(read.at)):
            if later and not later.scope.script.is_quoted:
                problem, fix = f"is not set until line {context.line_number(later.at)}", "Move the assignment up."
            else:
                problem, fix = "is not set in this shell", "Export it, outside any quoted command."
        elif is_set_in_another_tab(context, read):
            problem, fix = "is set only in another tab", "Set it in every tab, or above the tabs."
        elif script := script_that_sets(context, read):
            problem = f"is never set outside {script}"
        else:
            problem = "is never set"
        yield Fault(
            read.at, f"{name} {problem}, so {outcome}", fix, severity == "error", also=later_reads(context, read)
        )
