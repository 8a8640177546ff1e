"""Records what fails today, with the gate's own commands, so that its first run is green.

Nobody has read the new tags yet. So pages run only where they can change nothing: contained, and with no network.
"""

import json
import os
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from doctorial.config import Project
from doctorial.errors import Refusal
from doctorial.machine.refusal import why_not_contained
from doctorial.pages import read_page, with_required_pages
from doctorial.processes import Child, detached
from doctorial.reports.text import complain
from doctorial.results import baseline
from doctorial.text import plural

DOCTORIAL = (sys.executable, "-P", "-m", "doctorial")
OFFLINE = (sys.executable, "-P", "-m", "doctorial.processes.offline")
# A page with several variants has the first of these that one of them has.
OUTCOMES = ("refused", "page", "workload", "gap", "rehearsed", "passed", "skipped")


class Verdict(NamedTuple):
    outcome: str  # one of OUTCOMES
    place: str


@dataclass
class Recorded:
    findings: int = 0  # of `check`, that were accepted
    verdicts: dict[str, Verdict] = field(default_factory=dict)  # by page
    untried: Counter[str] = field(default_factory=Counter)  # how many pages, by the reason


def record(project: Project, profile: str, pages: Sequence[Path], checked: Sequence[str]) -> Recorded:
    """Accept the findings in `checked`, unless there is a baseline already, and add the failures of `pages`."""
    file, recorded = project.root / baseline.DEFAULT_NAME, Recorded()
    is_new = not os.path.lexists(file)
    if is_new:
        _call([*DOCTORIAL, "check", "--write-baseline", "--", *checked], project.root)
        recorded.findings = len(baseline.read(file).accepted) if file.exists() else 0
    reasons = {page: _why_not_sealed(project, profile) or _why_online(page, project) for page in pages}
    recorded.untried.update(filter(None, reasons.values()))
    if ready := [page for page, reason in reasons.items() if not reason]:
        complain(f"Trying {plural(len(ready), 'page')}, contained and with no network. --no-baseline leaves this out.")
        _run(project, profile, ready, recorded)
    if is_new and file.exists() and not any(baseline.read(file)):
        file.unlink()
    return recorded


def _why_not_sealed(project: Project, name: str) -> str:
    profile = project.profile(name)
    if profile.kind != "emulated" or profile.contain == "never" or profile.writable:
        return f"the {name} profile lets pages change your files"
    return "they cannot be contained here (`doctorial doctor` says why)" if why_not_contained() else ""


def _why_online(page: Path, project: Project) -> str:
    try:
        chain = with_required_pages(read_page(page, project.reading), project.reading)
    except Refusal:  # which the run reports
        return ""
    return "their `installed` needs the network" if any(one.front_matter.installed for one in chain) else ""


def _run(project: Project, profile: str, pages: Sequence[Path], recorded: Recorded) -> None:
    with tempfile.TemporaryDirectory(prefix="doctorial-") as folder:
        report = Path(folder, "report.json")
        flags = [f"--cluster={profile}", "--write-baseline", "--yes", "--jobs=auto", f"--json={report}"]
        flags += [f"--archive={folder}/runs"]  # the profile's may be a bucket
        said = _call([*OFFLINE, *DOCTORIAL, "run", *flags, "--", *map(str, pages)], project.root)
        results = json.loads(report.read_bytes())["pages"] if report.exists() else []
    for result in sorted(results, key=lambda one: OUTCOMES.index(_verdict(one).outcome)):
        recorded.verdicts.setdefault(result["path"], _verdict(result))
    if not results:
        recorded.untried[said.strip().partition("\n")[0].rstrip(".") or "the run ended early"] += len(pages)


def _verdict(result: dict[str, Any]) -> Verdict:
    if failure := next((step["failure"] for step in result["steps"] if "failure" in step), None):
        return Verdict(failure["cause"], f"{failure['path']}:{failure['line']}")
    return Verdict(result["status"] if result["status"] in OUTCOMES else "refused", result["path"])


def _call(command: Sequence[str], folder: Path) -> str:
    """Returns what it complained of."""
    with tempfile.TemporaryFile() as errors:
        child = Child(command, detached(folder, os.environ, subprocess.DEVNULL, errors))
        try:
            child.wait()
        finally:
            child.stop(grace=10)
        errors.seek(0)
        return errors.read().decode(errors="replace")
