"""All the mutants of a page, and a seeded order in which to try them."""

from __future__ import annotations

import hashlib
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain, pairwise, zip_longest
from typing import NamedTuple

from doctorial.mutate.model import KINDS, Mutant
from doctorial.mutate.operators import OPERATORS, Mistake
from doctorial.mutate.reading import Reading
from doctorial.pages.model import Block, Line, Page
from doctorial.plan.steps import identified


class Unit(NamedTuple):
    """A step that readers see, with the blocks up to the next one."""

    id: str
    blocks: tuple[Block, ...]

    @property
    def step(self) -> Block:
        return self.blocks[0]


def mutants_of(page: Page) -> list[Mutant]:
    """In page order. Hidden steps and expected output are the page's tests, so no mistake is planted in them."""
    units = _units(page)
    seen: Counter[str] = Counter()
    mutants = []
    for mutant in chain(*(_within(page, unit) for unit in units), _swaps(page, units)):
        seen[mutant.id] += 1
        mutants.append(replace(mutant, id=f"{mutant.id}:{seen[mutant.id]}") if seen[mutant.id] > 1 else mutant)
    return sorted(mutants, key=lambda mutant: mutant.where.number)


def shuffled(mutants: Iterable[Mutant], seed: int) -> list[Mutant]:
    """The kinds take turns. A mutant's rank comes from its id alone, so an edit to a page moves few others."""

    def rank(name: str) -> bytes:
        return hashlib.sha256(f"{seed} {name}".encode(errors="replace")).digest()

    ranked = sorted(mutants, key=lambda mutant: rank(mutant.id))
    by_kind = [[mutant for mutant in ranked if mutant.kind == kind] for kind in sorted(KINDS, key=rank)]
    return [mutant for turn in zip_longest(*by_kind) for mutant in turn if mutant]


def _units(page: Page) -> list[Unit]:
    ids = {id(block): name for block, tags, name in identified(page) if tags.role != "expect" and not block.hidden}
    starts = [index for index, block in enumerate(page.blocks) if id(block) in ids]
    return [Unit(ids[id(page.blocks[a])], page.blocks[a:b]) for a, b in pairwise([*starts, len(page.blocks)])]


def _name(page: Page, unit: Unit, *parts: str) -> str:
    return ":".join(re.sub(r"[^\w.-]+", "-", part).strip("-") for part in (page.path.stem, unit.id, *parts) if part)


def _within(page: Page, unit: Unit) -> Iterator[Mutant]:
    step = unit.step
    # An author who deletes a step deletes the output that is shown for it.
    hidden = next((index for index, block in enumerate(unit.blocks) if block.hidden), len(unit.blocks))
    left = (*(block for block in unit.blocks[:hidden] if not block.tags), *unit.blocks[hidden:])
    name, description = _name(page, unit, "drop-step"), f"drop the step {unit.id}"
    yield Mutant(name, "drop-step", description, step.opening, page, unit.blocks, left)
    reading = Reading(step)
    for kind, operator in OPERATORS.items():
        for mistake in sorted(set(operator(reading)), key=lambda mistake: (mistake.start, mistake)):
            blank = re.compile(r"(?:[ \t]|\\\n)*" if kind == "drop-flag" else "").match(reading.text, mistake.start)
            where = step.lines[reading.text.count("\n", 0, blank.end() if blank else mistake.start)]
            after = replace(step, lines=_edited(step, mistake))
            yield Mutant(
                _name(page, unit, kind, mistake.target), kind, mistake.description, where, page, (step,), (after,)
            )


def _swaps(page: Page, units: list[Unit]) -> Iterator[Mutant]:
    """Each step with each that can follow it at once, which is several where a set of tabs begins."""
    for index, first in enumerate(units):
        between: list[Unit] = []
        for second in units[index + 1 :]:
            if _meet(first, second) and not any(_meet(first, one) and _meet(one, second) for one in between):
                assert first.step.tags
                assert second.step.tags
                if first.step.tags.role == second.step.tags.role:
                    middle = tuple(block for unit in between for block in unit.blocks)
                    before, after = (*first.blocks, *middle, *second.blocks), (*second.blocks, *first.blocks, *middle)
                    name, description = (
                        _name(page, first, "swap-steps", second.id),
                        f"put {second.id} before {first.id}",
                    )
                    yield Mutant(name, "swap-steps", description, first.step.opening, page, before, after)
            if not second.step.tabs:
                break
            between.append(second)


def _meet(first: Unit, second: Unit) -> bool:
    """Whether a reader sees both. Sets with the same labels are linked."""
    pairs = ((a, b) for a in first.step.tabs for b in second.step.tabs)
    return not any(a.label != b.label and (a.label in b.among.labels or b.label in a.among.labels) for a, b in pairs)


def _edited(block: Block, mistake: Mistake) -> tuple[Line, ...]:
    text = block.text
    first, last = text.count("\n", 0, mistake.start), text.count("\n", 0, mistake.end)
    head, tail = text[: mistake.start].rpartition("\n")[2], text[mistake.end :].partition("\n")[0]
    if last > first and not head and text[mistake.end - 1] == "\n":
        return block.lines[:first] + block.lines[last:]
    return (*block.lines[:first], block.lines[first]._replace(text=head + mistake.new + tail), *block.lines[last + 1 :])
