"""One build of a site: reads its pages and their runs, and then adds the evidence to each page's HTML."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from harness.archive import REPORT
from harness.archive.bucket import BucketError
from harness.archive.curves import Curves, curves_of
from harness.archive.logs import excerpt
from harness.archive.reader import StoredRun
from harness.errors import Refusal
from harness.pages import Page, read_page, with_required_pages
from harness.project import Project
from harness.reports.html import stylesheet, to_html
from harness.site import marks
from harness.site.evidence import Evidence, weigh
from harness.site.form import form, page_slots, secret_names
from harness.site.rendered import find_blocks, text_of, with_slots
from harness.site.runs import History, read_history
from harness.site.slots import squeezed

STYLE, SCRIPT = "assets/doctorial/site.css", "assets/doctorial/site.js"
OUTPUT_BYTES = 8 << 10
BOARD = re.compile(r'<div class="doctorial-tutorials"(?: data-under="([^"]*)")?></div>')


@dataclass
class SitePage:
    chain: Sequence[Page]
    fault: Refusal | None = None  # why the harness would not run it
    evidence: Evidence | None = None  # None for a page with no steps
    proofs: dict[int, marks.Proof] = field(default_factory=dict)  # by block


class Build:
    def __init__(self, project: Project, paths: Iterable[Path], warn: Callable[[str], None]) -> None:
        self.project, self.warn = project, warn
        self.pages = {path: page for path in paths if (page := self._read(path))}
        self.secrets = secret_names([page for found in self.pages.values() for page in found.chain])
        self.files = {
            STYLE: stylesheet("shared.css") + Path(__file__).with_name("site.css").read_text(encoding="utf-8"),
            SCRIPT: Path(__file__).with_name("site.js").read_text(encoding="utf-8"),
        }

    def gather(self, places: Sequence[str], cluster: str) -> list[Refusal]:
        """Take all that the site needs from the archive. Returns what is wrong with the runs that were passed over."""
        try:
            with contextlib.ExitStack() as stack:
                history = read_history(stack, self.project, places, cluster, self.warn)
                self._weigh(history)
        except (BucketError, OSError) as error:
            self.warn(f"the archive cannot be read, so no page is marked as passed: {error}")
            self._weigh(history := History(is_known=False))
        return list(history.unreadable.values())

    def decorate(self, path: Path, html: str, top: str) -> str:
        """`top` leads from the page to the site's root."""
        if not (found := self.pages.get(path)):
            return html
        page, slots = found.chain[-1], page_slots(found.chain[-1])
        rendered = find_blocks(html)
        sources, unshown = _pair(page, [text_of(html[block.code_start : block.code_end]) for block in rendered])
        why = f"The tests cannot read this page: {found.fault.message}." if found.fault else ""
        if found.evidence and unshown and not why:
            why = f"The block on line {unshown[0]} is not shown as the tests would run it."
            found.evidence, found.proofs = Evidence("unproven"), {}
        pieces, done = [], 0
        for block, index in zip(rendered, sources, strict=True):
            code = html[block.code_start : block.code_end]
            pieces += [
                html[done : block.code_start],
                with_slots(code, slots[index], self.secrets) if index is not None and slots[index] else code,
                html[block.code_end : (done := block.end)],
            ]
            if found.evidence:
                source = None if index is None else page.blocks[index]
                pieces.append(marks.under_block(source, None if index is None else found.proofs.get(index)))
        html = "".join([*pieces, html[done:]])
        html = _insert(html, form(found.chain, self.secrets), _form_place(html, page))
        title = re.search("</h1>", html)
        return _insert(
            html, marks.mark(found.evidence, top, why=why) if found.evidence else "", title.end() if title else 0
        )

    def with_board(self, html: str, links: Callable[[str], Iterable[tuple[Path, str, str]]]) -> str:
        """`links` gives the path, title and address of each page under a folder. Call it once all are decorated."""

        def board(found: re.Match[str]) -> str:
            pages = ((self.pages.get(path), title, url) for path, title, url in links(found[1] or ""))
            return marks.board([(title, url, page.evidence) for page, title, url in pages if page and page.evidence])

        return BOARD.sub(board, html)

    def _read(self, path: Path) -> SitePage | None:
        faults: list[Refusal] = []
        try:
            page = read_page(path, self.project.snippets, faults)
        except Refusal:
            return None
        try:
            chain = with_required_pages(page, self.project.snippets)
        except Refusal as fault:
            chain, faults = (page,), [*faults, fault]
        if faults and page.has_steps:
            self.warn(str(faults[0]))
        return SitePage(chain, next(iter(faults), None))

    def _weigh(self, history: History) -> None:
        curves: dict[str, list[Curves]] = {}
        for found in (found for found in self.pages.values() if found.chain[-1].has_steps):
            evidence = Evidence("unproven") if found.fault else weigh(found.chain, self.project.root, history)
            found.evidence, found.proofs = evidence, {}
            for run in (witness.run for witness in (*evidence.passes, *evidence.others)):
                if marks.report_path(run.id) not in self.files:
                    self.files[marks.report_path(run.id)] = run.text(REPORT) or to_html(run)
            for index in range(len(found.chain[-1].blocks)):
                if proof := evidence.proof_of((len(found.chain) - 1, index)):
                    run, step = proof[0].run, proof[1]
                    if run.id not in curves:
                        curves[run.id] = curves_of(run)
                    own = [drawn for drawn in curves[run.id] if drawn.step == step.number]
                    found.proofs[index] = marks.Proof(*proof, _output(run, step.log), own)


def _insert(html: str, piece: str, at: int) -> str:
    return html[:at] + piece + html[at:]


def _form_place(html: str, page: Page) -> int:
    """Under the heading of the first section that needs a value. Any block may read a declared variable."""
    is_needed_first = page.front_matter.variables or 'class="dt-slot"' not in html
    need = html.find("<pre" if is_needed_first else 'class="dt-slot"')
    return max((heading.end() for heading in re.finditer("</h[12]>", html[: max(need, 0) or None])), default=0)


def _output(run: StoredRun, name: str) -> str:
    if not (log := run.shelf.open(run.id, name)):
        return "(The log is not in the archive.)"
    with log:
        return excerpt(log, OUTPUT_BYTES)


def _pair(page: Page, texts: Sequence[str]) -> tuple[list[int | None], list[int]]:
    """The page's block for each rendered text, and the lines of the tagged blocks that no rendered one matches."""
    waiting: dict[str, list[int]] = {}
    for index, block in enumerate(page.blocks):
        if not block.hidden:
            waiting.setdefault(squeezed(block.text), []).append(index)
    sources = [waiting[text].pop(0) if waiting.get(text) else None for text in texts]
    left = (page.blocks[index] for indexes in waiting.values() for index in indexes)
    return sources, sorted(block.opening.number for block in left if block.tags)
