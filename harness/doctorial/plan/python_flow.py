"""How the Python steps of a plan build on each other."""

from collections.abc import Sequence

from doctorial.plan.model import Plan, Step
from doctorial.plan.python_names import ANY, Names, names_in


def python_steps(plan: Plan) -> list[Step]:
    return [step for step in (*plan.steps, *plan.cleanup) if step.block.is_python and step.statements]


def names_of(step: Step) -> Names:
    return names_in("\n".join(one.python.text for one in step.statements if one.python))


def first_needed(steps: Sequence[Step], at: int) -> int:
    """The step from which a new Python must start, for `steps[at:]` to have all their names."""
    blocks = [names_of(step) for step in steps]
    needed: set[str] = set()
    first = len(blocks)
    for index in reversed(range(len(blocks))):
        if index >= at or ANY in needed or any(map(blocks[index].binds, needed)):
            for names in reversed(blocks[index:first]):  # those in between then run too
                needed = (needed - (names.bound - {ANY})) | names.needed
            first = index
    return first
