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
    return _first_needed([names_of(step) for step in steps], at)


def _first_needed(blocks: Sequence[Names], at: int) -> int:
    needed: set[str] = set()
    first = len(blocks)
    for index in reversed(range(len(blocks))):
        if index >= at or ANY in needed or any(map(blocks[index].binds, needed)):
            for names in reversed(blocks[index:first]):  # those in between then run too
                needed = (needed - (names.bound - {ANY})) | names.needed
            first = index
    return first


def restarts(plan: Plan) -> dict[PythonCode, Restart]:
    """Where a reader would start Python anew: after a change in the shell, unless names from before are still needed.

    An install is such a change. Only the run can tell whether the folder or a variable has changed.
    """
    steps, has_installed = python_steps(plan), False
    names = [names_of(step) for step in steps]
    places = {id(step): at for at, step in enumerate(steps)}
    found: dict[PythonCode, Restart] = {}
    for step in (*plan.steps, *plan.cleanup) if steps else ():
        if (at := places.get(id(step))) is None:
            has_installed |= any(INSTALLS.search(one.text) for one in step.statements)
        elif (code := step.statements[0].python) and _first_needed(names, at) == at:
            found[code], has_installed = "always" if has_installed else "if changed", False
    return found
