"""Finds the code blocks of a rendered page, and marks the slots in them."""

import html
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from html.parser import HTMLParser
from typing import NamedTuple

from doctorial.reports.html import render
from doctorial.site.slots import Slot, without_spaces

WRAPPERS = {"highlight", "codehilite"}
# Inline line numbers are in the code's markup, but are not its text.
PIECE = re.compile(r'(<span class="linenos[^"]*">[^<]*</span>|<[^>]*>)|&#?\w+;|.', re.DOTALL)
EXPORT = re.compile(r"(?m)^[ >$]*export \w+=<[^<>\n]*'[^<>\n]*>")
# highlight.js, which the built-in themes load, would write a block anew and drop its slots.
PLAIN_CODE = '<code class="nohighlight">'
APOSTROPHE = "\ue000"  # for private use, so no page has it


class Edit(NamedTuple):
    start: int
    end: int
    text: str


@dataclass
class RenderedBlock:
    start: int  # of all that wraps it
    code_start: int
    code_end: int = 0
    end: int = 0  # after all that wraps it

    def own_id(self, page: str) -> Iterator[Edit]:
        """A step may be named as a heading is, and then the heading keeps the id."""
        found = re.compile(r' id="([^"]*)"').search(page, self.start, page.index(">", self.start))
        if found and page.count(found[0]) > 1:
            yield Edit(*found.span(1), f"step-{found[1]}")

    def unhighlighted(self, page: str) -> Edit:
        return Edit(page.rindex("<code", 0, self.code_start), self.code_start, PLAIN_CODE)

    def after_annotations(self, page: str) -> int:
        """Material takes a list for a block's annotations only if nothing stands between them."""
        if re.compile(r"\s*<ol\b").match(page, self.end) and "(1)" in page[self.code_start : self.code_end]:
            depth = 0
            for tag in re.compile(r"<(/?)ol\b[^>]*>").finditer(page, self.end):
                if not (depth := depth + (-1 if tag[1] else 1)):
                    return tag.end()
        return self.end


class BlockScanner(HTMLParser):
    def __init__(self, page: str) -> None:
        super().__init__(convert_charrefs=False)
        self.page, self.blocks = page, list[RenderedBlock]()
        self._line_starts = [0, *(found.end() for found in re.finditer("\n", page))]
        self._divs: list[tuple[int, int] | None] = []  # each open wrapper: its start, and the blocks before it
        self._in_pre = self._in_code = False
        self._pre_start = 0
        self.feed(page)

    def handle_starttag(self, tag: str, attributes: list[tuple[str, str | None]]) -> None:
        if tag == "div":
            is_wrapper = WRAPPERS.intersection((dict(attributes).get("class") or "").split())
            self._divs.append((self._offset(), len(self.blocks)) if is_wrapper else None)
        elif tag == "pre":
            self._in_pre, self._pre_start = True, self._offset()
        elif tag == "code" and self._in_pre:
            self._in_code = True
            self.blocks.append(RenderedBlock(self._pre_start, self._offset() + len(self.get_starttag_text() or "")))

    def handle_endtag(self, tag: str) -> None:
        after = self.page.find(">", self._offset()) + 1
        if tag == "code" and self._in_code:
            self.blocks[-1].code_end = self._offset()
        elif tag == "pre":
            if self._in_code:
                self.blocks[-1].end = after
            self._in_pre = self._in_code = False
        elif tag == "div" and self._divs and (div := self._divs.pop()) and div[1] == len(self.blocks) - 1:
            self.blocks[-1].start, self.blocks[-1].end = div[0], after

    def _offset(self) -> int:
        line, column = self.getpos()
        return self._line_starts[line - 1] + column


def hide_apostrophes(markdown: str) -> str:
    """A highlighter takes the one in `export ZONE=<your cluster's zone>` for the start of a string."""
    return EXPORT.sub(lambda found: found[0].replace("'", APOSTROPHE), markdown)


def restore_apostrophes(text: str) -> str:
    return text.replace(APOSTROPHE, "'")


def edited(page: str, edits: Iterable[Edit]) -> str:
    """Edits at one place keep their order."""
    pieces, done = [], 0
    for start, end, text in sorted(edits, key=lambda edit: edit.start):
        pieces += [page[done:start], text]
        done = end
    return "".join([*pieces, page[done:]])


def find_blocks(page: str) -> list[RenderedBlock]:
    return [block for block in BlockScanner(page).blocks if block.code_start <= block.code_end <= block.end]


def text_of(code: str) -> str:
    """The text of a block's HTML, without white space."""
    return without_spaces("".join(html.unescape(piece[0]) for piece in PIECE.finditer(code) if not piece[1]))


def with_slots(code: str, slots: Sequence[Slot], secrets: Collection[str]) -> str:
    """A highlighter may have cut a placeholder into pieces. Their tags stay, and one element takes their text."""
    waiting, seen, pieces = list(slots), 0, []
    is_inside = False
    for piece in PIECE.finditer(code):
        if piece[1] or html.unescape(piece[0]).isspace():
            pieces += [piece[0]] if piece[1] or not is_inside else []
            continue
        if not is_inside:
            is_inside = bool(waiting) and waiting[0].start == seen
            pieces.append(_slot(waiting[0], secrets) if is_inside else piece[0])
        seen += 1
        if is_inside and waiting[0].end == seen:
            is_inside = not waiting.pop(0)
    return "".join(pieces)


def _slot(slot: Slot, secrets: Collection[str]) -> str:
    return render("site/form.html", "slot", slot, any(name in secrets for name in slot.names))
