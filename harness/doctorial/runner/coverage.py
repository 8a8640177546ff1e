"""How much of a page a run has tested."""

from collections.abc import Iterable, Sequence

from doctorial.pages import Block
from doctorial.pages.model import Tab
from doctorial.plan import Plan
from doctorial.results.records import StepResult


def count_blocks(plan: Plan, results: Sequence[StepResult]) -> tuple[int, int]:
    """The page's own blocks that a reader of this variant would type, and how many of those ran.

    A tab that another variant runs is left out. One that no variant runs counts in each.
    """
    steps = (*plan.steps, *plan.cleanup)
    elsewhere = _tabs(block for block in plan.page.blocks if block.tags) - _tabs(step.block for step in steps)
    blocks = {id(block) for block in plan.page.shown_blocks if elsewhere.isdisjoint(block.tabs)}
    ran = {id(step.block) for step, result in zip(steps, results, strict=True) if result.status in ("passed", "failed")}
    return len(blocks), len(blocks & ran)


def runs_a_shown_step(plan: Plan) -> bool:
    """Hidden steps alone say nothing about what a reader types."""
    return any(step.page is plan.page and not (step.skipped or step.block.hidden) for step in plan.steps)


def _tabs(blocks: Iterable[Block]) -> set[Tab]:
    return {tab for block in blocks for tab in block.tabs}
