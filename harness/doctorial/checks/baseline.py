"""The findings that a project has accepted for now, so that the gate stops only new ones."""

import os
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from doctorial.checks.findings import Finding
from doctorial.checks.fixes import replace_file
from doctorial.results.baseline import DEFAULT_NAME, VERSION, AcceptedFinding, Baseline, from_root, read, squeeze
from doctorial.secrets import Secrets

__all__ = ["DEFAULT_NAME", "VERSION", "Sifted", "read_baseline", "sift", "write_baseline"]


class Sifted(NamedTuple):
    new: list[Finding]
    accepted: list[Finding]
    stale: int  # entries for the checked pages that match nothing now


def read_baseline(path: Path) -> Counter[AcceptedFinding]:
    return Counter(map(_masked, read(path).accepted))


def sift(findings: Sequence[Finding], baseline: Counter[AcceptedFinding], pages: Iterable[Path], root: Path) -> Sifted:
    if not baseline:
        return Sifted(list(findings), [], 0)
    left = baseline.copy()
    new, accepted = list[Finding](), list[Finding]()
    for finding in findings:
        key = _key(finding, root)
        (accepted if left[key] > 0 else new).append(finding)
        left[key] -= 1
    checked = {from_root(page, root) for page in pages}
    return Sifted(new, accepted, sum(count for key, count in left.items() if count > 0 and key.path in checked))


def write_baseline(path: Path, findings: Sequence[Finding], pages: Iterable[Path], root: Path) -> None:
    """Accept `findings`. The entries of `run` are kept, and those of pages that were not checked while they exist."""
    before = read(path) if path.exists() else Baseline()
    entries = [_key(finding, root) for finding in findings]
    checked = {from_root(page, root) for page in pages} | {entry.path for entry in entries}
    entries += [one for one in before.accepted if one.path not in checked and os.path.lexists(root / one.path)]
    replace_file(path, before._replace(accepted=entries).to_bytes())


def _key(finding: Finding, root: Path) -> AcceptedFinding:
    text = squeeze(finding.source or finding.message)
    return _masked(AcceptedFinding(from_root(Path(finding.path), root), finding.rule, text))


def _masked(entry: AcceptedFinding) -> AcceptedFinding:
    """A token that is taken off the page must not live on here."""
    return entry._replace(text=Secrets().mask(entry.text))
