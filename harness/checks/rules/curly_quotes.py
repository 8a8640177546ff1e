"""Bash takes curly quotes as ordinary letters."""

from __future__ import annotations

import re
from collections.abc import Iterator

from harness.checks.findings import Change, Fault
from harness.checks.reading.script import CURLY
from harness.checks.reading.subject import Subject

STRAIGHT = {"\u2018": "'", "\u2019": "'", "\u201c": '"', "\u201d": '"'}


def check(subject: Subject) -> Iterator[Fault]:
    for script in subject.scripts:
        by_line: dict[int, list[re.Match[str]]] = {}
        for quote in CURLY.finditer(script.text):
            at = quote.start()
            is_apostrophe = re.fullmatch("[^\\W\\d]\u2019[^\\W\\d]", script.text[at - 1 : at + 2])
            if script.is_bare(at) and not is_apostrophe:
                by_line.setdefault(subject.source.line_end(script.at(at)), []).append(quote)
        for quotes in by_line.values():
            changes = tuple(Change(script.at(quote.start()), quote[0], STRAIGHT[quote[0]]) for quote in quotes)
            # Inside another pair of quotes, a straight one may need escaping.
            safe = () if script.is_quoted else changes
            yield Fault(changes[0].at, "curly quotes do not quote anything", "Use straight quotes.", changes=safe)
