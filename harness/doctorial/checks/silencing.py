"""Comments that silence a rule for one command, one block or one page."""

import re
from collections import defaultdict
from collections.abc import Collection

from doctorial.checks.reading.source import typed_lines
from doctorial.errors import Refusal, suggest
from doctorial.pages import Block, Line, Page
from doctorial.pages.model import PYTHON_LANGUAGES

# A reason may follow the names, after ` -- ` or in brackets.
COMMENT = re.compile(r"(#|%|<!--|\{/\*)\s*doctorial:\s*([\w-]*)(.*?)(?:\s--\s.*|\(.*|-->.*|\*/\}.*)?$")
OPENER = re.compile(r"(?:[ \t>]|[-*+] |\d+[.)] )*(<!--|%|\{/\*)")  # MyST's comments start with %
HERE_DOCUMENT = re.compile(r"""(?<!<)<<-? ?["'\\]?(\w+)""")
VERBS = ("ignore", "ignore-page")


class Silences:
    """Adds what is wrong with a comment to `refusals`: a slip in one must not pass unseen."""

    def __init__(self, page: Page, rules: Collection[str], refusals: list[Refusal]) -> None:
        self.rules, self.refusals = rules, refusals
        self.on_page: set[str] = set()
        self.on_lines: dict[tuple[object, ...], set[str]] = defaultdict(set)
        if "doctorial:" not in page.text:
            return
        in_code = {line[1:] for block in page.blocks for line in block.lines}
        by_opening = defaultdict(list)  # a notebook's cell may hold several blocks
        for block in page.blocks:
            by_opening[block.opening[1:]].append(block)
        waiting: set[str] = set()
        in_prose: set[str] = set()
        above = ""
        for line in page.lines:
            text = f"{above.strip()} {line.text}" if above.strip() in ("<!--", "{/*") else line.text
            if line[1:] not in in_code and (opener := OPENER.match(text)):
                names = self._read(line._replace(text=text), opener[1])
                waiting, in_prose = waiting | names, in_prose | names
            elif line.text.strip():
                self.on_lines[line[1:]] |= in_prose
            elif not OPENER.match(above):  # the paragraph under the comment has ended
                in_prose = set()
            above = line.text
            if blocks := by_opening.get(line[1:]):
                for block in blocks:
                    self._read_block(block, waiting)
                waiting, in_prose = set(), set()

    def covers(self, rule: str, line: Line) -> bool:
        return rule in self.on_page or rule in self.on_lines.get(line[1:], ())

    def _read_block(self, block: Block, everywhere: set[str]) -> None:
        """A comment covers the command that it ends, or else the next, with its further lines and here-document."""
        if not typed_lines(block) and block.language not in PYTHON_LANGUAGES:
            return
        command: list[Line] = []
        names: set[str] = set()
        texts, last = [line.text.strip() for line in block.lines], -1
        for index, (line, text) in enumerate(zip(block.lines, texts, strict=True)):
            command.append(line)
            names |= self._read(line, "#")
            if names and (opened := HERE_DOCUMENT.search(text)) and opened[1] in texts[index:]:
                last = max(last, texts.index(opened[1], index))
            is_open = index < last or not text or text.startswith("#") or text.endswith("\\")
            if line is block.lines[-1] or not is_open:
                for own in command:
                    self.on_lines[own[1:]] |= names | everywhere
                command, names = [], set()

    def _read(self, line: Line, opener: str) -> set[str]:
        comment = COMMENT.search(line.text.rstrip())
        if not comment or comment[1] != opener:
            return set()
        names = set(comment[3].replace(",", " ").split())
        if comment[2] not in VERBS or not names:
            fix = "Write `doctorial: ignore RULE` or `doctorial: ignore-page RULE`."
            self.refusals.append(line.refuse("this comment silences nothing", fix))
            return set()
        for name in sorted(names.difference(self.rules)):
            self.refusals.append(line.refuse(f'no rule is named "{name}"', suggest(name, self.rules)))
        if comment[2] == "ignore-page":
            self.on_page |= names
        return names
