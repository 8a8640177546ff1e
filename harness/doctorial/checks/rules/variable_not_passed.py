"""A workload's command reads one of the page's variables, which its pods do not have."""

from collections.abc import Iterator

from doctorial.checks.findings import Fault
from doctorial.checks.reading.context import RuleContext
from doctorial.commands.programs import AMBIENT


def check(context: RuleContext) -> Iterator[Fault]:
    seen = set()
    for read in context.shell.reads:
        launcher = read.scope.launcher
        if read.scope.place != "workload" or not launcher or read.is_set or read.is_optional:
            continue
        is_the_pages = any(one.name == read.name and one.scope.place == "here" for one in context.shell.assignments)
        is_the_pages |= any(read.name in page.front_matter.variables for page in (*context.required, context.page))
        has_file = any(text.startswith(("--env-file", "--runtime-env")) for text in launcher.texts)
        if is_the_pages and not has_file and not AMBIENT.fullmatch(read.name) and (read.name, launcher.at) not in seen:
            seen.add((read.name, launcher.at))
            message = f"{read.name} is read in the workload, which does not get this shell's variables"
            fix = f"Let this shell expand it, in double quotes, or pass --env {read.name}=${{{read.name}}}."
            yield Fault(context.blame(read.at, launcher.at), message, fix)
