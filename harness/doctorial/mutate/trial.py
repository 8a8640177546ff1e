"""One run of one mutant, and what it shows."""

import re

from doctorial.errors import Refusal
from doctorial.mutate.edited_project import apply_to_copy
from doctorial.mutate.model import Blame, CodeEdit, Mutant, Outcome
from doctorial.mutate.reference_run import ReferenceRun, finish
from doctorial.mutate.safety import why_unsafe
from doctorial.mutate.scratch_runner import ScratchRunner, Snapshot, StaleSnapshot
from doctorial.plan import Plan
from doctorial.results.records import Failure, StepResult

MACHINE_TROUBLE = re.compile(
    r"the step could not be run|its hosts could not be started|No space left on device|Cannot allocate memory"
    r"|^the command ended with status 137"
)


def run_mutant(runner: ScratchRunner, reference: ReferenceRun, mutant: Mutant, plan: Plan) -> Outcome:
    if danger := why_unsafe(mutant, reference.plan, plan):
        return Outcome(mutant, "not-run", note=danger)
    bounded = reference.bounded(plan)
    try:
        try:
            results = _run(runner, bounded, None if mutant.code else reference.snapshot_for(plan), mutant.code)
        except StaleSnapshot:
            results = _run(runner, bounded, None, mutant.code)
    except (OSError, Refusal) as error:
        return Outcome(mutant, "error", note=f"its run could not start: {error}")
    if stopped := runner.must_stop():
        return Outcome(mutant, "not-run", note=stopped)
    failed = next(((index, one.failure) for index, one in enumerate(results) if one.failure), None)
    if not failed:
        return Outcome(mutant, "survived")
    index, failure = failed
    blame = Blame(failure.path, failure.line, failure.message)
    shared = 0 if mutant.code else reference.shared_steps(plan)
    if index < shared and _stopped_early(results[index:], shared - index, len(plan.steps) - index, failure):
        return Outcome(mutant, "error", blame, note="its run failed before it reached the mistake")
    if MACHINE_TROUBLE.search("\n".join([failure.message, *failure.output])):
        return Outcome(mutant, "error", blame, note="the machine failed its run")
    is_cut = (*bounded.steps, *bounded.cleanup)[index].timeout < (*plan.steps, *plan.cleanup)[index].timeout
    is_overdue = "had not ended after" in failure.message and bounded.timeout < plan.timeout
    return Outcome(
        mutant, "timeout" if is_overdue or (is_cut and failure.message.startswith("timed out")) else "run", blame
    )


def _run(runner: ScratchRunner, plan: Plan, snapshot: Snapshot | None, edit: CodeEdit | None) -> tuple[StepResult, ...]:
    with runner.open(plan, snapshot) as execution:
        if edit:
            apply_to_copy(edit, runner.project_copy)
        finish(execution, plan.steps[snapshot.done if snapshot else 0 :])
        return execution.board.results


def _stopped_early(results: tuple[StepResult, ...], shared: int, steps: int, failure: Failure) -> bool:
    """An unchanged step may be blamed for the workload that it left running, if the changed one had its turn."""
    if failure.output_of == "the step" and not failure.message.startswith("workload "):
        return True
    return shared < steps and results[shared].status == "not-run" and not results[shared].seconds
