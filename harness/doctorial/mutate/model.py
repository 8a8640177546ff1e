"""A planted mistake and what became of it, as data."""

import difflib
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

from doctorial.pages.model import Block, Line, Page

# "timeout" is a run that was cut at a bound of ours. "not-run" and "error" say nothing about the page's tests.
Verdict = Literal["check", "run", "timeout", "survived", "not-run", "error"]
CAUGHT: tuple[Verdict, ...] = ("check", "run", "timeout")


class CodeEdit(NamedTuple):
    """A change to one file of the project. Paths are from its root."""

    path: str
    old: str
    new: str
    new_path: str = ""  # if it is renamed


@dataclass(frozen=True)
class Mutant:
    """One mistake. It exists only in memory, and its lines keep the numbers that they have in the file."""

    id: str  # PAGE:STEP:KIND:TARGET, which outlasts edits elsewhere on the page
    kind: str
    description: str
    where: Line
    page: Page  # as its author wrote it
    before: tuple[Block, ...]  # neighbours on the page
    after: tuple[Block, ...]  # what stands in their place
    code: CodeEdit | None = None  # if the mistake is not on the page, but under the block in `before`

    def mutated_page(self) -> Page:
        blocks = self.page.blocks
        first = next(index for index, block in enumerate(blocks) if block is self.before[0])
        blocks = (*blocks[:first], *self.after, *blocks[first + len(self.before) :])
        old, new = _by_place(self.before), _by_place(self.after)
        lines = []
        for line in self.page.lines:  # rules read the page's whole text too
            if (place := (line.path, line.number)) not in old:
                lines.append(line)
            elif place in new:
                lines.append(line._replace(text=line.text.removesuffix(old[place]) + new[place]))
        return replace(self.page, blocks=blocks, lines=tuple(lines))

    def diff(self) -> list[str]:
        """The changed lines of its blocks or its file, with one line around them."""
        old, new = ([line.text for block in side for line in block.lines] for side in (self.before, self.after))
        if self.code:
            old, new = self.code.old.split("\n"), self.code.new.split("\n")
        changes = list(difflib.unified_diff(old, new, n=1, lineterm=""))[3:]
        return ["..." if line.startswith("@@") else line for line in changes]


class Blame(NamedTuple):
    path: str
    line: int
    message: str


@dataclass(frozen=True)
class Outcome:
    mutant: Mutant
    verdict: Verdict
    blame: Blame | None = None
    rule: str = ""  # of `check`
    variant: str | None = None
    note: str = ""  # why it was not run, or what went wrong
    seconds: float = 0.0


def _by_place(blocks: tuple[Block, ...]) -> Mapping[tuple[object, int], str]:
    return {(line.path, line.number): line.text for block in blocks for line in block.lines}
