"""What a reader has read and typed before the failing statement, and which of that this run left out."""

import re
from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import takewhile
from typing import NamedTuple

from doctorial.pages.model import Block, Line, Page
from doctorial.plan import Plan, Statement, Step
from doctorial.plan.python_sessions import code_of


class Passage(NamedTuple):
    line: Line  # where it starts
    text: str


class Above:
    def __init__(self, plan: Plan, step: Step | None, statement: Statement | None, skips: Sequence[str]) -> None:
        self._plan, self._step, self._statement, self._skips = plan, step, statement, skips

    @cached_property
    def ran(self) -> list[Passage]:
        return [one for one in self._statements if one not in self.skipped]

    @cached_property
    def skipped(self) -> list[Passage]:
        """The statements that hold a command which the profile skips."""
        starts = [r"[\d.]*\s+".join(map(re.escape, one.removesuffix("...").split())) for one in self._skips]
        return [one for one in self._statements if any(re.search(rf"(?<![\w-]){to}", one.text) for to in starts)]

    @cached_property
    def unrun(self) -> list[Passage]:
        """The blocks of commands that are untagged or skipped, nearest first, but not those of another tab."""
        from doctorial.commands.programs import starts_like_command

        def is_commands(block: Block) -> bool:
            return block.is_for_typing or (not block.language and starts_like_command(block.text))

        return [_passage(block) for block in self._left_out if is_commands(block) and not block.is_python]

    @cached_property
    def unrun_python(self) -> list[Passage]:
        return [Passage(block.opening, code_of(block)) for block in self._left_out if block.is_python]

    @cached_property
    def _left_out(self) -> list[Block]:
        run = {id(step.block) for step in self._plan.steps if not step.skipped}
        chosen = {tab.among: tab.label for step in self._plan.steps for tab in step.block.tabs}

        def is_left_out(block: Block) -> bool:
            is_in_view = all(chosen.get(among, label) == label for among, label in block.tabs)
            is_cleanup = block.tags and block.tags.role == "cleanup"
            return is_in_view and not is_cleanup and id(block) not in run

        blocks = (block for page in self._pages for block in takewhile(self._is_earlier, page.blocks))
        return [block for block in blocks if is_left_out(block)][::-1]

    @cached_property
    def prose(self) -> list[Passage]:
        """The paragraphs outside blocks, nearest first."""
        found: list[Passage] = []
        for page in self._pages:
            code = {line[1:] for block in page.blocks for line in (block.opening, *block.lines)}
            end = self._step.block.opening[1:] if self._step else None
            is_open = False
            for line in takewhile(lambda line: line[1:] != end, page.lines):  # noqa: B023 (used up at once)
                is_prose = bool(line.text.strip(" `~>")) and line[1:] not in code
                if is_prose and is_open:
                    found[-1] = found[-1]._replace(text=f"{found[-1].text} {line.text}")
                elif is_prose:
                    found.append(Passage(line, line.text))
                is_open = is_prose
        return found[::-1]

    @cached_property
    def _pages(self) -> Sequence[Page]:
        pages = self._plan.pages
        return next((pages[: at + 1] for at, page in enumerate(pages) if self._step and page is self._step.page), pages)

    @cached_property
    def _statements(self) -> list[Passage]:
        statements = (one for step in (*self._plan.steps, *self._plan.cleanup) for one in step.statements)
        earlier = takewhile(lambda one: one is not self._statement, statements) if self._statement else ()
        return [Passage(one.lines[0], "\n".join(line.text for line in one.lines)) for one in earlier]

    def _is_earlier(self, block: Block) -> bool:
        return not self._step or block.opening != self._step.block.opening


def first(passages: Sequence[Passage], *tests: str | Callable[[str], object]) -> Passage | None:
    """The first that passes every test. A string is a pattern to search for."""
    checks = [re.compile(test, re.MULTILINE).search if isinstance(test, str) else test for test in tests]
    return next((one for one in passages if all(check(one.text) for check in checks)), None)


def _passage(block: Block) -> Passage:
    saved_as = f"> {block.tags.file}\n" if block.tags and block.tags.file else ""
    return Passage(block.opening, saved_as + block.text)
