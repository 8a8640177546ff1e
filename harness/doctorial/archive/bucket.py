"""Runs in a GCS bucket. The same client code serves the real service and the emulated one."""

from __future__ import annotations

import contextlib
import io
import os
import re
import threading
import time
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO, Any, NamedTuple

from doctorial.archive import MANIFEST, PENDING

DEFAULT_URL = "gs://doctorial-archive/runs"
RETRY_PAUSES = (0.5, 1.0, 2.0)
TIMEOUT = (5, 30)  # to connect, and between bytes
CHUNK_BYTES, READ_BYTES = 8 << 20, 1 << 20
CONTENT_TYPES = {".json": "application/json", ".html": "text/html; charset=utf-8"}
_IMPORTING = threading.Lock()  # pages that run side by side could each get half of a module in an import cycle


class BucketError(Exception):
    """The bucket is down or refuses."""


class BucketAddress(NamedTuple):
    url: str
    emulated_at: Path | None = None  # the folder that holds the emulated buckets; None for Google's

    @property
    def may_hold_runs(self) -> bool:
        """Ask before reading, since `connect` would make an emulated bucket that is not there."""
        return not self.emulated_at or self.emulated_at.exists()

    @contextlib.contextmanager
    def connect(self) -> Iterator[BucketStore]:
        with _IMPORTING:
            from google.auth.credentials import AnonymousCredentials
            from google.cloud.storage import Client

        name, _, prefix = self.url.removeprefix("gs://").partition("/")
        with contextlib.ExitStack() as stack:
            with _as_bucket_error():
                endpoint = os.environ.get("STORAGE_EMULATOR_HOST")
                if self.emulated_at:
                    from doctorial.emulator.storage import StorageServer

                    server = stack.enter_context(StorageServer(self.emulated_at))
                    server.create_bucket(name)
                    endpoint = server.url
                if endpoint:
                    client = Client("none", AnonymousCredentials(), client_options={"api_endpoint": endpoint})
                    client._http.trust_env = not self.emulated_at  # a proxy cannot reach our loopback
                else:
                    client = Client(project=None)
                stack.callback(client.close)
            yield BucketStore(client.bucket(name), "".join(f"{part}/" for part in prefix.split("/") if part))


class BucketStore:
    def __init__(self, bucket: Any, prefix: str) -> None:
        self.bucket, self.prefix = bucket, prefix

    def address(self, run: str) -> str:
        return f"gs://{self.bucket.name}/{self.prefix}{run}/"

    def runs(self) -> list[str]:
        with _as_bucket_error():
            listing = self.bucket.list_blobs(prefix=self.prefix, delimiter="/", timeout=TIMEOUT, retry=None)
            folders = [folder for page in listing.pages for folder in page.prefixes]
        return [folder.removeprefix(self.prefix).rstrip("/") for folder in folders]

    def open(self, run: str, name: str) -> IO[bytes] | None:
        with _as_bucket_error():
            blob = self.bucket.get_blob(f"{self.prefix}{run}/{name}", timeout=TIMEOUT, retry=None)
            if not blob:
                return None
            return io.BufferedReader(_Download(blob), max(1, min(blob.size, READ_BYTES)))

    def files(self, run: str, folder: str) -> list[str]:
        top = f"{self.prefix}{run}/"
        with _as_bucket_error():
            blobs = self.bucket.list_blobs(prefix=f"{top}{folder}/", timeout=TIMEOUT, retry=None)
            return sorted(blob.name.removeprefix(top) for blob in blobs)

    def is_running(self, run: str) -> bool:
        return False  # a run is uploaded only once it has ended

    def lacking(self, runs: Iterable[str]) -> list[str]:
        """Those that are not here, or whose upload was cut short."""
        listed = set(self.runs())
        return [run for run in runs if run not in listed or not self.open(run, MANIFEST)]

    def upload(self, folder: Path) -> None:
        """The manifest goes last, so a run that has one is whole."""
        files = [path for path in folder.rglob("*") if path.is_file() and path.name != PENDING and path.name[0] != "."]
        for path in sorted(files, key=lambda path: path == folder / MANIFEST):
            for pause in (*RETRY_PAUSES, None):
                try:
                    self._create(f"{self.prefix}{folder.name}/{path.relative_to(folder)}", path)
                    break
                except BucketError:
                    if pause is None:
                        raise
                    time.sleep(pause)

    def _create(self, name: str, path: Path) -> None:
        """An object that an earlier try left is kept: to overwrite it would take the permission to delete."""
        from google.api_core.exceptions import Forbidden, PreconditionFailed

        blob = self.bucket.blob(name, chunk_size=CHUNK_BYTES)
        kind = CONTENT_TYPES.get(path.suffix, "text/plain; charset=utf-8")
        with _as_bucket_error(), contextlib.suppress(PreconditionFailed):
            try:
                blob.upload_from_filename(
                    str(path), content_type=kind, if_generation_match=0, timeout=TIMEOUT, retry=None
                )
            except Forbidden:  # the permission may be checked before the condition
                if not self._holds(blob):
                    raise

    def _holds(self, blob: Any) -> bool:
        with contextlib.suppress(BucketError), _as_bucket_error():
            return bool(blob.exists(timeout=TIMEOUT, retry=None))
        return False


class _Download(io.RawIOBase):
    """An object, read in ranges. Unlike the client's own reader, it fails only with a BucketError."""

    def __init__(self, blob: Any) -> None:
        self.blob, self.at = blob, 0

    def readable(self) -> bool:
        return True

    seekable = readable

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self.at = offset + (0, self.at, self.blob.size)[whence]
        return self.at

    def readall(self) -> bytes:
        return self.read(max(0, self.blob.size - self.at))

    def readinto(self, buffer: Any) -> int:
        if (end := min(self.blob.size, self.at + len(buffer))) <= self.at:
            return 0
        with _as_bucket_error():
            data = self.blob.download_as_bytes(start=self.at, end=end - 1, timeout=TIMEOUT, retry=None, checksum=None)
        buffer[: len(data)] = data
        self.at += len(data)
        return len(data)


@contextlib.contextmanager
def _as_bucket_error() -> Iterator[None]:
    try:
        yield
    except Exception as error:  # the client raises from four libraries, with no common base
        words = re.sub(r"https?://\S+", "", str(error)).partition("\n")[0]
        refused = re.search(r"\[Errno -?\d+\] ([\w ]+)", words)
        raise BucketError(refused[1] if refused else " ".join(words.split())[:300] or type(error).__name__) from error
