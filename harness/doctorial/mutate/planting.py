"""All the mutants of a page, and a seeded order in which to try them."""

import hashlib
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain, pairwise, zip_longest
from typing import NamedTuple

from doctorial.checks.reading.repository import Repository
from doctorial.mutate.code import breakages
from doctorial.mutate.model import CodeEdit, Mutant
from doctorial.mutate.operators import KINDS, OPERATORS, Mistake
from doctorial.mutate.parsed_block import ParsedBlock
from doctorial.pages.model import Block, Line, Page, Role
from doctorial.plan.steps import identified


class StepGroup(NamedTuple):
    """A step that readers see, with the blocks up to the next one."""

    id: str
    role: Role
    blocks: tuple[Block, ...]

    @property
    def step(self) -> Block:
        return self.blocks[0]


def mutants_of(page: Page) -> list[Mutant]:
    """In page order. Hidden steps and expected output are the page's tests, so no mistake is planted in them."""
    groups = _step_groups(page)
    seen: Counter[str] = Counter()
    mutants = []
    for mutant in chain(*(_within(page, group) for group in groups), _swaps(page, groups)):
        seen[mutant.id] += 1
        mutants.append(replace(mutant, id=f"{mutant.id}:{seen[mutant.id]}") if seen[mutant.id] > 1 else mutant)
    return sorted(mutants, key=lambda mutant: mutant.where.number)


def code_mutants_of(page: Page, repository: Repository) -> list[Mutant]:
    """Each edit once, at the first step that relies on what it changes."""
    found: dict[CodeEdit, Mutant] = {}
    for group in _step_groups(page):
        step, parsed = group.step, ParsedBlock(group.step)
        for target, description, at, edit in breakages(parsed, repository):
            name, where = _id_for(page, group, "break-code", target), step.lines[parsed.text.count("\n", 0, at)]
            found.setdefault(edit, Mutant(name, "break-code", description, where, page, (step,), (step,), edit))
    return list(found.values())


def shuffled(mutants: Iterable[Mutant], seed: int) -> list[Mutant]:
    """The kinds take turns. A mutant's rank comes from its id alone, so an edit to a page moves few others."""

    def rank(name: str) -> bytes:
        return hashlib.sha256(f"{seed} {name}".encode(errors="replace")).digest()

    ranked = sorted(mutants, key=lambda mutant: rank(mutant.id))
    by_kind = [[mutant for mutant in ranked if mutant.kind == kind] for kind in sorted(KINDS, key=rank)]
    return [mutant for turn in zip_longest(*by_kind) for mutant in turn if mutant]


def _step_groups(page: Page) -> list[StepGroup]:
    steps = {id(one): (name, tags.role) for one, tags, name in identified(page) if tags.role != "expect"}
    starts = [index for index, block in enumerate(page.blocks) if id(block) in steps and not block.hidden]
    return [StepGroup(*steps[id(page.blocks[a])], page.blocks[a:b]) for a, b in pairwise([*starts, len(page.blocks)])]


def _id_for(page: Page, group: StepGroup, *parts: str) -> str:
    return ":".join(re.sub(r"[^\w.-]+", "-", part).strip("-") for part in (page.path.stem, group.id, *parts) if part)


def _within(page: Page, group: StepGroup) -> Iterator[Mutant]:
    step = group.step
    # An author who deletes a step deletes the output that is shown for it.
    hidden = next((index for index, block in enumerate(group.blocks) if block.hidden), len(group.blocks))
    left = (*(block for block in group.blocks[:hidden] if not block.tags), *group.blocks[hidden:])
    name, description = _id_for(page, group, "drop-step"), f"drop the step {group.id}"
    yield Mutant(name, "drop-step", description, step.opening, page, group.blocks, left)
    parsed = ParsedBlock(step)
    for kind, operator in OPERATORS.items():
        for mistake in sorted(set(operator(parsed)), key=lambda mistake: (mistake.start, mistake)):
            blank = re.compile(r"(?:[ \t]|\\\n)*" if kind == "drop-flag" else "").match(parsed.text, mistake.start)
            where = step.lines[parsed.text.count("\n", 0, blank.end() if blank else mistake.start)]
            after = replace(step, lines=_edited(step, mistake))
            name = _id_for(page, group, kind, mistake.target)
            yield Mutant(name, kind, mistake.description, where, page, (step,), (after,))


def _swaps(page: Page, groups: list[StepGroup]) -> Iterator[Mutant]:
    """Each step with each that can follow it at once, which is several where a set of tabs begins."""
    for index, first in enumerate(groups):
        between: list[StepGroup] = []
        for second in groups[index + 1 :]:
            is_parted = any(_coexist(first, one) and _coexist(one, second) for one in between)
            if first.role == second.role and _coexist(first, second) and not is_parted:
                middle = tuple(block for group in between for block in group.blocks)
                before, after = (*first.blocks, *middle, *second.blocks), (*second.blocks, *first.blocks, *middle)
                name, description = _id_for(page, first, "swap-steps", second.id), f"put {second.id} before {first.id}"
                yield Mutant(name, "swap-steps", description, first.step.opening, page, before, after)
            if not second.step.tabs:
                break
            between.append(second)


def _coexist(first: StepGroup, second: StepGroup) -> bool:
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
