"""Runs plans. The command line, pytest and nox all come through `run_plans`."""

from collections.abc import Callable, Sequence

from doctorial.clusters.protocol import Consent
from doctorial.errors import Refusal
from doctorial.installation.extras import require_extras
from doctorial.plan import Plan
from doctorial.results.events import Reporter
from doctorial.results.records import PageResult, RunResult
from doctorial.runner.approval import approve
from doctorial.runner.interrupts import Interrupts
from doctorial.runner.options import RunContext
from doctorial.runner.page import PageRun
from doctorial.runner.resume import resumable
from doctorial.runner.scratch import sweep
from doctorial.runner.selection import require_values
from doctorial.runner.update import Updates


def run_plans(
    context: RunContext,
    plans: Sequence[Plan],
    new_reporter: Callable[[], Reporter],
    consent: Consent | None = None,
) -> RunResult:
    """Run each plan on a cluster of its own. Raises a Refusal if a value is missing or `--from` cannot be met.

    A real cluster is used only if `consent`, which is shown what the run will do, raises no Refusal.
    """
    options = context.options
    require_extras(context.project.root, context.profile, plans)
    require_values(plans)
    if options.resume_from:
        plans = resumable(context, plans, options.resume_from)
    approve(context, plans, consent)
    updates = Updates() if options.update else None
    refusals: list[Refusal] = []
    sweep()

    def run_one(plan: Plan) -> PageResult:
        run = PageRun(plan, context, new_reporter(), interrupts)
        try:
            return run.result if interrupts.count else run.run(updates)
        except Refusal as refusal:
            refusals.append(refusal)
            return PageResult(run.result.path, plan.variant, "failed", notes=(run.secrets.mask(str(refusal)),))

    with Interrupts() as interrupts:
        if options.jobs == 1:
            pages = tuple(map(run_one, plans))
        else:
            from concurrent.futures import ThreadPoolExecutor

            with ThreadPoolExecutor(options.jobs) as pool:
                pages = tuple(pool.map(run_one, plans))

    if len(refusals) == len(pages):
        return RunResult((), pages[0].notes[0])
    if all(page.status == "skipped" for page in pages):
        return RunResult(pages, f"every step is skipped on the {context.profile.name} cluster, so nothing has passed")
    try:
        if updates:
            updates.write()
    except Refusal as refusal:
        refusals.append(refusal)
    return RunResult(pages, "\n".join(map(str, refusals)))
