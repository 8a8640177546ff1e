"""The objects of one Cloud Storage bucket, through Google's client. Every call is retried, and fails in one way."""

from __future__ import annotations

import base64
import contextlib
import itertools
import os
import re
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cache, partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any, NamedTuple, TypeVar

TRIES, FIRST_PAUSE, LONGEST_PAUSE = 6, 0.5, 8.0  # each pause is a random part of a bound that doubles
TIMEOUT = (5, 30)  # to connect, and between bytes
CHUNK_BYTES = 8 << 20
CONNECTIONS = 8  # how many requests to make at once: the client keeps 10 connections
CONTENT_TYPES = {".json": "application/json", ".html": "text/html; charset=utf-8", ".zip": "application/zip"}
LISTED_FIELDS = "items(name,size,generation,metadata),prefixes,nextPageToken"
SIGN_IN = "Run `gcloud auth application-default login`, or set GOOGLE_APPLICATION_CREDENTIALS"
ROLES = "Writing takes roles/storage.objectCreator on the bucket, and reading roles/storage.objectViewer"
_STARTING = threading.Lock()  # pages that run side by side could each get half of a module in an import cycle
T = TypeVar("T")
Item = TypeVar("Item")


class BucketError(Exception):
    """The bucket is down or refuses."""


class NoAccess(BucketError):
    """Waiting will not help: credentials or a permission are lacking, or there is no such bucket."""


class Listed(NamedTuple):
    name: str
    size: int
    generation: int
    metadata: Mapping[str, str]


@contextlib.contextmanager
def connect(name: str, endpoint: str | None, *, use_proxy: bool = True) -> Iterator[Objects]:
    """With no `endpoint`, the bucket is Google's."""
    with _STARTING, _as_bucket_error():
        from google.auth.credentials import AnonymousCredentials
        from google.cloud.storage import Client

        if endpoint:
            client = Client("none", AnonymousCredentials(), client_options={"api_endpoint": endpoint})
        else:
            client = Client(None, _default_credentials())
        client._http.trust_env = use_proxy
        client._bucket_metadata_cache = None  # or it asks for the bucket itself, which our roles may not, for tracing
    with contextlib.closing(client):
        yield Objects(client.bucket(name))


class Objects:
    def __init__(self, bucket: Any) -> None:
        self._bucket, self.name = bucket, bucket.name

    def listed(self, prefix: str, **filters: str) -> list[Listed]:
        blobs = (blob for page in self._pages(prefix, filters) for blob in page)
        return [Listed(blob.name, blob.size, blob.generation, blob.metadata or {}) for blob in blobs]

    def folders(self, prefix: str, **filters: str) -> list[str]:
        return [folder for page in self._pages(prefix, {"delimiter": "/", **filters}) for folder in page.prefixes]

    def read(self, name: str, span: range | None = None) -> bytes | None:
        """The whole object, or a part of it. None if there is no such object."""
        from google.api_core.exceptions import NotFound

        def download() -> bytes:
            part = {"start": span.start, "end": span.stop - 1, "checksum": None} if span else {}
            data: bytes = self._bucket.blob(name).download_as_bytes(timeout=TIMEOUT, retry=None, **part)
            return data

        with _as_bucket_error(), contextlib.suppress(NotFound):
            return _retried(download)
        return None

    def create(self, name: str, path: Path, metadata: Mapping[str, str] | None = None) -> bool:
        """False if the name is taken by other bytes. To replace an object would take the permission to delete."""
        from google.api_core.exceptions import Forbidden, PreconditionFailed

        blob = self._bucket.blob(name, chunk_size=CHUNK_BYTES)
        if metadata:
            blob.metadata = metadata
        kind = CONTENT_TYPES.get(path.suffix, "text/plain; charset=utf-8")
        options = {"content_type": kind, "if_generation_match": 0, "timeout": TIMEOUT, "retry": None}
        with _as_bucket_error():
            try:
                _retried(partial(blob.upload_from_filename, str(path), **options))
            except (PreconditionFailed, Forbidden) as refusal:  # the permission may be checked before the condition
                if there := self._look_up(name):
                    return there.crc32c in (None, _crc32c(path))
                if isinstance(refusal, Forbidden):
                    raise
        return True

    def holds(self, name: str) -> bool:
        with _as_bucket_error():
            return bool(self._look_up(name))

    def _look_up(self, name: str) -> Any:
        """None also for an account that may write and not read."""
        from google.api_core.exceptions import Forbidden

        with contextlib.suppress(Forbidden):
            return _retried(partial(self._bucket.get_blob, name, timeout=TIMEOUT, retry=None))
        return None

    def _pages(self, prefix: str, filters: Mapping[str, str]) -> Iterator[Any]:
        def page_at(token: str | None) -> tuple[Any, str | None]:
            listing = self._bucket.list_blobs(
                prefix=prefix, page_token=token, fields=LISTED_FIELDS, timeout=TIMEOUT, retry=None, **filters
            )
            return next(listing.pages), listing.next_page_token

        token = None
        while True:
            with _as_bucket_error():
                page, token = _retried(partial(page_at, token))
            yield page
            if not token:
                return


