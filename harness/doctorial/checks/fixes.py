"""Applies the safe fixes, and changes no other byte of a page."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from doctorial.checks.findings import Finding
from doctorial.errors import Refusal
from doctorial.files import write_atomically
from doctorial.text import read_file

PASSES = 5  # one fix can uncover another


def fix_all(check: Callable[[], list[Finding]]) -> tuple[list[Finding], list[Finding]]:
    """Fix what `check` finds until nothing more can be. Gives the findings that were fixed, and those that remain."""
    fixed: list[Finding] = []
    findings = check()
    for _ in range(PASSES):
        if not (applied := apply_fixes(findings)):
            break
        fixed += applied
        findings = check()
    return sorted(fixed, key=lambda finding: (finding.path, finding.line)), findings


def apply_fixes(findings: Iterable[Finding]) -> list[Finding]:
    by_path = defaultdict(list)
    for finding in findings:
        if finding.edits:
            by_path[finding.path].append(finding)
    return [finding for path, own in by_path.items() for finding in _fix_file(Path(path), own)]


def _fix_file(path: Path, findings: Sequence[Finding]) -> list[Finding]:
    file = read_file(path)
    lines, applied, is_rst = file.raw_lines(), [], path.suffix.lower() == ".rst"
    untouched: dict[int, int] = {}  # for each line, how much of its end is as it was read
    for finding in sorted(findings, key=lambda finding: -finding.edits[0].from_end):
        raw = lines[finding.line - 1] if finding.line <= len(lines) else ""
        text = raw.rstrip() if is_rst else raw.rstrip("\r\n")  # docutils drops the spaces that end a line
        if is_rst and finding.line not in untouched and not text.endswith(finding.source):
            continue  # readers see other text, as in a table or with a substitution
        ending, limit = raw[len(text) :], untouched.get(finding.line, len(text))
        for edit in finding.edits:
            start = len(text) - edit.from_end
            if edit.from_end > limit or not text.startswith(edit.old, start):
                break
            text, limit = text[:start] + edit.new + text[start + len(edit.old) :], edit.from_end - len(edit.old)
        else:
            lines[finding.line - 1], untouched[finding.line] = text + ending, limit - 1
            applied.append(finding)
    if applied:
        replace_file(path, file.encode("".join(lines)))
    return applied


def replace_file(path: Path, data: bytes) -> None:
    """Writes a user's file, which may be new, a link or a stream. A read-only one is refused."""
    target = path.resolve()
    try:
        if not path.is_file() or path.parts[:2] == ("/", "dev"):  # a new file, or a stream such as /dev/stdout
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("ab") as file:
                file.write(data)
            return
        if not os.access(target, os.W_OK):
            raise PermissionError(0, "Permission denied")
        write_atomically(target, data)
    except OSError as error:
        raise Refusal(f"cannot be written: {error.strerror}", path=path, fix="Check the path and its rights.") from None
