"""The archived runs that a site's build looks at."""

import contextlib
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from doctorial.archive.destinations import choose_archive
from doctorial.archive.reader import read_run
from doctorial.archive.stored import FolderStore, RunStore, StoredRun, page_name, stores_by_run
from doctorial.config import Project
from doctorial.errors import Refusal

NEWEST_OF_A_PAGE = 200  # in a bucket, where each run costs two requests


@dataclass(frozen=True)
class History:
    runs: list[StoredRun] = field(default_factory=list)  # oldest first
    unreadable: dict[str, Refusal] = field(default_factory=dict)  # by id
    is_known: bool = True  # False when a bucket could not be read


def read_history(
    stack: contextlib.ExitStack, project: Project, places: Sequence[str], cluster: str, warn: Callable[[str], None]
) -> History:
    """`places` and `cluster` mean what `--archive` and `--cluster` do. Raises BucketError."""
    stores: list[RunStore] = []
    profile = project.profile(cluster)
    for place in places or [profile.archive or str(project.state / "runs")]:
        archive = choose_archive(project, profile, place)
        # A failure that has not been uploaded yet still counts against the passes that were.
        stores.insert(0, FolderStore(archive.folder))
        if (bucket := archive.bucket) and bucket.may_hold_runs:
            stores.append(stack.enter_context(bucket.connect()))
        if bucket and bucket.emulated_at and not (bucket.may_hold_runs and stores[-1].runs()):
            warn(f"{place} is taken for an emulated bucket, and holds no run. For Google's, set `cluster: local`.")
    found = stores_by_run(stores)
    by_page = defaultdict(list)
    for run in (run for run, store in found.items() if not isinstance(store, FolderStore)):
        by_page[page_name(run)].append(run)
    too_old = {run for runs in by_page.values() for run in runs[:-NEWEST_OF_A_PAGE]}
    history = History()
    for run in found.keys() - too_old:
        try:
            history.runs.append(read_run(found[run], run))
        except Refusal as refusal:
            history.unreadable[run] = refusal
        except OSError as error:
            history.unreadable[run] = Refusal(f"cannot be read: {error.strerror}", path=found[run].address(run))
    history.runs.sort(key=lambda run: (run.started, run.id))
    return history
