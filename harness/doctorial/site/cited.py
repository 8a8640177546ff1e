"""Fetches the runs that a site's marks cite. Of all others, a summary is enough."""

from collections.abc import Sequence
from pathlib import Path

from doctorial.archive import REPORT
from doctorial.archive.bucket import BucketStore
from doctorial.archive.gcs import in_parallel
from doctorial.archive.stored import StoredRun
from doctorial.pages.model import Page
from doctorial.site.evidence import evidence_for
from doctorial.site.history import History


def with_cited_runs(history: History, chains: Sequence[Sequence[Page]], root: Path) -> History:
    """The history, in which each run that the last page of one of `chains` cites is whole."""
    whole: set[str] = set()
    while any(isinstance(run.store, BucketStore) for run in history.runs):
        cited = (match.run for chain in chains for match in evidence_for(chain, root, history).runs)
        wanted = {run.id: run for run in cited if isinstance(run.store, BucketStore) and run.id not in whole}
        if not wanted:
            break
        whole |= wanted.keys()
        history = history.with_whole(wanted.values())  # one may prove damaged, and then another is cited
    in_parallel(_fetch_ahead, [run for run in history.runs if run.id in whole])
    return history


def _fetch_ahead(run: StoredRun) -> None:
    """Fills the cache with the files of a run that has no bundle."""
    for_report = [REPORT] if run.kind == "emulated" else run.pages.values()  # any other's is made anew
    logs = [step.log for step in run.result.steps] + [log for one in run.result.workloads for log in one.logs]
    for name in (*for_report, *logs):
        if file := run.store.open(run.id, name):
            file.close()
