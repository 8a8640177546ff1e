"""Reads the runs in a bucket, in few requests. docs/archive.md says how they lie there."""

from __future__ import annotations

import contextlib
import io
import json
import os
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from functools import cached_property, partial
from pathlib import Path
from typing import IO, Any, NamedTuple

from doctorial.archive import BUNDLE, MANIFEST, SUMMARY, gcs, summary
from doctorial.archive.cache import Cache
from doctorial.archive.gcs import BucketError, Listed, Objects
from doctorial.archive.reader import read_run
from doctorial.archive.stored import RunStore, StoredRun

WHOLE_BYTES, BLOCK_BYTES = 16 << 20, 1 << 20  # a file over the first is read in blocks, and only where it is needed
FOLDER = re.compile(r"(?P<run>[^/]+?)(?:\.(?P<revision>\d+))?")


class BucketAddress(NamedTuple):
    url: str
    emulated_at: Path | None = None  # the folder that holds the emulated buckets; None for Google's

    @contextlib.contextmanager
    def connect(self, cache: Cache | None = None) -> Iterator[BucketStore]:
        name, _, prefix = self.url.removeprefix("gs://").partition("/")
        with contextlib.ExitStack() as stack:
            endpoint = os.environ.get("STORAGE_EMULATOR_HOST")
            if self.emulated_at:
                from doctorial.emulator.storage import StorageServer

                try:
                    server = stack.enter_context(StorageServer(self.emulated_at))
                    server.create_bucket(name)
                except OSError as error:
                    raise BucketError(f"{self.emulated_at}: {error.strerror}") from error
                endpoint = server.url
            objects = stack.enter_context(gcs.connect(name, endpoint, use_proxy=not self.emulated_at))
            if cache:
                stack.callback(cache.prune)
            yield BucketStore(objects, f"{prefix}/" if prefix else "", cache)


class Uploaded(NamedTuple):
    """A run whose manifest has arrived, and so all its files."""

    folder: str  # with the prefix, and a closing slash
    manifest: Listed
    summary: str


class BucketStore:
    """Shows the bucket as it was when it was first listed. Threads may share it once `runs` has been called."""

    def __init__(self, objects: Objects, prefix: str, cache: Cache | None) -> None:
        self.objects, self.prefix, self._cache = objects, prefix, cache
        # An id starts with a digit, so whatever else shares the prefix need not be searched.
        self._of_runs = {"start_offset": f"{prefix}0", "end_offset": f"{prefix}:"}
        self._bundles: dict[str, zipfile.ZipFile | None] = {}
        self._listings: dict[str, dict[str, int]] = {}

    @cached_property
    def uploaded(self) -> dict[str, Uploaded]:
        """By id. Of a run that lies here more than once, the last revision."""
        found = self.objects.listed(self.prefix, match_glob=f"**/{{{MANIFEST},{SUMMARY}}}", **self._of_runs)
        by_name, runs = {one.name: one for one in found}, []
        for manifest in found:
            folder, _, name = manifest.name.removeprefix(self.prefix).partition("/")
            if name == MANIFEST and (parts := FOLDER.fullmatch(folder)):
                packed = by_name.get(f"{self.prefix}{folder}/{SUMMARY}", manifest).metadata.get(summary.KEY, "")
                whole = Uploaded(f"{self.prefix}{folder}/", manifest, packed)
                runs.append((int(parts["revision"] or 1), parts["run"], whole))
        return {run: whole for _, run, whole in sorted(runs, key=lambda one: one[0])}

    def runs(self) -> list[str]:
        return list(self.uploaded)

    def begun(self) -> set[str]:
        """The runs of which any file is here."""
        folders = (name[len(self.prefix) : -1] for name in self.objects.folders(self.prefix, **self._of_runs))
        return {parts["run"] for parts in map(FOLDER.fullmatch, folders) if parts}

    def address(self, run: str) -> str:
        folder = self.uploaded[run].folder if run in self.uploaded else f"{self.prefix}{run}/"
        return f"gs://{self.objects.name}/{folder}"

    def open(self, run: str, name: str) -> IO[bytes] | None:
        if bundle := self._bundle(run):
            with contextlib.suppress(KeyError, zipfile.BadZipFile, zlib.error):
                return io.BytesIO(bundle.read(name))
        size = self.uploaded[run].manifest.size if name == MANIFEST else self._sizes(run).get(name)
        if size is None:
            return None
        if size > WHOLE_BYTES:
            return io.BufferedReader(_Blocks(partial(self._read, run, name), size))
        data = self._read(run, name) if size else b""
        return None if data is None else io.BytesIO(data)

    def files(self, run: str, folder: str) -> list[str]:
        return [name for name in self.all_files(run) if name.startswith(f"{folder}/")]

    def all_files(self, run: str) -> list[str]:
        return sorted(self._sizes(run))

    def is_running(self, run: str) -> bool:
        return False  # a run is uploaded only once it has ended

    def _bundle(self, run: str) -> zipfile.ZipFile | None:
        if run not in self._bundles:
            bundle = None
            if summary.KEY in self.uploaded[run].manifest.metadata:  # releases that wrote no summary wrote no bundle
                with contextlib.suppress(zipfile.BadZipFile):
                    bundle = zipfile.ZipFile(io.BytesIO(self._read(run, BUNDLE) or b""))
            self._bundles[run] = bundle
        return self._bundles[run]

    def _sizes(self, run: str) -> dict[str, int]:
        def listing() -> bytes:
            folder = self.uploaded[run].folder
            return json.dumps({one.name[len(folder) :]: one.size for one in self.objects.listed(folder)}).encode()

        if run not in self._listings:
            self._listings[run] = json.loads(self._cached(run, "the listing", listing) or "{}")
        return self._listings[run]

    def _read(self, run: str, name: str, span: range | None = None) -> bytes | None:
        return self._cached(run, f"{span} of {name}", lambda: self.objects.read(self.uploaded[run].folder + name, span))

    def _cached(self, run: str, what: str, fetch: Callable[[], bytes | None]) -> bytes | None:
        key = f"{what} in {self.address(run)} at {self.uploaded[run].manifest.generation}"
        return self._cache.get(key, fetch) if self._cache else fetch()


def read_in_short(store: RunStore, run: str) -> StoredRun:
    """Enough of a run to list it and to weigh it as evidence. In a bucket, that mostly takes no request."""
    packed = store.uploaded[run].summary if isinstance(store, BucketStore) else ""
    return (summary.run_in_short(store, run, packed) if packed else None) or read_run(store, run)


class _Blocks(io.RawIOBase):
    """A large object, fetched a block at a time."""

    def __init__(self, fetch: Callable[[range], bytes | None], size: int) -> None:
        self._fetch, self._size, self._at = fetch, size, 0
        self._span, self._block = range(0), b""

    def readable(self) -> bool:
        return True

    seekable = readable

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._at = offset + (0, self._at, self._size)[whence]
        return self._at

    def readinto(self, buffer: Any) -> int:
        if self._at >= self._size:
            return 0
        if self._at not in self._span:
            start = self._at - self._at % BLOCK_BYTES
            span = range(start, min(self._size, start + BLOCK_BYTES))
            self._span, self._block = span, self._fetch(span) or b""
        offset = self._at - self._span.start
        data = self._block[offset : offset + len(buffer)]
        buffer[: len(data)] = data
        self._at += len(data)
        return len(data)
