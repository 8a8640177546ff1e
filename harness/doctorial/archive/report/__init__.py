"""A run's report: one HTML file, with no script, that asks for nothing else."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from doctorial.archive.curves import curves_of
from doctorial.archive.logs import excerpt
from doctorial.archive.report import source
from doctorial.archive.report.markup import CLUSTER_WORDS, charts, escape, moment, output, plural
from doctorial.archive.stored import StoredRun
from doctorial.reports.text import counts, step_outcome
from doctorial.results.ledger import FIDELITIES
from doctorial.text import clock

LOG_BYTES, ALL_LOGS_BYTES, LEAST_LOG_BYTES = 1 << 16, 1 << 22, 1 << 10
POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:"
ENDINGS = {
    "killed": "The harness was killed, so cleanup may not have run. This is the run as far as it got.",
    "running": "The run had not ended when this report was made.",
    "interrupted": "The run was interrupted, so it has no verdict.",
    "rehearsed": "This was a rehearsal: some commands or workloads were left out.",
}


def stylesheet(name: str) -> str:
    return Path(__file__).with_name(name).read_text(encoding="utf-8")


def to_html(run: StoredRun) -> str:
    page, hosts = run.result, _host_logs(run)
    names = [step.log for step in page.steps] + [log for logs in hosts.values() for log in logs]
    logs = _read_logs(run, names)
    sections = {
        "Timeline": _timeline(run, hosts),
        "Curves": (charts(curves) for curves in curves_of(run, logs)),
        "Page": source.pages(run, logs),
        "Hosts": _hosts(hosts, logs),
        "Ledger": _ledger(run),
        "Values": _table((f"<code>{escape(name)}</code>", escape(value)) for name, value in run.values.items()),
    }
    bodies = {title: body for title, parts in sections.items() if (body := "".join(parts))}
    links = "".join(f'<a href="#{title.lower()}">{title}</a>' for title in bodies)
    versions = "\n".join(f"{name} {version}" for name, version in run.versions.items())
    return "\n".join(
        [
            '<!doctype html><html lang="en"><head><meta charset="utf-8">',
            f'<meta http-equiv="Content-Security-Policy" content="{POLICY}">',
            '<meta name="viewport" content="width=device-width, initial-scale=1"><link rel="icon" href="data:,">',
            f"<title>{escape(page.title)}: {escape(page.status)}</title>",
            f"<style>{stylesheet('shared.css')}{stylesheet('report.css')}</style></head><body><main>",
            *_head(run),
            f"<nav>{links}</nav>",
            *(f'<h2 id="{title.lower()}">{title}</h2>{body}' for title, body in bodies.items()),
            f"<footer><details><summary>Versions</summary>{output(versions)}</details>",
            f"<p>Run <code>{escape(run.id)}</code>. Whole logs: <code>doctorial runs show RUN --log STEP</code></p>",
            "</footer></main></body></html>\n",
        ]
    )


def _head(run: StoredRun) -> Iterator[str]:
    page = run.result
    status, kind = escape(page.status), CLUSTER_WORDS.get(run.kind or run.cluster, "")
    commit = f"<code>{escape(run.commit[:10])}</code>" + ", with uncommitted changes" * run.dirty if run.commit else ""
    facts = {
        "Started": moment(run.started),
        "Took": clock(page.seconds) if page.seconds else "",
        "On": " ".join([kind, f"<code>{escape(run.cluster)}</code>" * (run.cluster not in CLUSTER_WORDS)]),
        "Tabs": escape(page.variant or ""),
        "Commit": commit,
        "Steps": escape(counts(map(step_outcome, page.steps))),
    }
    yield f'<header class="{status}"><span class="badge">{status}</span><h1>{escape(page.path)}</h1></header><dl>'
    yield from (f"<div><dt>{name}</dt><dd>{fact}</dd></div>" for name, fact in facts.items() if fact)
    yield "</dl>"
    notes = [ENDINGS.get(page.status, ""), *page.notes]
    notes += [f"Only the steps from {page.resumed_from} on were run."] if page.resumed_from else []
    notes += ["Expected output was rewritten, not checked (--update)."] if run.updating else []
    yield from (f'<p class="note">{escape(note)}</p>' for note in notes if note)
    for step in page.steps:
        if failure := step.failure:
            place = f'<a href="#step-{step.number}">{escape(failure.path)}:{failure.line}</a>'
            yield f'<p class="note failed">{place} {escape(failure.message)}</p>'


def _host_logs(run: StoredRun) -> dict[str, Sequence[str]]:
    """By a title for each workload. A killed run has its hosts' logs, but no list of them."""
    titled: dict[str, Sequence[str]] = {}
    for workload in run.result.workloads:
        title = f"{workload.name}: {workload.state}, submitted with {workload.launcher} in step {workload.step}"
        titled[title + f" ({len(titled) + 1})" * (title in titled)] = workload.logs
    if run.result.status in ("killed", "running"):
        for log in run.store.files(run.id, "workloads"):
            titled[log.split("/")[1]] = [*titled.get(log.split("/")[1], ()), log]
    return titled


