"""One build of a site: reads its pages and their runs, and then adds the evidence to each page's HTML."""

import contextlib
import posixpath
import re
from collections.abc import Callable, Iterable, Sequence
from html import escape
from pathlib import Path

from doctorial.archive import REPORT
from doctorial.archive.curves import Curves, curves_of
from doctorial.archive.gcs import BucketError
from doctorial.archive.logs import excerpt
from doctorial.archive.report import to_html
from doctorial.archive.stored import StoredRun
from doctorial.config import Project
from doctorial.errors import Refusal
from doctorial.pages import can_have_steps, is_meant_to_run, read_page, with_required_pages
from doctorial.reports.html import package_text, render
from doctorial.site.cited import with_cited_runs
from doctorial.site.evidence import Evidence, evidence_for
from doctorial.site.form import secret_names
from doctorial.site.history import EVIDENCE, History, read_history
from doctorial.site.page import MARKS, REPORTS, SitePage
from doctorial.site.redaction import Redaction

STYLE, SCRIPT = "assets/doctorial/site.css", "assets/doctorial/site.js"
OUTPUT_BYTES = 8 << 10
BOARD = re.compile(r'<div class="doctorial-tutorials"(?: data-under="([^"]*)")?></div>')


class Build:
    def __init__(self, project: Project, paths: Iterable[Path], warn: Callable[[str], None]) -> None:
        self.project, self.warn = project, warn
        wanted = (path for path in paths if can_have_steps(path) and not project.excludes(path))
        self.pages = {path: page for path in wanted if (page := self._read(path))}
        self.secrets = secret_names([page for found in self.pages.values() for page in found.chain])
        style = package_text("archive/report/shared.css") + package_text("site/site.css")
        self.files = {STYLE: style, SCRIPT: package_text("site/site.js")}

    def read_archive(self, places: Sequence[str], cluster: str, *, is_preview: bool = False) -> list[Refusal]:
        """Take all that the site needs from the archive. Returns what is wrong with the runs that were passed over.

        An archive that cannot be read is refused, or a site with no marks would replace the one that has them.
        """
        chains = [found.chain for found in self.pages.values() if found.chain[-1].has_steps and not found.why_unproven]
        try:
            with contextlib.ExitStack() as stack:
                history = read_history(stack, self.project, places, cluster, self.warn)
                self._add_evidence(history := with_cited_runs(history, chains, self.project.root))
        except (BucketError, OSError) as error:
            if not is_preview:
                fix = f"To build from the runs on this machine alone, set {EVIDENCE} to an empty value."
                raise Refusal(f"the archive cannot be read: {error}", fix=fix) from None
            self.warn(f"the archive cannot be read, so no page is marked as passed: {error}")
            self._add_evidence(history := History(is_known=False))
        return list(history.unreadable.values())

    def compare(self, path: Path, html: str) -> None:
        """Call it for every page before any is decorated, since a list of tutorials shows the marks of others."""
        if path in self.pages and (trouble := self.pages[path].compare(html)):
            self.warn(str(trouble))

    def decorate(self, path: Path, html: str, top: str) -> str:
        return self.pages[path].decorate(html, top, self.secrets) if path in self.pages else html

    def with_board(self, html: str, links: Callable[[str], Iterable[tuple[Path, str, str]]]) -> str:
        """`links` gives the path, title and address of each page under a folder."""

        def board(found: re.Match[str]) -> str:
            pages = ((self.pages.get(path), title, url) for path, title, url in links(found[1] or ""))
            rows = [(title, url, page.evidence) for page, title, url in pages if page and page.evidence]
            return render(MARKS, "board", rows)

        return BOARD.sub(board, html)

    def _read(self, path: Path) -> SitePage | None:
        faults: list[Refusal] = []
        try:
            page = read_page(path, self.project.reading, faults)
        except Refusal:
            return None
        try:
            chain = with_required_pages(page, self.project.reading)
        except Refusal as fault:
            chain, faults = (page,), [*faults, fault]
        if not faults or not is_meant_to_run(path, self.project.reading):
            return SitePage(chain)
        self.warn(str(faults[0]))
        return SitePage(chain, f"The tests cannot read this page: {faults[0].message}.")

    def _add_evidence(self, history: History) -> None:
        curves: dict[str, list[Curves]] = {}
        cited: dict[str, StoredRun] = {}
        for found in (found for found in self.pages.values() if found.chain[-1].has_steps or found.why_unproven):
            evidence = Evidence("unproven")
            if not found.why_unproven:
                evidence = evidence_for(found.chain, self.project.root, history)
            found.evidence, found.steps = evidence, {}
            cited |= {match.run.id: match.run for match in evidence.runs}
            for index in range(len(found.chain[-1].blocks)):
                if proof := evidence.step_at((len(found.chain) - 1, index)):
                    run, step = proof[0].run, proof[1]
                    if run.id not in curves:
                        curves[run.id] = curves_of(run)
                    own = [drawn for drawn in curves[run.id] if drawn.step == step.number]
                    found.steps[index] = (run, step, _output(run, step.log), own)
        for run in cited.values():
            self.files[f"{REPORTS}/{run.id}.html"] = self._published_report(run)

    def _published_report(self, run: StoredRun) -> str:
        """With placeholders for private names, which the pages that show its output get too."""
        if run.kind == "emulated":  # whose project, bucket and account are made up
            return run.text(REPORT) or to_html(run)
        report = to_html(run, script=posixpath.relpath(SCRIPT, REPORTS))
        citing = [one for one in self.pages.values() if one.cites(run)]
        outputs = [escape(output) for page in citing for own, _, output, _ in page.steps.values() if own.id == run.id]
        redaction = Redaction(run, self.project, "\n".join([report, *outputs]))
        for page in citing:
            page.redactions[run.id] = redaction
        return redaction.apply(report, [blank for page in citing for blank in page.blanks])[0]


def _output(run: StoredRun, name: str) -> str:
    if not (log := run.store.open(run.id, name)):
        return "(The log is not in the archive.)"
    with log:
        return excerpt(log, OUTPUT_BYTES)
