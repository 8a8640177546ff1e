"""The archived runs that a site's build, or `doctorial status`, looks at."""

import contextlib
import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from doctorial.archive.bucket import BucketAddress, BucketStore, read_in_short
from doctorial.archive.destinations import choose_archive, shared_bucket
from doctorial.archive.gcs import in_parallel
from doctorial.archive.reader import read_run
from doctorial.archive.sources import open_bucket
from doctorial.archive.stored import FolderStore, RunStore, StoredRun, stores_by_run
from doctorial.config import Project
from doctorial.errors import Refusal

EVIDENCE = "DOCTORIAL_EVIDENCE"  # set by a CI job: the profiles whose buckets it can read


@dataclass(frozen=True)
class History:
    runs: list[StoredRun] = field(default_factory=list)  # oldest first; from a bucket, only their summaries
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

    def with_whole(self, runs: Iterable[StoredRun]) -> "History":
        """The same, with these runs read from their manifests."""
        stores = {run.id: run.store for run in runs}
        return _read(stores, read_run, [run for run in self.runs if run.id not in stores], self.unreadable)


def read_history(
    stack: contextlib.ExitStack, project: Project, places: Sequence[str], cluster: str, warn: Callable[[str], None]
) -> History:
    """`places` and `cluster` mean what `--archive` and `--cluster` do. Raises BucketError."""
    folders, buckets = _sources(project, places, cluster)
    remote = [store for bucket in dict.fromkeys(buckets) for store in open_bucket(stack, project, bucket, warn)]
    found = stores_by_run([*folders, *remote])
    return _read(found, read_in_short, [], _cut_short(remote, found))


def _sources(project: Project, places: Sequence[str], cluster: str) -> tuple[list[FolderStore], list[BucketAddress]]:
    """A bucket comes with the state folder: a failure that is not uploaded yet counts against the passes that are."""
    if EVIDENCE in os.environ:
        shared = (shared_bucket(project, project.profile(name)) for name in os.environ[EVIDENCE].split())
        return [FolderStore(project.state / "runs")], list(filter(None, shared))
    profile = project.profile(cluster)
    named = places or [profile.archive or str(project.state / "runs")]
    archives = [choose_archive(project, profile, place) for place in named]
    return [FolderStore(one.folder) for one in archives], [one.bucket for one in archives if one.bucket]


def _cut_short(stores: Sequence[BucketStore], whole: Mapping[str, RunStore]) -> dict[str, Refusal]:
    """Runs whose upload has not ended. Any of them may have failed."""
    fix = "Run `doctorial runs upload` where the run was made, or delete this folder."
    return {
        run: Refusal("was uploaded only in part", path=store.address(run), fix=fix)
        for store in stores
        for run in store.begun() - whole.keys()
    }


def _read(
    stores: Mapping[str, RunStore],
    reader: Callable[[RunStore, str], StoredRun],
    runs: Sequence[StoredRun],
    unreadable: Mapping[str, Refusal],
) -> History:
    """Adds the runs in `stores` to those that are known."""
    history = History(list(runs), dict(unreadable))

    def read(run: str) -> None:
        try:
            history.runs.append(reader(stores[run], run))
        except Refusal as refusal:
            history.unreadable[run] = refusal
        except OSError as error:
            history.unreadable[run] = Refusal(f"cannot be read: {error.strerror}", path=stores[run].address(run))

    in_parallel(read, stores)
    history.runs.sort(key=lambda run: (run.started, run.id))
    return history
