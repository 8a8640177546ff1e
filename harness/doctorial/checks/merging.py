"""Reports the findings that have one cause as one, which names the other lines.

This comes last: silencing, `--fix` and the baseline work on each occurrence.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import replace

from doctorial.checks.findings import Finding

MOST_LINES = 30  # that one message names
# The message of these rules names what is at fault, so on one page the same message is the same cause.
NAMES_ITS_CAUSE = frozenset(
    {
        "missing-path",
        "missing-module",
        "missing-console-script",
        "missing-import",
        "dead-link",
        "unknown-extra",
        "missing-dollar",
        "missing-flag",
        "retired-command",
        "unknown-config-key",
        "key-as-flag",
        "invalid-value",
        "name-too-long",
        "pathways-version",
        "variable-not-passed",
        "script-setting-unread",
    }
)


def merged(findings: Iterable[Finding]) -> list[Finding]:
    """One finding for each cause in each file, by path and line."""
    by_cause: dict[Hashable, list[Finding]] = defaultdict(list)
    for finding in findings:
        by_cause[finding.path, _cause(finding)].append(finding)
    return sorted(map(_as_one, by_cause.values()), key=lambda finding: (finding.path, finding.line))


def _cause(finding: Finding) -> Hashable:
    if finding.rule in NAMES_ITS_CAUSE and not finding.cause:
        return finding.rule, finding.message.removeprefix("./")
    return finding.cause or finding


def _as_one(findings: Sequence[Finding]) -> Finding:
    """The first error stands for them, or else the first warning."""
    first = min(findings, key=lambda one: (one.severity != "error", one.line))
    lines = sorted({line for one in findings for line in (one.line, *one.other_lines)} - {first.line})
    if not lines:
        return first
    more = f" and {len(lines) - MOST_LINES} more" if len(lines) > MOST_LINES else ""
    named = f"line{'s' if len(lines) > 1 else ''} {', '.join(map(str, lines[:MOST_LINES]))}{more}"
    return replace(first, message=f"{first.message} (also {named})", other_lines=())
