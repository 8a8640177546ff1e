"""The archived runs that a site's build, or `doctorial status`, looks at."""

import contextlib
import os
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from doctorial.archive.destinations import choose_archive, shared_bucket
from doctorial.archive.reader import read_run
from doctorial.archive.stored import FolderStore, RunStore, StoredRun, page_name, stores_by_run
from doctorial.config import Project
from doctorial.errors import Refusal
from doctorial.text import file_name

EVIDENCE = "DOCTORIAL_EVIDENCE"  # set by a CI job: the profiles whose buckets it can read
NEWEST_OF_A_PAGE = 200  # in a bucket, where each run costs two requests
TO_REACH_GOOGLE = "For Google's, set `cluster: local` in mkdocs.yml, or give --cluster local."
READERS = 8  # within the 10 connections that the bucket's client keeps


@dataclass(frozen=True)
class History:
    runs: list[StoredRun] = field(default_factory=list)  # oldest first
    unreadable: dict[str, Refusal] = field(default_factory=dict)  # by id
    is_known: bool = True  # False when a bucket could not be read

    @cached_property
    def by_file_name(self) -> Mapping[str, Sequence[Sequence[StoredRun]]]:
        """The runs that held a page of this name, in groups whose pages have the same paths."""
        groups, found = defaultdict(list), defaultdict(list)
        for run in self.runs:
            groups[tuple(run.pages), tuple(run.project_paths)].append(run)
        for (paths, _), runs in groups.items():
            for name in {path.rpartition("/")[2] for path in paths}:
                found[name].append(runs)
        return found


def read_history(
    stack: contextlib.ExitStack,
    project: Project,
    places: Sequence[str],
    cluster: str,
    pages: Iterable[Path],
    warn: Callable[[str], None],
) -> History:
    """`places` and `cluster` mean what `--archive` and `--cluster` do. Raises BucketError."""
    if EVIDENCE in os.environ:
        stores = list(_shared_stores(stack, project, os.environ[EVIDENCE].split()))
    else:
        stores = _named_stores(stack, project, places, cluster, warn)
    found = _newest(stores_by_run(stores), pages)
    history = History()

    def read(run: str) -> None:
        try:
            history.runs.append(read_run(found[run], run))
        except Refusal as refusal:
            history.unreadable[run] = refusal
        except OSError as error:
            history.unreadable[run] = Refusal(f"cannot be read: {error.strerror}", path=found[run].address(run))

    with ThreadPoolExecutor(READERS) as pool:
        list(pool.map(read, found))
    history.runs.sort(key=lambda run: (run.started, run.id))
    return history


def _shared_stores(stack: contextlib.ExitStack, project: Project, profiles: Sequence[str]) -> Iterator[RunStore]:
    yield FolderStore(project.state / "runs")
    for bucket in dict.fromkeys(shared_bucket(project, project.profile(name)) for name in profiles):
        if bucket:
            yield stack.enter_context(bucket.connect())


def _named_stores(
    stack: contextlib.ExitStack, project: Project, places: Sequence[str], cluster: str, warn: Callable[[str], None]
) -> list[RunStore]:
    stores: list[RunStore] = []
    profile = project.profile(cluster)
    for place in places or [profile.archive or str(project.state / "runs")]:
        archive = choose_archive(project, profile, place)
        # A failure that has not been uploaded yet still counts against the passes that were.
        stores.insert(0, FolderStore(archive.folder))
        if (bucket := archive.bucket) and bucket.may_hold_runs:
            stores.append(stack.enter_context(bucket.connect()))
        if places and bucket and bucket.emulated_at and not (bucket.may_hold_runs and stores[-1].runs()):
            warn(f"{place} is taken for an emulated bucket, and holds no run. {TO_REACH_GOOGLE}")
    return stores


def _newest(runs: Mapping[str, RunStore], pages: Iterable[Path]) -> dict[str, RunStore]:
    """An id holds only a page's name, so pages that share one, as each README.md does, pool their allowance."""
    sharing = Counter(file_name(path.stem) for path in pages)
    by_name = defaultdict(list)
    for run in (run for run, store in runs.items() if not isinstance(store, FolderStore)):
        by_name[page_name(run)].append(run)
    too_old = {run for name, own in by_name.items() for run in own[: -NEWEST_OF_A_PAGE * max(1, sharing[name])]}
    return {run: store for run, store in runs.items() if run not in too_old}
