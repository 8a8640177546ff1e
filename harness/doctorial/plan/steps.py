"""Makes steps of tagged blocks, filling in values as it goes."""

import re
import shlex
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from doctorial.pages.model import CONSOLE_LANGUAGES, Block, Line, Page, Tags, join_lines
from doctorial.plan.model import DEFAULT_TIMEOUT, ExpectedLine, Part, Replacement, Statement, Step, Value
from doctorial.plan.placeholders import CAPITALS, Placeholder, carrier, fill, find_placeholders
from doctorial.plan.statements import file_statement, split_console, split_statements
from doctorial.plan.values import Resolver
from doctorial.plan.variants import Choice, is_shown
from doctorial.syntax import Node


class StepMaker:
    """Makes the steps of one plan, a page at a time."""

    def __init__(self, resolver: Resolver, choice: Choice, kind: str, timeout: float | None) -> None:
        self.resolver, self.choice, self.kind, self.timeout = resolver, choice, kind, timeout
        self.carried: set[str] = set()
        self.replacements: list[Replacement] = []
        self.literal_secrets: set[str] = set()
        self.replaced_on_page: set[str] = set()

    def steps_of(self, page: Page) -> list[Step]:
        self.replaced_on_page = set()
        steps: list[Step] = []
        for block, tags, step_id in identified(page):
            if not is_shown(block.tabs, self.choice):
                continue
            runs_here = tags.only in (None, self.kind)
            if tags.role != "expect":
                timeout = tags.timeout or page.front_matter.timeout or self.timeout or DEFAULT_TIMEOUT
                step = Step(step_id, page, block, tags, timeout)
                steps.append(self.filled(step) if runs_here else replace(step, skipped=f"only={tags.only}"))
            elif not steps:
                raise block.opening.refuse("no step comes before this .expect", "Tag the commands above with .test.")
            elif not (expected := self.expected(block.lines, tags)):
                raise block.opening.refuse("this .expect expects nothing", "Put in a line that the step must print.")
            elif steps[-1].tags.background:
                raise block.opening.refuse("a background step has no end to check", 'Give it ready="TEXT" instead.')
            elif runs_here:
                steps[-1] = replace(steps[-1], expected=steps[-1].expected + expected)
        return steps

    def filled(self, step: Step) -> Step:
        block, tags = step.block, step.tags
        if tags.file:
            path = self.fill_prose(tags.file, block.opening)
            parts = [Part((file_statement(path, list(self.file_words(block)), block.opening),))]
        elif block.language in CONSOLE_LANGUAGES:
            exchanges = split_console(block.lines)
            parts = [Part(self.statements(commands), self.expected(output, tags)) for commands, output in exchanges]
        else:
            parts = [Part(self.statements(block.lines))]
        if not any(part.statements for part in parts) and (tags.exit or not block.text.strip()):
            raise block.opening.refuse("this step has no command", "Put one in, or remove the tag.")
        answers = tuple((prompt, self.fill_prose(reply, block.opening)) for prompt, reply in tags.answers)
        ready = tags.ready and self.fill_prose(tags.ready, block.opening)
        return replace(step, parts=tuple(parts), tags=replace(tags, answers=answers, ready=ready))

    def statements(self, lines: Sequence[Line]) -> tuple[Statement, ...]:
        text = join_lines(lines)
        tree, placeholders = find_placeholders(text)
        fillings = []
        for placeholder in [*placeholders, *self.overridden_literals(text, lines, tree, placeholders)]:
            where = lines[text.count("\n", 0, placeholder.start)]
            value = self.resolver.use(placeholder.names, where)
            _refuse_code_in_arithmetic(placeholder, value, where)
            fillings.append((placeholder, value))
        text, carried = fill(text, tree, fillings)
        self.carried |= carried
        return split_statements(text, lines)

    def overridden_literals(
        self, text: str, lines: Sequence[Line], tree: Node, placeholders: Sequence[Placeholder]
    ) -> Iterator[Placeholder]:
        """Treat the first `export NAME=literal` as a placeholder when NAME is given. Note secret literals too."""
        for command in tree.walk():
            for assignment in command.of_kind("assignment"):
                name, word = assignment.value, assignment.children[0]
                if word.literal is None or any(word.start <= found.start < word.end for found in placeholders):
                    continue
                if self.resolver.is_secret(name) and (name.isupper() or name in self.resolver.declared):
                    self.literal_secrets.add(word.literal)
                is_plain_export = command.program == "export" and text[assignment.start : word.start] == f"{name}="
                if is_plain_export and self.resolver.overrides(name) and name not in self.replaced_on_page:
                    self.replaced_on_page.add(name)
                    self.replacements.append(Replacement(name, lines[text.count("\n", 0, word.start)], word.literal))
                    yield Placeholder(word.start, word.end, (name,))

    def fill_prose(self, text: str, where: Line, *, optional: bool = False) -> str:
        """Fill placeholders in text that no shell reads. Where they are `optional`, other tags are left alone."""

        def value_of(match: re.Match[str]) -> str:
            if optional and not self.resolver.is_offered(match[1]):
                return match[0]
            text = self.resolver.use([match[1]], where).text
            return match[0] if text is None else text

        return CAPITALS.sub(value_of, text)

    def file_words(self, block: Block) -> Iterator[str]:
        for index, piece in enumerate(CAPITALS.split(block.text)):
            if index % 2 and self.resolver.is_offered(piece):
                self.carried.add(self.resolver.use([piece], block.opening).name)
                yield f'"${{{carrier(piece)}}}"'
            elif piece:
                yield shlex.quote(f"<{piece}>" if index % 2 else piece)

    def expected(self, lines: Sequence[Line], tags: Tags) -> tuple[ExpectedLine, ...]:
        return tuple(
            ExpectedLine(text.strip(), line, tags.tolerance)
            for line in lines
            for text in self.fill_prose(line.text, line, optional=True).split("\n")
            if text.strip() not in ("", "...")
        )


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


def _refuse_code_in_arithmetic(placeholder: Placeholder, value: Value, where: Line) -> None:
    """Bash evaluates any text that reaches arithmetic, however it is quoted."""
    in_arithmetic = placeholder.context and placeholder.context.kind == "arithmetic"
    if in_arithmetic and value.text is not None and not re.fullmatch(r"-?[0-9]+", value.text):
        raise where.refuse(f"{value.name} is used in arithmetic and is not a whole number", "Give it a whole number.")
