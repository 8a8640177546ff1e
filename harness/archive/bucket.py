"""Runs in a GCS bucket. The same client code serves the real service and the emulated one."""

from __future__ import annotations

import contextlib
import os
import re
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from harness.archive import MANIFEST, PENDING
from harness.errors import Refusal

DEFAULT_URL = "gs://doctorial-archive/runs"
URL = re.compile(r"gs://([a-z0-9][a-z0-9._-]{1,61}[a-z0-9])(?:/(.*))?")
RETRY_PAUSES = (0.5, 1.0, 2.0)
TIMEOUT = (5, 30)  # to connect, and between bytes
CHUNK_BYTES = 8 << 20


class BucketError(Exception):
    """The bucket is down or refuses."""


@dataclass(frozen=True)
class BucketPlace:
    url: str
    emulated_at: Path | None = None  # the folder that holds the emulated buckets; None for Google's

    def __post_init__(self) -> None:
        if not URL.fullmatch(self.url):
            raise Refusal(f'"{self.url}" is not a bucket address', fix="Write gs://BUCKET/PREFIX, or give a folder.")

    @contextlib.contextmanager
    def connect(self) -> Iterator[BucketShelf]:
        from google.auth.credentials import AnonymousCredentials
        from google.cloud.storage import Client

        name, _, prefix = self.url.removeprefix("gs://").partition("/")
        with contextlib.ExitStack() as stack:
            with _as_bucket_error():
                endpoint = os.environ.get("STORAGE_EMULATOR_HOST")
                if self.emulated_at:
                    from harness.emulator.storage import StorageServer

                    server = stack.enter_context(StorageServer(self.emulated_at))
                    server.create_bucket(name)
                    endpoint = server.url
                if endpoint:
                    client = Client("none", AnonymousCredentials(), client_options={"api_endpoint": endpoint})
                    client._http.trust_env = not self.emulated_at  # a proxy cannot reach our loopback
                else:
                    client = Client(project=None)
                stack.callback(client.close)
            yield BucketShelf(client.bucket(name), "".join(f"{part}/" for part in prefix.split("/") if part))


class BucketShelf:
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
            return blob.open("rb", chunk_size=CHUNK_BYTES, timeout=TIMEOUT) if blob else None

    def is_running(self, run: str) -> bool:
        return False  # a run is uploaded only once it has ended

    def upload(self, folder: Path) -> None:
        """The manifest goes last, so a run that can be listed is whole."""
        files = [path for path in folder.rglob("*") if path.is_file() and path.name != PENDING and path.name[0] != "."]
        for path in sorted(files, key=lambda path: path == folder / MANIFEST):
            blob = self.bucket.blob(f"{self.prefix}{folder.name}/{path.relative_to(folder)}", chunk_size=CHUNK_BYTES)
            kind = "application/json" if path.suffix == ".json" else "text/plain; charset=utf-8"
            for pause in (*RETRY_PAUSES, None):
                try:
                    with _as_bucket_error():
                        blob.upload_from_filename(str(path), content_type=kind, timeout=TIMEOUT, retry=None)
                    break
                except BucketError:
                    if pause is None:
                        raise
                    time.sleep(pause)


@contextlib.contextmanager
def _as_bucket_error() -> Iterator[None]:
    try:
        yield
    except Exception as error:  # the client raises from four libraries, with no common base
        words = re.sub(r"https?://\S+", "", str(error)).partition("\n")[0]
        refused = re.search(r"\[Errno -?\d+\] ([\w ]+)", words)
        raise BucketError(refused[1] if refused else " ".join(words.split())[:300] or type(error).__name__) from error
