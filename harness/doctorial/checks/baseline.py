"""The findings that a project has accepted for now, so that the gate stops only new ones.

An entry names a page, a rule and the text of the line, and no line number, so edits elsewhere leave it valid.
"""

import json
import os
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from doctorial.checks.findings import Finding
from doctorial.checks.fixes import replace_file
from doctorial.errors import Refusal
from doctorial.text import read_file

VERSION = 1
DEFAULT_NAME = "doctorial-baseline.json"
FIELDS = ("path", "rule", "text")
AGAIN = "Mend it, or delete it and run `doctorial check --write-baseline`."
Key = tuple[str, str, str]


class Sifted(NamedTuple):
    new: list[Finding]
    accepted: list[Finding]
    stale: int  # entries for the checked pages that match nothing now


def read_baseline(path: Path) -> Counter[Key]:
    try:
        data = json.loads(read_file(path).text)
    except json.JSONDecodeError as error:
        raise Refusal(f"invalid JSON: {error.msg}", path=path, line=error.lineno, fix=AGAIN) from None
    except (RecursionError, ValueError):
        raise Refusal("invalid JSON: a value is too large or too deep", path=path, fix=AGAIN) from None
    if not isinstance(data, dict) or "version" not in data or not isinstance(data.get("accepted"), list):
        raise Refusal('a baseline needs a "version" and a list named "accepted"', path=path, fix=AGAIN)
    if data["version"] not in (VERSION, str(VERSION)):
        message = f"version {json.dumps(data['version'])} of this file is not known"
        raise Refusal(message, path=path, fix=f'Upgrade doctorial, or write "version": {VERSION}.')
    entries: Counter[Key] = Counter()
    for number, entry in enumerate(data["accepted"], 1):
        for name in FIELDS:
            if not isinstance(entry, dict) or not isinstance(entry.get(name), str):
                raise Refusal(f'entry {number} needs "{name}", as text', path=path, fix=AGAIN)
        entries[_composed(entry["path"].strip()), entry["rule"].strip(), _squeeze(entry["text"])] += 1
    return entries


def sift(findings: Sequence[Finding], baseline: Counter[Key], pages: Iterable[Path], root: Path) -> Sifted:
    if not baseline:
        return Sifted(list(findings), [], 0)
    left = baseline.copy()
    new, accepted = list[Finding](), list[Finding]()
    for finding in findings:
        key = _key(finding, root)
        (accepted if left[key] > 0 else new).append(finding)
        left[key] -= 1
    checked = {_from_root(page, root) for page in pages}
    return Sifted(new, accepted, sum(count for key, count in left.items() if count > 0 and key[0] in checked))


def write_baseline(path: Path, findings: Sequence[Finding], pages: Iterable[Path], root: Path) -> None:
    """Accept `findings`. The entries of pages that were not checked are kept, while those pages exist."""
    entries = Counter(_key(finding, root) for finding in findings)
    checked = {_from_root(page, root) for page in pages} | {key[0] for key in entries}
    for key, count in read_baseline(path).items() if path.exists() else ():
        if key[0] not in checked and os.path.lexists(root / key[0]):
            entries[key] = count
    # One entry a line, in order, so that diffs and merges stay small.
    lines = ",".join(f"\n  {json.dumps(dict(zip(FIELDS, key, strict=True)))}" for key in sorted(entries.elements()))
    replace_file(path, f'{{"version": {VERSION}, "accepted": [{lines}\n]}}\n'.encode())


def _key(finding: Finding, root: Path) -> Key:
    return _from_root(Path(finding.path), root), finding.rule, _squeeze(finding.source or finding.message)


def _from_root(path: Path, root: Path) -> str:
    return _composed(Path(os.path.relpath(path.resolve(), root.resolve())).as_posix())


def _squeeze(text: str) -> str:
    return _composed(" ".join(text.split()))


def _composed(text: str) -> str:
    """macOS may store an accented letter as two characters."""
    return unicodedata.normalize("NFC", text)
