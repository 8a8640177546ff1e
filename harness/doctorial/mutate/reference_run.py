"""The run of the unmutated page: that it passes, how long each step takes, and snapshots to go on from."""

import re
import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from doctorial.mutate.scratch_runner import ScratchRunner, Snapshot, StaleSnapshot
from doctorial.plan import Plan, Step, shell_variables
from doctorial.results.records import Failure
from doctorial.runner.execution import Execution

WORTH_SAVING_SECONDS = 1.5
# Pages ask for "the logs of the last hour", which an old snapshot would not have.
SNAPSHOT_LIFE_SECONDS = 45 * 60
# What a page keeps there is in no snapshot, and its cleanup may have removed it.
OUTSIDE = re.compile(r"(?<![\w.}/*-])/(?:tmp|var|opt|home|Users|mnt|media|srv|usr|etc|root|data|scratch|dev/shm)\b")
# A mutant's step may take this many times as long as it did, and this many seconds more.
PATIENCE, GRACE_SECONDS = 4, 20.0


@dataclass
class ReferenceRun:
    plan: Plan
    seconds: dict[object, float] = field(default_factory=dict)  # by a step's opening line
    last_wait: float = 0.0  # for workloads, after the last step
    snapshots: list[Snapshot] = field(default_factory=list)
    failures: Sequence[Failure] = ()
    passed: bool = False
    started: float = field(default_factory=time.monotonic)

    def shared_steps(self, mutated: Plan) -> int:
        """How many steps a mutant runs before it differs."""
        pairs = zip(self.plan.steps, mutated.steps, strict=False)
        differs = (index for index, (old, new) in enumerate(pairs) if _fingerprint(old) != _fingerprint(new))
        return next(differs, min(len(self.plan.steps), len(mutated.steps)))

    def snapshot_for(self, mutated: Plan) -> Snapshot | None:
        if shell_variables(mutated) != shell_variables(self.plan) or self.is_old:
            return None
        shared = self.shared_steps(mutated)
        return next((snapshot for snapshot in reversed(self.snapshots) if snapshot.done <= shared), None)

    @property
    def is_old(self) -> bool:
        return bool(self.snapshots) and time.monotonic() - self.started > SNAPSHOT_LIFE_SECONDS

    def bounded(self, mutated: Plan) -> Plan:
        """With limits that a hang soon meets. Any step may now have to do the waiting of one that was changed."""
        unchanged = {_fingerprint(step) for step in mutated.steps}
        changed = {step.block.opening for step in self.plan.steps if _fingerprint(step) not in unchanged}

        def bound(step: Step) -> Step:
            usual = self.last_wait + sum(self.seconds.get(opening, 0) for opening in {step.block.opening, *changed})
            return replace(step, timeout=min(step.timeout, GRACE_SECONDS + PATIENCE * usual))

        wait = min(mutated.timeout, GRACE_SECONDS + PATIENCE * (self.last_wait + sum(self.seconds.values())))
        page = replace(mutated.page, front_matter=replace(mutated.page.front_matter, timeout=wait))
        steps, cleanup = tuple(map(bound, mutated.steps)), tuple(map(bound, mutated.cleanup))
        return replace(mutated, pages=(*mutated.pages[:-1], page), steps=steps, cleanup=cleanup)


def run_reference(runner: ScratchRunner, plan: Plan, *, saves: bool) -> ReferenceRun:
    """It goes on from each snapshot that it takes, so a pass shows that they hold all that the page needs."""
    reference = ReferenceRun(plan)
    try:
        while _run_to_snapshot(runner, reference, saves=saves):
            pass
    except (StaleSnapshot, OSError):
        if not saves:
            raise
        return run_reference(runner, plan, saves=False)
    if reference.snapshots and not reference.passed and not runner.must_stop():
        return run_reference(runner, plan, saves=False)
    return reference


def finish(execution: Execution, steps: Sequence[Step]) -> None:
    """Run these last steps, judge the workloads, and clean up whatever happens."""
    try:
        execution.run_steps(steps)
    finally:
        execution.run_cleanup(execution.plan.cleanup)


def _run_to_snapshot(runner: ScratchRunner, reference: ReferenceRun, *, saves: bool) -> bool:
    """Go on from the last snapshot. Returns whether it stopped to take another."""
    plan, last = reference.plan, next(reversed(reference.snapshots), None)
    done = last.done if last else 0
    with runner.open(plan, last, in_place=bool(last)) as execution:
        started = time.monotonic()
        for step in plan.steps[done:]:
            began = time.monotonic()
            if not execution.advance(step):
                break
            done += 1
            reference.seconds[step.block.opening] = time.monotonic() - began
            saves = saves and not any(OUTSIDE.search(one.block.text) for one in plan.steps[:done] if not one.tags.file)
            if saves and time.monotonic() - started > WORTH_SAVING_SECONDS and runner.is_at_rest(execution):
                reference.snapshots.append(runner.save(execution, done))
                return True
        began = time.monotonic()
        finish(execution, ())
        reference.last_wait = time.monotonic() - began
        results = execution.board.results
    reference.failures = [result.failure for result in results if result.failure]
    for step, result in zip(plan.cleanup, results[len(plan.steps) :], strict=True):
        reference.seconds[step.block.opening] = result.seconds
        reference.last_wait = max(0.0, reference.last_wait - result.seconds)
    reference.passed = done == len(plan.steps) and not reference.failures and not runner.must_stop()
    return False


def _fingerprint(step: Step) -> object:
    texts = tuple(statement.text for statement in step.statements)
    expected = tuple(line for part in step.parts for line in part.expected)
    return step.block.opening, step.id, texts, expected, step.expected
