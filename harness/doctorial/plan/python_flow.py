"""How the Python steps of a plan build on each other."""

import re
from collections.abc import Sequence
from typing import Literal

from doctorial.plan.model import Plan, PythonCode, Step
from doctorial.plan.python_names import ANY, Names, names_in

INSTALLS = re.compile(r"\b(?:pip[\d.]*|uv|conda|mamba|micromamba|poetry)\b[^\n;&|]* (?:(?:un)?install|sync|add)\b")
Restart = Literal["never", "if changed", "always"]


def python_steps(plan: Plan) -> list[Step]:
    return [step for step in (*plan.steps, *plan.cleanup) if step.block.is_python and step.statements]


def names_of(step: Step) -> Names:
    return names_in("\n".join(one.python.text for one in step.statements if one.python))


def first_needed(steps: Sequence[Step], at: int) -> int:
    """The step from which a new Python must start, for `steps[at:]` to have all their names."""
    needed: set[str] = set()
    first = at
    for index in reversed(range(len(steps))):
        names = names_of(steps[index])
        if ANY in needed or any(map(names.binds, needed)):
            first = min(first, index)
            # The steps in between then run too.
            needed |= {name for step in steps[index + 1 : at] for name in names_of(step).needed}
        if index >= first:
            needed = (needed - (names.bound - {ANY})) | names.needed
    return first


def restarts(plan: Plan) -> dict[PythonCode, Restart]:
    """Where a reader would start Python anew: after a change in the shell, unless names from before are still needed.

    An install is such a change. Only the run can tell whether the folder or a variable has changed.
    """
    steps, has_installed = python_steps(plan), False
    places = {id(step): at for at, step in enumerate(steps)}
    found: dict[PythonCode, Restart] = {}
    for step in (*plan.steps, *plan.cleanup) if steps else ():
        if (at := places.get(id(step))) is None:
            has_installed |= any(INSTALLS.search(one.text) for one in step.statements)
        elif (code := step.statements[0].python) and first_needed(steps, at) == at:
            found[code], has_installed = "always" if has_installed else "if changed", False
    return found
