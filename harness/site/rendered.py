"""Finds the code blocks of a rendered page, and marks the slots in them."""

from __future__ import annotations

import html
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from html.parser import HTMLParser

from harness.reports.html.markup import escape
from harness.site.slots import Slot, squeezed

WRAPPERS = {"highlight", "codehilite"}
# Inline line numbers are in the code's markup, but are not its text.
PIECE = re.compile(r'(<span class="linenos[^"]*">[^<]*</span>|<[^>]*>)|&#?\w+;|.', re.DOTALL)
EXPORT = re.compile(r"(?m)^[ >$]*export \w+=<[^<>\n]*'[^<>\n]*>")
APOSTROPHE = "\ue000"  # for private use, so no page has it


@dataclass
class RenderedBlock:
    code_start: int
    code_end: int = 0
    end: int = 0  # after all that wraps it


class BlockScanner(HTMLParser):
    def __init__(self, page: str) -> None:
        super().__init__(convert_charrefs=False)
        self.page, self.blocks = page, list[RenderedBlock]()
        self._line_starts = [0, *(found.end() for found in re.finditer("\n", page))]
        self._divs: list[int | None] = []  # for each open wrapper, how many blocks came before it
        self._in_pre = self._in_code = False
        self.feed(page)

    def handle_starttag(self, tag: str, attributes: list[tuple[str, str | None]]) -> None:
        if tag == "div":
            is_wrapper = WRAPPERS.intersection((dict(attributes).get("class") or "").split())
            self._divs.append(len(self.blocks) if is_wrapper else None)
        elif tag == "pre":
            self._in_pre = True
        elif tag == "code" and self._in_pre:
            self._in_code = True
            self.blocks.append(RenderedBlock(self._offset() + len(self.get_starttag_text() or "")))

    def handle_endtag(self, tag: str) -> None:
        after = self.page.find(">", self._offset()) + 1
        if tag == "code" and self._in_code:
            self.blocks[-1].code_end = self._offset()
        elif tag == "pre":
            if self._in_code:
                self.blocks[-1].end = after
            self._in_pre = self._in_code = False
        elif tag == "div" and self._divs and self._divs.pop() == len(self.blocks) - 1 >= 0:
            self.blocks[-1].end = after

    def _offset(self) -> int:
        line, column = self.getpos()
        return self._line_starts[line - 1] + column


def hide_apostrophes(markdown: str) -> str:
    """A highlighter takes the one in `export ZONE=<your cluster's zone>` for the start of a string."""
    return EXPORT.sub(lambda found: found[0].replace("'", APOSTROPHE), markdown)


def restore_apostrophes(text: str) -> str:
    return text.replace(APOSTROPHE, "'")


def find_blocks(page: str) -> list[RenderedBlock]:
    return [block for block in BlockScanner(page).blocks if block.code_start <= block.code_end <= block.end]


def text_of(code: str) -> str:
    """Without white space."""
    return squeezed("".join(html.unescape(piece[0]) for piece in PIECE.finditer(code) if not piece[1]))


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
    attributes = f'data-names="{escape(" ".join(slot.names))}" data-quoting="{slot.quoting}"'
    attributes += f' data-delimiter="{escape(slot.delimiter)}"' * bool(slot.delimiter)
    attributes += " data-secret" * any(name in secrets for name in slot.names)
    return f'<span class="dt-slot" {attributes}>{escape(slot.text)}</span>'
