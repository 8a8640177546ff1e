"""Adds the mark, the form, the slots and each step's output to one page's HTML."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from html import escape

from doctorial.archive.curves import Curves
from doctorial.archive.stored import StoredRun
from doctorial.errors import Refusal
from doctorial.pages.model import CONSOLE_LANGUAGES, SHELL_LANGUAGES, Block, Page
from doctorial.plan.model import installed_for, starting_place
from doctorial.reports.html import render
from doctorial.results.records import StepResult
from doctorial.site.evidence import Evidence, blocks_run
from doctorial.site.form import Field, form, page_slots
from doctorial.site.private_names import STOCK, PrivateName
from doctorial.site.redaction import Redaction
from doctorial.site.rendered import Edit, RenderedBlock, edited, find_blocks, text_of, with_slots
from doctorial.site.slots import Slot, console_commands, without_spaces
from doctorial.text import URL_LOGIN

KEEP_TABS = "Set `preserve_tabs: true` for pymdownx.superfences."
MARKS, REPORTS = "site/marks.html", "assets/doctorial/runs"


@dataclass
class SitePage:
    chain: Sequence[Page]
    why_unproven: str = ""  # why no run can vouch for what a reader sees
    evidence: Evidence | None = None  # None for a page with no steps
    # by block: the run that shows it, its result there, its output and its curves
    steps: dict[int, tuple[StoredRun, StepResult, str, Sequence[Curves]]] = field(default_factory=dict)
    redactions: dict[str, Redaction] = field(default_factory=dict)  # by the id of each cited run that was not emulated

    @cached_property
    def blanks(self) -> list[tuple[str, ...]]:
        """For each of the form's fields, the names that a value for it may be given under."""
        slots = (slot for page in self.chain for slots in page_slots(page) for slot in slots if slot.quoting != "text")
        declared = ((name,) for page in self.chain for name in page.front_matter.variables)
        return list(dict.fromkeys([*(slot.names for slot in slots), *declared]))

    def cites(self, run: StoredRun) -> bool:
        return bool(self.evidence and any(match.run.id == run.id for match in self.evidence.runs))

    def compare(self, html: str) -> Refusal | None:
        """Withdraw the evidence if a tagged block is not shown as it is run. Returns what its writer can mend."""
        if not self.evidence or self.why_unproven:
            return None
        page, rendered = self.chain[-1], find_blocks(html)
        shown = dict(zip(_source_blocks(page, html, rendered), rendered, strict=True))
        for index, block in enumerate(page.blocks):
            if not block.tags or block.hidden or block.tags.skip:
                continue
            found = shown.get(index)
            if not found or (_needs_tabs(block) and "\t" not in html[found.code_start : found.code_end]):
                self.why_unproven = f"The block on line {block.opening.number} is not shown as the tests would run it."
                self.evidence, self.steps = Evidence("unproven"), {}
                return block.opening.refuse("readers get spaces for this block's tabs", KEEP_TABS) if found else None
        return None

    def decorate(self, html: str, top: str, secrets: Collection[str]) -> str:
        """`top` leads from the page to the site's root."""
        page, rendered = self.chain[-1], find_blocks(html)
        slots, edits, hidden = page_slots(page), list[Edit](), list[PrivateName]()
        for block, index in zip(rendered, _source_blocks(page, html, rendered), strict=True):
            if index is not None:
                edits += _slot_edits(html, block, page.blocks[index], slots[index], secrets)
                edits += block.own_id(html)
            if self.evidence:
                under, names = self._redacted(self._under_block(index), index)
                edits.append(Edit(at := block.after_annotations(html), at, under))
                hidden += names
        html = edited(html, edits)
        title, place = re.search("</h1>", html), _form_place(html, page)
        head = title.end() if title else 0
        values = form(self.chain, secrets, self._stock_fields(hidden))
        return edited(html, [Edit(head, head, self._mark(top)), Edit(place, place, values)])

    def _redacted(self, under: str, index: int | None) -> tuple[str, list[PrivateName]]:
        redaction = self.redactions.get(self.steps[index][0].id) if index in self.steps else None
        return redaction.apply(under, self.blanks) if redaction else (under, [])

    def _stock_fields(self, hidden: Sequence[PrivateName]) -> list[Field]:
        """For the placeholders in the output that none of the page's own fields would fill."""
        unfilled = (name for name in hidden if not any(set(name.fields) & set(blank) for blank in self.blanks))
        return [Field(name.fields[0], f"{STOCK.get(name.kind, 'your own')}, for the output shown") for name in unfilled]

    def _mark(self, top: str) -> str:
        if not self.evidence:
            return ""
        counts = blocks_run(self.chain, self.evidence), len(self.chain[-1].shown_blocks)
        installed = [URL_LOGIN.sub("", line.text) for line in installed_for(self.chain)]
        assumed = installed, starting_place(self.chain)
        return render(MARKS, "mark", self.evidence, top + REPORTS, self.why_unproven, *counts, *assumed)

    def _under_block(self, index: int | None) -> str:
        block = None if index is None else self.chain[-1].blocks[index]
        if not block or not block.tags:
            is_code = block and (block.language in SHELL_LANGUAGES | CONSOLE_LANGUAGES or block.is_python)
            return render(MARKS, "under_untagged", is_code)
        if block.tags.skip:
            return render(MARKS, "under_skipped", block.tags.skip)
        return render(MARKS, "under_step", *self.steps[index]) if index in self.steps else ""


def _source_blocks(page: Page, html: str, rendered: Sequence[RenderedBlock]) -> list[int | None]:
    """Which of the page's blocks each rendered one is."""
    waiting: dict[str, list[int]] = {}
    for index, block in enumerate(page.blocks):
        if not block.hidden:
            waiting.setdefault(without_spaces(block.text), []).append(index)
    texts = (text_of(html[block.code_start : block.code_end]) for block in rendered)
    return [waiting[text].pop(0) if waiting.get(text) else None for text in texts]


def _needs_tabs(block: Block) -> bool:
    """Python-Markdown turns tabs into spaces. That does no harm where they only indent a command."""
    if not block.tags or block.tags.role == "expect":
        return False
    is_data = block.tags.file or "<<" in block.text
    return any("\t" in (line.text if is_data else line.text.strip()) for line in block.lines)


def _slot_edits(
    html: str, block: RenderedBlock, source: Block, slots: Sequence[Slot], secrets: Collection[str]
) -> Iterator[Edit]:
    if slots:
        yield block.unhighlighted(html)
        yield Edit(
            block.code_start, block.code_end, with_slots(html[block.code_start : block.code_end], slots, secrets)
        )
    if commands := console_commands(source, slots):
        text, at = with_slots(escape(commands[0]), commands[1], secrets), html.index(">", block.code_end) + 1
        yield Edit(at, at, render("site/form.html", "to_copy", text))


def _form_place(html: str, page: Page) -> int:
    """Under the heading of the first section that needs a value. Any block may read a declared variable."""
    is_needed_first = page.front_matter.variables or 'class="dt-slot"' not in html
    need = html.find("<pre" if is_needed_first else 'class="dt-slot"')
    return max((heading.end() for heading in re.finditer("</h[12]>", html[: max(need, 0) or None])), default=0)
