"""Writes runs to a bucket, with no need to overwrite or delete anything."""

import shutil
import tempfile
import zipfile
from collections.abc import Mapping
from pathlib import Path

from doctorial.archive import BUNDLE, JOURNAL, MANIFEST, PENDING, SUMMARY
from doctorial.archive.bucket import WHOLE_BYTES, BucketAddress, BucketStore
from doctorial.archive.gcs import BucketError, in_parallel
from doctorial.archive.stored import FolderStore
from doctorial.archive.summary import summary_of

BUNDLE_BYTES = 64 << 20  # before compression
MOST_REVISIONS = 9


def send(run: Path, bucket: BucketAddress) -> str:
    """Upload a run, or the rest of it, and return its address."""
    with bucket.connect() as store, tempfile.TemporaryDirectory() as scratch:
        files, summary = files_of(run), {}
        if not bucket.emulated_at:  # where requests cost nothing
            files[BUNDLE] = _bundle(files, Path(scratch, BUNDLE))
            summary = summary_of(FolderStore(run.parent), run.name)
        for revision in range(1, MOST_REVISIONS + 1):
            folder = store.prefix + (run.name if revision == 1 else f"{run.name}.{revision}")
            # A copy of a run that had not ended must not take the place of the run that did.
            if _create_all(store, folder, files, summary) or (
                JOURNAL in files and store.objects.holds(f"{folder}/{MANIFEST}")
            ):
                return f"gs://{store.objects.name}/{folder}/"
    raise BucketError(f"it holds {MOST_REVISIONS} other runs of this id")


def files_of(run: Path) -> dict[str, Path]:
    found = (path for path in sorted(run.rglob("*")) if path.is_file() and path.name != PENDING and path.name[0] != ".")
    return {path.relative_to(run).as_posix(): path for path in found}


def add_summaries(store: BucketStore) -> int:
    """Give a summary to each run that was uploaded with none, and return how many got one."""
    with tempfile.NamedTemporaryFile() as empty:

        def add(run: str) -> bool:
            summary = summary_of(store, run)
            return bool(summary) and store.objects.create(
                store.uploaded[run].folder + SUMMARY, Path(empty.name), summary
            )

        return sum(in_parallel(add, [run for run, found in store.uploaded.items() if not found.summary]))


def _create_all(store: BucketStore, folder: str, files: Mapping[str, Path], summary: Mapping[str, str]) -> bool:
    """False if the folder holds other bytes under one of the names. The manifest goes last, to mark a run as whole."""
    names = sorted(files, key=lambda name: name == MANIFEST)
    return all(
        store.objects.create(f"{folder}/{name}", files[name], summary if name == MANIFEST else None) for name in names
    )


def _bundle(files: Mapping[str, Path], path: Path) -> Path:
    """The smallest files first, as many as fit. The same files give the same bytes, so that an upload can resume."""
    total = 0
    with zipfile.ZipFile(path, "w") as bundle:
        for size, name in sorted((file.stat().st_size, name) for name, file in files.items()):
            if size > WHOLE_BYTES or (total := total + size) > BUNDLE_BYTES:
                break
            entry = zipfile.ZipInfo(name)
            entry.compress_type = zipfile.ZIP_DEFLATED
            with files[name].open("rb") as source, bundle.open(entry, "w") as target:
                shutil.copyfileobj(source, target)
    return path