def in_parallel(work: Callable[[Item], T], items: Iterable[Item]) -> list[T]:
    """For work that waits on a bucket. The first error ends it."""
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(CONNECTIONS) as pool:
        return list(pool.map(work, items))


def _retried(request: Callable[[], T]) -> T:
    """The client's own policy, bounded by tries. Its bound in seconds suits a dead server or a slow one, never both."""
    from google.cloud.storage.retry import DEFAULT_RETRY

    failures = itertools.count(1)

    def give_up_at_last(error: Exception) -> None:
        if next(failures) == TRIES:
            raise error

    policy = DEFAULT_RETRY.with_delay(FIRST_PAUSE, LONGEST_PAUSE).with_timeout(None)
    result: T = policy(request, on_error=give_up_at_last)()
    return result


def _default_credentials() -> Any:
    found = _search_credentials(os.environ.get("GOOGLE_APPLICATION_CREDENTIALS"))
    if isinstance(found, str):
        raise NoAccess(f"{found}. {SIGN_IN}")
    return found


@cache
def _search_credentials(named_file: str | None) -> Any:
    """Application default credentials, or why there are none. Each page of a run would otherwise search again."""
    import google.auth
    from google.auth.exceptions import DefaultCredentialsError, TransportError
    from google.auth.transport.requests import Request
    from google.cloud.storage import Client

    class ProbingOnce(Request):
        """The library's three probes for a metadata server take 12 s. It knows Compute Engine by its firmware too."""

        def __call__(self, url: str, *args: Any, **options: Any) -> Any:
            try:
                return super().__call__(url, *args, **options)
            except TransportError:
                if re.fullmatch(r"http://[^/]+", url):
                    return SimpleNamespace(status=404, headers={})
                raise

    try:
        return google.auth.default(Client.SCOPE, ProbingOnce())[0]
    except DefaultCredentialsError as error:
        if named_file:
            return f"the credentials cannot be used: {str(error.args[0]).rstrip('.')}"
        return "no Google credentials were found"


def _crc32c(path: Path) -> str:
    import google_crc32c

    checksum = google_crc32c.Checksum()
    with path.open("rb") as file:
        while chunk := file.read(CHUNK_BYTES):
            checksum.update(chunk)
    return base64.b64encode(checksum.digest()).decode()


@contextlib.contextmanager
def _as_bucket_error() -> Iterator[None]:
    try:
        yield
    except BucketError:
        raise
    except Exception as error:  # the client raises from four libraries, with no common base
        words, status = _in_words(error), getattr(error, "code", None)
        if status == 401 or type(error).__name__ == "RefreshError":
            raise NoAccess(f"{words}. {SIGN_IN}") from error
        if status in (403, 404):
            raise NoAccess(f"{words}. {ROLES}" if status == 403 else words) from error
        raise BucketError(words) from error


def _in_words(error: Exception) -> str:
    """The status and the server's message, or what became of the connection."""
    with contextlib.suppress(AttributeError, ValueError, LookupError, TypeError):
        response = error.response  # type: ignore[attr-defined]
        return f"{response.status_code} {response.json()['error']['message']}"[:300].rstrip(".")
    words = re.sub(r"https?://\S+", "", str(error)).partition("\n")[0]
    refused = re.search(r"\[Errno -?\d+\] ([\w ]+)", words)
    return refused[1] if refused else " ".join(words.split())[:300].rstrip(".") or type(error).__name__
