"""The `--summary` report, for a CI job's page.

A page's text goes only into HTML blocks that have no blank line, where Markdown is not read, and always as code.
"""

from __future__ import annotations

import html
from collections.abc import Sequence
from pathlib import Path

from doctorial.reports.problems import Problem
from doctorial.reports.text import CONTROL, counts, describe_ledger, step_outcome
from doctorial.results.records import PageResult
from doctorial.text import clock

LONGEST_TEXT = 4000
LONGEST_TABLE = 250_000  # bytes; GitHub drops a summary of over 1 MiB


def to_summary(
    title: str, notes: Sequence[str], pages: Sequence[PageResult], problems: Sequence[Problem], top: Path
) -> str:
    """`title` is ours, and all else may hold anything."""
    parts = [
        f"### {title}",
        _table(("Page", "Status", "Steps", "Time", "Ledger"), [_page_row(page) for page in pages]),
        _table(("Where", "Severity", "Rule", "What"), [_problem_row(problem, top) for problem in problems]),
        _text("pre", "\n".join(notes)) if notes else "",
    ]
    return "".join(f"\n{part}\n" for part in parts if part)


def _page_row(page: PageResult) -> tuple[str, ...]:
    unchecked = sum(entry.fidelity == "not checked" for entry in page.ledger)
    ledger = _text("pre", "\n".join(describe_ledger(page)))
    details = f"<details><summary>{unchecked} not checked</summary>{ledger}</details>"
    steps = counts(map(step_outcome, page.steps))
    return _text("code", page.title), f"<b>{page.status}</b>", steps, clock(page.seconds), details


def _problem_row(problem: Problem, top: Path) -> tuple[str, ...]:
    place = _text("code", f"{problem.path_from(top) or problem.path}:{problem.line}") if problem.path else ""
    return place, problem.severity, problem.rule, _text("pre", problem.text)


def _table(headings: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    lines, size = [_row("th", headings)], 0
    for index, row in enumerate(rows):
        line = _row("td", row)
        if (size := size + len(line.encode())) > LONGEST_TABLE:
            lines.append(_row("td", [f"The log has {len(rows) - index} more."]))
            break
        lines.append(line)
    return "\n".join(["<table>", *lines, "</table>"]) if rows else ""


def _row(tag: str, cells: Sequence[str]) -> str:
    return f"<tr>{''.join(f'<{tag}>{cell}</{tag}>' for cell in cells)}</tr>"


def _text(tag: str, text: str) -> str:
    text = CONTROL.sub("?", text[:LONGEST_TEXT]) + "..." * (len(text) > LONGEST_TEXT)
    return f"<{tag}>{html.escape(text)}</{tag}>".replace("\n", "&#10;")
