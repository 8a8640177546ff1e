"""The HTML of a page's mark, and of what stands under each block."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from doctorial.archive.curves import Curves
from doctorial.archive.report.markup import CLUSTER_WORDS, charts, escape, moment, output, plural
from doctorial.pages.model import CONSOLE_LANGUAGES, SHELL_LANGUAGES, Block
from doctorial.results.records import StepResult
from doctorial.site.evidence import Evidence, MatchingRun, State
from doctorial.text import clock

MOST_CURVES = 6
HEADLINES: Mapping[State, tuple[str, str]] = {
    "passed": ("Passed", ""),
    "partly": ("Partly run", "No run has passed with these tabs: {tabs}."),
    "altered": ("Passed with other values", "The page has not passed as it is written."),
    "failed": ("Failed", "A run of this text failed, and none has made up for it since."),
    "changed": ("Changed", "This page, or one that it requires, has changed since it was last run."),
    "unproven": ("Not confirmed", "No whole run of this text has passed."),
    "unknown": ("Not confirmed", "This page's latest runs could not be read."),
    "never": ("Never run", "No run of this page is on record."),
}


@dataclass(frozen=True)
class StepEvidence:
    """What a run showed of one step."""

    match: MatchingRun
    step: StepResult
    output: str
    curves: Sequence[Curves]


def report_path(run: str) -> str:
    return f"assets/doctorial/runs/{run}.html"


def badge(state: State) -> str:
    return f'<strong class="dt-badge dt-{state}">{HEADLINES[state][0]}</strong>'


def mark(evidence: Evidence, top: str, *, why: str = "") -> str:
    """`top` leads from the page to the site's root."""
    why = why or HEADLINES[evidence.state][1].format(tabs=", ".join(evidence.missing_tabs))
    rows = "".join(f"<li>{_run(match, top)}</li>" for match in (*evidence.passes, *evidence.others))
    return (
        f'<aside class="dt-mark dt-{evidence.state}" aria-label="Test status">'
        f"{badge(evidence.state)}<div>"
        + f"<p>{escape(why)}</p>" * bool(why)
        + f"<ul>{rows}</ul>" * bool(rows)
        + "</div></aside>"
    )


def board(rows: Sequence[tuple[str, str, Evidence]]) -> str:
    """A title, an address and the evidence of each tutorial, as a list."""
    items = []
    for title, url, evidence in rows:
        runs = [match.run for match in evidence.passes[:1]]
        when = "".join(f"{escape(run.started[:10])}, {escape(run.kind)}" for run in runs)
        items.append(f'<li><a href="{escape(url)}">{title}</a> <span>{when}</span> {badge(evidence.state)}</li>')
    return f'<aside class="dt-board" aria-label="Tutorials"><ul>{"".join(items)}</ul></aside>'


def under_block(block: Block | None, proof: StepEvidence | None) -> str:
    if block is None or not block.tags:
        is_shell = block and block.language in SHELL_LANGUAGES | CONSOLE_LANGUAGES
        return _aside("dt-unrun", "Not run by the tests" if is_shell else "Not checked by the tests")
    if not proof:
        return ""
    step, run = proof.step, proof.match.run
    if step.status == "skipped":
        return _aside("dt-unrun", f"Not run on {_cluster(proof.match)} ({escape(step.note)})")
    took = f"Ran in {clock(step.seconds)}" if step.seconds >= 0.1 else "Ran in under 0.1s"
    took += f", with other values for {escape(', '.join(run.altered))}" * bool(run.altered)
    if proof.output:
        body = f'<details class="dt-output"><summary>{took}. Show the output</summary>{output(proof.output)}</details>'
    else:
        body = f"<p>{took}, with no output</p>"
    return _aside("dt-step", body + "".join(charts(curves, MOST_CURVES) for curves in proof.curves))


def _aside(kind: str, body: str) -> str:
    return f'<aside class="{kind}" role="note">{body}</aside>'


def _cluster(match: MatchingRun) -> str:
    return CLUSTER_WORDS.get(match.run.kind or "", "an unknown cluster")


def _run(match: MatchingRun, top: str) -> str:
    run = match.run
    commit = f"at commit <code>{escape(run.commit[:7])}</code>" if run.commit else "outside any commit"
    commit += " with uncommitted changes" * bool(run.commit and run.dirty)
    tabs = f"<b>{escape(run.result.variant)}:</b> " if run.result.variant else ""
    remarks = "".join(f" {escape(remark)}." for remark in _remarks(match))
    report = f'<a href="{escape(top + report_path(run.id))}" target="_self">Report</a>'
    return f"{tabs}{moment(run.started)}, on {_cluster(match)}, {commit}.{remarks} {report}"


def _remarks(match: MatchingRun) -> Iterator[str]:
    page = match.run.result
    if not match.is_own:
        yield f"As part of {page.path.rpartition('/')[2]}"
    if not match.has_failed and match.why_no_proof:
        yield f"That run {match.why_no_proof}"
        return
    yield from (f"Step {step.id} failed" for step in match.steps.values() if step.failure)
    if match.run.altered:
        yield f"With other values for {', '.join(match.run.altered)}"
    if skipped := sum(step.status == "skipped" for step in match.steps.values()):
        yield f"{plural(skipped, 'step')} skipped"
    if hidden := sum(step.hidden for step in match.steps.values()):
        yield f"With {plural(hidden, 'step')} that the page does not show"
