"""What a real run will submit and the most that it can use, as far as its pages show. Runs nothing."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from doctorial.clusters.real.detours import brought_kubeconfig, detour_of
from doctorial.clusters.real.machines.expected import UNFOLLOWED, hides_ray, order_in
from doctorial.clusters.real.session import NOT_COVERED
from doctorial.clusters.real.token_guard import FIX as KUBECONFIG_FIX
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
UNCOVERED = [(name, TOOLS[name].machines) for name in UNFOLLOWED]
UNCOVERED += [(name, tool.billed) for name, tool in TOOLS.items() if tool.billed]
# Searched for in the text, so that a script which the page writes, or gives to `eval` or `trap`, counts too.
UNCOVERED_COMMAND = re.compile("|".join(rf"{name}(\.\w+)? ({start})" for name, start in UNCOVERED))


@dataclass(frozen=True)
class Expected:
    """A workload or machine that a page spells out."""

    line: Line
    deed: str  # such as: xpk submits "job"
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
        "The cap and the clean-up cover workloads, TPUs, queued resources, VMs, Ray and GKE clusters, and node pools.",
        f"They do not cover {NOT_COVERED}.",
    ]
    return "\n".join(lines)


def expected_submissions(plan: Plan) -> Iterator[Expected]:
    steps = [step for step in (*plan.steps, *plan.cleanup) if not step.skipped]
    for step, statement, call in _calls(plan):
        if call.invocation and (submit := call.invocation.submit):
            deed, chips, grace = f'{call.program} submits "{without_holes(submit.name)}"', submit.chips, submit.grace
        elif order := order_in(call):
            deed, chips, grace = f"{call.program} makes {order.what}", order.chips, 0
        else:
            continue
        if _is_quoted_elsewhere(call):
            continue
        # The harness waits for workloads after the steps, and again after the cleanup.
        waits = 2 if step.tags.role == "test" and plan.cleanup else 1
        seconds = sum(later.timeout for later in steps[steps.index(step) :]) + waits * plan.timeout + grace
        yield Expected(
            statement.line_at(call.lineage[0].node.start),
            deed,
            None if _may_hide_flags(call) else chips,
            seconds,
            call.scope.repeats_in or ("a step with retry=" if step.tags.retry else ""),
        )


def longest_run(plans: Sequence[Plan]) -> float:
    """The seconds after which any of these has ended, by its timeouts. Workloads are waited for at most twice."""
    return max(sum(step.timeout for step in (*plan.steps, *plan.cleanup)) + 2 * plan.timeout for plan in plans)


def refuse_unseen(plan: Plan, root: Path) -> None:
    shell = Shell.starting_with(shell_variables(plan))
    for _, statement, call in _calls(plan, shell):
        if _is_quoted_elsewhere(call):
            continue
        variable = shell.values["KUBECONFIG"].text if "KUBECONFIG" in shell.values else ""
        if name := brought_kubeconfig(call, variable, root / plan.folder):
            message = f"a workload that is submitted with the kubeconfig {name} could not be watched or deleted"
            raise statement.line_at(call.lineage[0].node.start).refuse(message, KUBECONFIG_FIX)
        if hides_ray(call, statement.text):
            message = "a Ray cluster that is started with PYTHONPATH replaced could not be counted or deleted"
            fix = 'Set PYTHONPATH in an earlier command, or keep what it holds: PYTHONPATH="$PYTHONPATH:FOLDER".'
            raise statement.line_at(call.lineage[0].node.start).refuse(message, fix)
        if call.invocation and call.invocation.submit and (way := detour_of(call)):
            message = f"a workload that {call.program} submits through `{way}` could not be watched, counted or deleted"
            fix = f"Start {call.program} on this machine, with the page's environment."
            raise statement.line_at(call.lineage[0].node.start).refuse(message, fix)


def _may_hide_flags(call: Call) -> bool:
    """An expansion that is no flag's value or machine's name may hold more flags, such as the number of slices."""
    if not call.invocation:
        return False
    parsed = call.invocation.parsed
    values = {value for given in parsed.given.values() for value in given}
    values.update(() if call.invocation.submit else parsed.arguments[:1])
    return any(HOLE in text and text not in values and not text.startswith("--") for text in call.texts[1:])


def _calls(plan: Plan, shell: Shell | None = None) -> Iterator[tuple[Step, Statement, Call]]:
    shell = shell or Shell.starting_with(shell_variables(plan))
    for step in (step for step in (*plan.steps, *plan.cleanup) if not step.skipped):
        for statement in (statement for statement in step.statements if not statement.error):
            yield from ((step, statement, call) for call in shell.calls_in(statement.text))


def _is_quoted_elsewhere(call: Call) -> bool:
    """Whether it lies in a script for another machine, whose tools may be aimed at any cluster."""
    return call.scope.script.is_quoted and any(one.program not in SHELLS for one in call.lineage[:-1])


def _describe(one: Expected) -> str:
    size = f"{one.chips} chips" if one.chips else "a size that is not known yet"
    often = f", in {one.repeats_in}" if one.repeats_in else ""
    return f"{one.line.place}: {one.deed}: {size}, for at most {clock(one.seconds)}{often}"


def _uncounted(plan: Plan) -> Iterator[str]:
    statements = [statement for step in plan.steps if not step.skipped for statement in step.statements]
    found = [
        (one.line_at(made.start()), made[0]) for one in statements for made in UNCOVERED_COMMAND.finditer(one.text)
    ]
    for code, lines in ((one.python.text, one.lines) for one in statements if one.python):
        found += [(lines[code.count("\n", 0, made.start())], made[0]) for made in UNCOVERED_COMMAND.finditer(code)]
    for _, statement, call in _calls(plan):
        if _is_quoted_elsewhere(call) and (order_in(call) or (call.invocation and call.invocation.submit)):
            found.append((statement.line_at(call.lineage[0].node.start), f"{call.program} in another program's script"))
    return (f"  {line.place}: NOT COVERED by the cap or the clean-up: {what}" for line, what in found)
