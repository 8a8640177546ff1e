"""The `--summary` report, for a CI job's page."""

from collections.abc import Sequence
from itertools import accumulate
from pathlib import Path

from doctorial.reports.html import render
from doctorial.reports.problems import Problem
from doctorial.reports.text import CONTROL, describe_ledger, describe_remarks
from doctorial.results.records import PageResult

TEMPLATE = "reports/summary.html"
LONGEST_TEXT = 4000
LONGEST_TABLE = 250_000  # bytes; GitHub drops a summary of over 1 MiB


def to_summary(
    title: str, notes: Sequence[str], pages: Sequence[PageResult], problems: Sequence[Problem], top: Path
) -> str:
    """`title` is ours, and all else may hold anything."""
    page_rows = [
        _html("page_row", page, page.title, "\n".join(describe_remarks(page)), "\n".join(describe_ledger(page)))
        for page in pages
    ]
    places = (f"{problem.path_from(top) or problem.path}:{problem.line}" for problem in problems)
    problem_rows = [_html("problem_row", one, place, one.text) for one, place in zip(problems, places, strict=True)]
    parts = [
        f"### {title}",
        _table(("Page", "Status", "Blocks run", "Steps", "Time", "Notes", "Ledger"), page_rows),
        _table(("Where", "Severity", "Rule", "What"), problem_rows),
        _html("notes", "\n".join(notes)) if notes else "",
    ]
    return "".join(f"\n{part}\n" for part in parts if part)


def _table(headings: Sequence[str], rows: Sequence[str]) -> str:
    shown = sum(size <= LONGEST_TABLE for size in accumulate(len(row.encode()) for row in rows))
    return render(TEMPLATE, "table", headings, rows[:shown], len(rows) - shown) if rows else ""


def _html(macro: str, *arguments: object) -> str:
    """On one line, since GitHub reads what follows a blank line as Markdown. Long text is cut."""
    shortened = (_shortened(argument) if isinstance(argument, str) else argument for argument in arguments)
    return render(TEMPLATE, macro, *shortened).replace("\n", "&#10;")


def _shortened(text: str) -> str:
    return CONTROL.sub("?", text[:LONGEST_TEXT]) + ("..." if len(text) > LONGEST_TEXT else "")
