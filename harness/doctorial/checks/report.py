"""Findings as text for a terminal, and as JSON."""

import json
import re
from collections.abc import Sequence

from doctorial.checks.findings import Finding
from doctorial.text import plural

VERSION = 1
WIDEST_SOURCE = 160
CONTROL = re.compile("[\x00-\x08\x0a-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\ud800-\udfff]")


def as_text(finding: Finding) -> str:
    """A finding as a compiler would print it. A page's control characters never reach the terminal."""
    lines = [f"{finding.path}:{finding.line}: {finding.severity}: {finding.message} [{finding.rule}]"]
    if source := finding.source:
        more = "..." if len(source) > WIDEST_SOURCE else ""
        lines.append(f"   {finding.cell or finding.line} | {source[:WIDEST_SOURCE]}{more}")
    if finding.fix:
        lines.append(f"   {finding.fix}")
    return "\n".join(CONTROL.sub(lambda match: ascii(match[0])[1:-1], line) for line in lines)


def as_json(findings: Sequence[Finding], refusal: str) -> str:
    fields = ("path", "line", "rule", "severity", "message", "fix")
    entries = [{name: getattr(one, name) for name in fields} | {"fixable": bool(one.edits)} for one in findings]
    entries = [entry | {"cell": one.cell} if one.cell else entry for entry, one in zip(entries, findings, strict=True)]
    refused = {"refusal": refusal} if refusal else {}
    return json.dumps({"version": VERSION, "findings": entries, **refused}, indent=2) + "\n"


def summary(findings: Sequence[Finding], pages: int) -> str:
    errors = sum(finding.severity == "error" for finding in findings)
    text = f"{plural(errors, 'error')} and {plural(len(findings) - errors, 'warning')} in {plural(pages, 'page')}."
    fixable = sum(bool(finding.edits) for finding in findings)
    return f"{text} --fix would mend {fixable}." if fixable else text
