"""A run's report: one HTML file, with no script, that asks for nothing else."""

from collections.abc import Iterator, Mapping, Sequence

from doctorial.archive.curves import curves_of
from doctorial.archive.logs import excerpt
from doctorial.archive.report.source import lay_out
from doctorial.archive.stored import StoredRun
from doctorial.reports.html import package_text, render
from doctorial.reports.text import ledger_rows, step_outcome
from doctorial.text import clock

LOG_BYTES, ALL_LOGS_BYTES, LEAST_LOG_BYTES = 1 << 16, 1 << 22, 1 << 10


def to_html(run: StoredRun, script: str = "") -> str:
    """A site gives the address of the `script` that fills in its reader's values."""
    hosts = _host_logs(run)
    logs = _read_logs(run, [step.log for step in run.result.steps] + [log for own in hosts.values() for log in own])
    style = package_text("archive/report/shared.css") + package_text("archive/report/report.css")
    timeline, curves, ledger = list(_timeline(run, hosts)), curves_of(run, logs), ledger_rows(run.result)
    pages, unplaced = lay_out(run)
    parts = (timeline, curves, pages, unplaced, hosts, logs, ledger)
    return render("archive/report/report.html", "report", run, style, script, *parts)


def _host_logs(run: StoredRun) -> dict[str, Sequence[str]]:
    """By a title for each workload. A killed run has its hosts' logs, but no list of them."""
    titled: dict[str, Sequence[str]] = {}
    for workload in run.result.workloads:
        title = f"{workload.name}: {workload.state}, submitted with {workload.launcher} in step {workload.step}"
        titled[f"{title} ({len(titled) + 1})" if title in titled else title] = workload.logs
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


def _timeline(run: StoredRun, hosts: Mapping[str, Sequence[str]]) -> Iterator[tuple[str, ...]]:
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
    for start, seconds, outcome, target, name in sorted(rows, key=lambda row: row[0]):
        words = clock(seconds) if outcome in ("passed", "host") else outcome.replace("-", " ")
        yield outcome, target, name, f"{start / total:.2%}", f"{seconds / total:.2%}", words