def _read_logs(run: StoredRun, names: Sequence[str]) -> dict[str, str]:
    limit = max(LEAST_LOG_BYTES, min(LOG_BYTES, ALL_LOGS_BYTES // max(1, len(names))))
    logs = dict.fromkeys(names, "")
    for name in names:
        if log := run.store.open(run.id, name):
            with log:
                logs[name] = excerpt(log, limit)
    return logs


def _timeline(run: StoredRun, hosts: Mapping[str, Sequence[str]]) -> Iterator[str]:
    """A bar for each step, and one for the time in which each host wrote to its log."""
    rows, now = [], 0.0
    for step in run.result.steps:
        start = run.spans.get(step.log, [now])[0]
        rows.append((start, step.seconds, step_outcome(step), f"step-{step.number}", step.id))
        now = start + step.seconds
    for log in (log for logs in hosts.values() for log in logs if log in run.spans):
        start, end = run.spans[log]
        rows.append((start, end - start, "host", log, " of ".join(log.removesuffix(".log").split("/")[:0:-1])))
    total = max((start + seconds for start, seconds, *_ in rows), default=0) or 1
    yield '<div class="timeline">' * bool(rows)
    for start, seconds, outcome, target, name in sorted(rows, key=lambda row: row[0]):
        has_run = outcome not in ("skipped", "not-run")
        bar = f'<i style="left:{start / total:.2%};width:{seconds / total:.2%}"></i>' * has_run
        words = clock(seconds) if outcome in ("passed", "host") else escape(outcome.replace("-", " "))
        yield (
            f'<a class="{escape(outcome)}" href="#{escape(target)}">'
            f'<span>{escape(name)}</span><span class="track">{bar}</span><span>{words}</span></a>'
        )
    yield "</div>" * bool(rows)


def _hosts(hosts: Mapping[str, Sequence[str]], logs: Mapping[str, str]) -> Iterator[str]:
    for title, names in hosts.items():
        yield f"<h3>{escape(title)}</h3>" + '<p class="remark">No host started.</p>' * (not names)
        for name in names:
            host = escape(name.rpartition("/")[2].removesuffix(".log"))
            log = output(logs[name] or "(nothing)")
            yield f'<details class="step" id="{escape(name)}"><summary>{host}</summary>{log}</details>'


def _ledger(run: StoredRun) -> Iterator[str]:
    entries = sorted(run.result.ledger, key=lambda entry: [*FIDELITIES, entry.fidelity].index(entry.fidelity))
    rows = [("value", replacement) for replacement in run.result.replacements]
    rows += [(entry.fidelity, entry.subject + f": {entry.detail}" * bool(entry.detail)) for entry in entries]
    unchecked = sum(entry.fidelity == "not checked" for entry in entries)
    if rows:
        yield f'<p class="remark">How each part was exercised, with {plural(unchecked, "thing")} unchecked.</p>'
    yield from _table((escape(fidelity), escape(words)) for fidelity, words in rows)


def _table(rows: Iterable[tuple[str, str]]) -> Iterator[str]:
    if body := "".join(f'<tr><th scope="row">{head}</th><td>{cell}</td></tr>' for head, cell in rows):
        yield f"<table>{body}</table>"
