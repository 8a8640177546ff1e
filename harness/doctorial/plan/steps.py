"""Makes steps of tagged blocks."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from doctorial.pages.model import Block, Line, Page, Tags
from doctorial.plan.filling import Filler
from doctorial.plan.model import DEFAULT_TIMEOUT, STARTS_PYTHON, ExpectedLine, Part, PythonCode, Statement, Step
from doctorial.plan.python_sessions import Exchange, split_session
from doctorial.plan.statements import file_statement, split_console, split_statements
from doctorial.plan.variants import Choice, is_shown


class StepMaker:
    """Makes the steps of one plan, a page at a time."""

    def __init__(
        self, filler: Filler, choice: Choice, every: Sequence[Choice], kind: str, timeout: float | None
    ) -> None:
        self.filler, self.choice, self.every, self.kind, self.timeout = filler, choice, every, kind, timeout

    def steps_of(self, page: Page) -> list[Step]:
        self.filler.begin_page()
        steps: list[Step] = []
        last: int | None = None  # the step that an .expect belongs to
        for block, tags, step_id in identified(page):
            if tags.skip and tags.role == "expect":
                continue
            # A tab whose steps are all skipped has no variant, so every other one reports them.
            is_orphan = tags.skip and not any(is_shown(block.tabs, choice) for choice in self.every)
            if not is_shown(block.tabs, self.choice) and not is_orphan:
                continue
            skipped = why_skipped(tags, self.kind)
            if tags.role != "expect":
                timeout = tags.timeout or page.front_matter.timeout or self.timeout or DEFAULT_TIMEOUT
                step = Step(step_id, page, block, tags, timeout, skipped=skipped)
                steps.append(step if skipped else self.filled(step))
                if not is_orphan:
                    last = len(steps) - 1
            elif last is None:
                raise block.opening.refuse("no step comes before this .expect", "Tag the commands above with .test.")
            elif all(line.text.strip() in ("", "...") for line in block.lines):
                raise block.opening.refuse("this .expect expects nothing", "Put in a line that the step must print.")
            elif steps[last].tags.background:
                raise block.opening.refuse("a background step has no end to check", 'Give it ready="TEXT" instead.')
            elif not skipped and not steps[last].skipped:
                expected = self.expected(block.lines, block, tags)
                steps[last] = replace(steps[last], expected=steps[last].expected + expected)
        return steps

    def filled(self, step: Step) -> Step:
        block, tags, filler = step.block, step.tags, self.filler
        if tags.file:
            path = filler.option(tags.file, block.opening, tags)
            parts = [Part((file_statement(path, list(filler.file_words(block, tags)), block.opening),))]
        elif block.is_python:
            parts = list(self.python_parts(block, tags))
        elif block.has_prompts:
            exchanges = split_console(block.lines)
            parts = [
                Part(self.statements(typed, tags), self.expected(output, block, tags)) for typed, output in exchanges
            ]
        else:
            parts = [Part(self.statements(block.lines, tags))]
        if not any(part.statements for part in parts) and (tags.exit or not block.text.strip()):
            raise block.opening.refuse("this step has no command", "Put one in, or remove the tag.")
        answers = tuple((prompt, filler.option(reply, block.opening, tags)) for prompt, reply in tags.answers)
        ready = tags.ready and filler.option(tags.ready, block.opening, tags)
        return replace(step, parts=tuple(parts), tags=replace(tags, answers=answers, ready=ready))

    def python_parts(self, block: Block, tags: Tags) -> Iterator[Part]:
        is_session = block.is_python_session
        exchanges = split_session(block.lines) if is_session else [Exchange(list(block.lines), [], raises=False)]
        if stray := next((line for line in exchanges[0].output if line.text.strip()), None):
            raise stray.refuse("this session does not start with a statement", "Start each statement with `>>> `.")
        for typed, output, raises in exchanges:
            if any(line.text.strip() for line in typed):
                code = PythonCode(self.filler.python(typed, tags), echoes=is_session, raises=raises)
                yield Part((Statement(STARTS_PYTHON, tuple(typed), python=code),), self.expected(output, block, tags))

    def statements(self, lines: Sequence[Line], tags: Tags) -> tuple[Statement, ...]:
        return split_statements(self.filler.commands(lines, tags), lines)

    def expected(self, lines: Sequence[Line], block: Block, tags: Tags) -> tuple[ExpectedLine, ...]:
        return tuple(
            ExpectedLine(text.strip(), line, tags.tolerance, block.opening if tags.any_order else None)
            for line in lines
            for text in self.filler.output(line, tags).split("\n")
            if text.strip() not in ("", "...")
        )


def why_skipped(tags: Tags, kind: str) -> str:
    """Empty if the block runs on a cluster of this `kind`."""
    return tags.skip or ("" if tags.only in (None, kind) else f"only={tags.only}")


def blocks_to_run(page: Page) -> Iterator[Block]:
    """The tagged blocks, but for those with `skip=` and their expected output."""
    is_skipped = False
    for block in page.blocks:
        if block.tags:
            is_skipped = is_skipped if block.tags.role == "expect" else bool(block.tags.skip)
            yield from () if is_skipped or block.tags.skip else (block,)


def identified(page: Page) -> Iterator[tuple[Block, Tags, str]]:
    """The tagged blocks with their ids, which are the same in every variant."""
    taken = {block.tags.id for block in page.blocks if block.tags}
    counts: Counter[str] = Counter()
    for block in page.blocks:
        if not block.tags:
            continue
        step_id = block.tags.id or ""
        if not step_id and block.tags.role != "expect":
            title = re.sub(r"\{[^{}]*\}\s*$|\]\([^()]*\)", "", block.heading).lower()
            stem = "-".join(re.findall(r"[^\W_]+", title))[:40].strip("-") or "step"
            while not step_id or step_id in taken:
                counts[stem] += 1
                step_id = stem if counts[stem] == 1 else f"{stem}-{counts[stem]}"
            taken.add(step_id)
        yield block, block.tags, step_id
