"""Tags reStructuredText and MDX pages, each with a comment of its own kind above the block."""

import re
from abc import abstractmethod
from collections.abc import Sequence

from doctorial.adopt.decision import Decision
from doctorial.adopt.tagger import Tagger
from doctorial.pages import Block, Page

BINDS_TO_NEXT = re.compile(r"\.\. +(?:_[^:]+:$|(?:rst-class|class|cssclass)::)")
NOT_A_PARAGRAPH = re.compile(r"[-*+|>] |\(?(?:\d+|#|[A-Za-z]|[ivx]+)[.)] |\.\. |:[^:`]+: |--?\w")
UNDERLINE = re.compile(r"([^\w\s])\1{2,}")


class CommentTagger(Tagger):
    advice: str  # for a block that takes no comment
    opens_tabs: re.Pattern[str]

    @abstractmethod
    def _place(self, block: Block) -> int | None:
        """The index of the line above which the block's tag goes, with that line's indentation."""

    @abstractmethod
    def _comment(self, head: str, commands: Sequence[str]) -> list[str]: ...

    def obstacle(self, decision: Decision, after: int) -> str:
        return f"no tag fits above it: {self.advice}" if self._place(decision.block) is None else ""

    def tag(self, decision: Decision) -> None:
        place, options = self._place(decision.block) or 0, decision.tags.removeprefix(".test").strip()
        if decision.exits:
            self._put(place, "test only=emulated", ["exit"] * decision.exits)
        self._put(place, f"test: {options}" if options else "test", [])

    def has_room_above(self, decision: Decision) -> bool:
        return self._place_outside_tabs(decision.block) is not None

    def hide_above(self, decision: Decision, command: str) -> None:
        self._put(self._place_outside_tabs(decision.block) or 0, "test", [command])

    def _place_outside_tabs(self, block: Block) -> int | None:
        if not block.tabs:
            return self._place(block)
        starts = (index for index in reversed(range(block.opening.number)) if self.opens_tabs.match(self.lines[index]))
        return next(starts, None) if len(block.tabs) == 1 else None

    def _put(self, index: int, head: str, commands: Sequence[str]) -> None:
        self._add(index, [text and self._margin(index) + text for text in self._comment(head, commands)])

    def _margin(self, index: int) -> str:
        return self.lines[index].removesuffix(self.lines[index].lstrip(" \t"))


class RstTagger(CommentTagger):
    advice = "write it as a `.. code-block::` that starts its own line"
    opens_tabs = re.compile(r"[ \t]*\.\. (?:tab-set|tabs)::")

    def _comment(self, head: str, commands: Sequence[str]) -> list[str]:
        return [f".. {head}", *(f"   {command}" for command in commands), ""]

    def _place(self, block: Block) -> int | None:
        index = block.opening.number - 1
        place = self._of_directive(index) if block.opening.text.startswith(".. ") else self._of_literal(index)
        while place and BINDS_TO_NEXT.match(self.lines[above := self._filled_above(place)].strip()):
            if self._margin(above) != self._margin(place):
                break
            place = above  # a label would name the comment
        return place

    def _of_directive(self, index: int) -> int | None:
        margin, text = self._margin(index), self.lines[index].lstrip()
        outer = (line for line in reversed(self.lines[:index]) if line.strip() and not line.startswith(margin))
        is_a_tab = text.startswith(".. code-tab") or "tab-set-code::" in next(outer, "")  # a set holds only tabs
        return index if text.startswith(".. ") and not is_a_tab else None

    def _of_literal(self, index: int) -> int | None:
        """Above the paragraph that ends with `::`."""
        last = first = self._filled_above(index)
        while first and (above := self.lines[first - 1].strip()) and not UNDERLINE.fullmatch(above):
            first -= 1
        is_plain = all(self._margin(at) == self._margin(last) for at in range(first, last))
        if is_plain and self.lines[last].rstrip().endswith("::"):
            return None if NOT_A_PARAGRAPH.match(self.lines[first].lstrip()) else first
        return None

    def _filled_above(self, index: int) -> int:
        return next((at for at in reversed(range(index)) if self.lines[at].strip()), 0)


class MdxTagger(CommentTagger):
    advice = "write it as a ```bash fence that starts its own line"
    opens_tabs = re.compile(r"[ \t]*<(?:Tabs|hfoptions)\b")

    def __init__(self, page: Page) -> None:
        super().__init__(page)
        # Hugging Face's doc-builder names its pages .mdx, but its comments are HTML's.
        is_doc_builder = any((folder / "_toctree.yml").is_file() for folder in page.path.parents)
        self.marks = ("<!--", "-->") if is_doc_builder else ("{/*", "*/}")

    def _comment(self, head: str, commands: Sequence[str]) -> list[str]:
        start, end = self.marks
        return [f"{start} {head}", *commands, end, ""] if commands else [f"{start} {head} {end}"]

    def _place(self, block: Block) -> int | None:
        index = block.opening.number - 1
        return index if self.lines[index].lstrip(" \t").startswith(("```", "~~~")) else None
