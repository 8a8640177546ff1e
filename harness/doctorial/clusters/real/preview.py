"""What a real run will submit and the most that it can use, as far as its pages show. Runs nothing."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from doctorial.clusters.real.session import NOT_COVERED
from doctorial.commands.programs import SHELLS
from doctorial.commands.script import HOLE
from doctorial.commands.shell import Call, Shell
from doctorial.commands.words import without_holes
from doctorial.config import Target
from doctorial.pages.model import Line
from doctorial.plan import Plan, Statement, Step, shell_variables
from doctorial.text import clock, shown
from doctorial.tools import TOOLS

LAUNCHERS = " or ".join(tool.name for tool in TOOLS.values() if tool.launcher)
# Searched for in the text, so that a script which the page writes, or gives to `eval` or `trap`, counts too.
MAKES_MACHINES = re.compile(
    "|".join(rf"{tool.name}(\.\w+)? ({tool.machines})" for tool in TOOLS.values() if tool.machines)
    + r"|python3? -m trainer\.cluster( \w+)?"
)


@dataclass(frozen=True)
class Expected:
    """A submission that a page spells out."""

    line: Line
    launcher: str
    name: str
    chips: int | None
    seconds: float  # the longest that it can last, by the page's timeouts
    repeats_in: str  # what may make it more than once


def preview(profile: str, target: Target, plans: Sequence[Plan]) -> str:
    lines = [f'This runs on the real cluster {target} (profile "{profile}"), and uses gs://{target.bucket}.']
    found: list[Expected] = []
    for plan in plans:
        found += (own := list(expected_submissions(plan)))
        lines.append(shown(plan.page.path) + (f" [{plan.variant}]" if plan.variant else ""))
        lines += [f"  {_describe(one)}" for one in own] or [f"  no submission by {LAUNCHERS} is written on the page"]
        lines += _uncounted(plan)
    cap = target.max_chip_hours
    if unclear := next((one for one in found if one.chips is None or one.repeats_in), None):
        why = f"is in {unclear.repeats_in}" if unclear.repeats_in else "has a size that only the run will show"
        lines.append(f"What these can use is unknown, because {unclear.line.place} {why}.")
    elif found:
        hours = sum((one.chips or 0) * one.seconds for one in found) / 3600
        lines.append(f"These can use {hours:.3g} chip-hours, if every step lasts until its timeout.")
    lines += [
        f"The run can use at most {cap:g} chip-hours: max_chip_hours stops it, and counts what scripts submit too.",
        "The cap and the clean-up cover workloads, for as long as this command runs and can reach the cluster.",
        f"They do not cover {NOT_COVERED}.",
    ]
    return "\n".join(lines)


def expected_submissions(plan: Plan) -> Iterator[Expected]:
    steps = [step for step in (*plan.steps, *plan.cleanup) if not step.skipped]
    for step, statement, call in _calls(plan):
        if not (call.invocation and (submit := call.invocation.submit)) or _is_quoted_elsewhere(call):
            continue
        # The harness waits for workloads after the steps, and again after the cleanup.
        waits = 2 if step.tags.role == "test" and plan.cleanup else 1
        seconds = sum(later.timeout for later in steps[steps.index(step) :]) + waits * plan.timeout + submit.grace
        # An expansion that is not a flag's value may hold more flags, such as the number of slices.
        values = {value for given in call.invocation.parsed.given.values() for value in given}
        is_open = any(HOLE in text and text not in values and not text.startswith("--") for text in call.texts[1:])
        yield Expected(
            statement.line_at(call.lineage[0].node.start),
            call.program,
            without_holes(submit.name),
            None if is_open else submit.chips,
            seconds,
            call.scope.repeats_in or ("a step with retry=" if step.tags.retry else ""),
        )


def _calls(plan: Plan) -> Iterator[tuple[Step, Statement, Call]]:
    shell = Shell.starting_with(shell_variables(plan))
    for step in (step for step in (*plan.steps, *plan.cleanup) if not step.skipped):
        for statement in (statement for statement in step.statements if not statement.error):
            yield from ((step, statement, call) for call in shell.calls_in(statement.text))


def _is_quoted_elsewhere(call: Call) -> bool:
    """Whether it lies in a script for another machine, whose tools may be aimed at any cluster."""
    return call.scope.script.is_quoted and any(one.program not in SHELLS for one in call.lineage[:-1])


def _describe(one: Expected) -> str:
    size = f"{one.chips} chips" if one.chips else "a size that is not known yet"
    often = f", in {one.repeats_in}" if one.repeats_in else ""
    return f'{one.line.place}: {one.launcher} submits "{one.name}": {size}, for at most {clock(one.seconds)}{often}'


def _uncounted(plan: Plan) -> Iterator[str]:
    statements = [statement for step in plan.steps if not step.skipped for statement in step.statements]
    found = [(one.line_at(made.start()), made[0]) for one in statements for made in MAKES_MACHINES.finditer(one.text)]
    for _, statement, call in _calls(plan):
        if call.invocation and call.invocation.submit and _is_quoted_elsewhere(call):
            found.append((statement.line_at(call.lineage[0].node.start), f"{call.program} in another program's script"))
    return (f"  {line.place}: NOT COVERED by the cap or the clean-up: {what}" for line, what in found)
