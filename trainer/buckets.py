"""gs:// paths on Google's own storage client, for the trainer's files and for Orbax's.

epath would use gcsfs, which takes three times as long to import, and has another class on the emulated cluster than
on Cloud Storage. It still does what is not defined here, such as `rmtree`.
"""

from __future__ import annotations

import fnmatch
import functools
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Self

from etils import epath
from etils.epath.gpath import PosixGPath

# For each part of 100 MiB. The client's own minute is too short for a home's connection.
_SECONDS_TO_UPLOAD = 600
_SIGN_IN = "Run `gcloud auth application-default login`, or mend the file that GOOGLE_APPLICATION_CREDENTIALS names"


@epath.register_path_cls("gs://")
class BucketPath(PosixGPath):
    """A folder is a bucket, or the start of some object's name."""

    def exists(self) -> bool:
        with _as_os_errors(self):
            return (bool(self._name) and self._blob.exists()) or self.is_dir()

    def is_dir(self) -> bool:
        try:
            with _as_os_errors(self):
                return bool(list(self._bucket.list_blobs(prefix=self._prefix, max_results=1))) or not self._name
        except FileNotFoundError:
            return False

    def iterdir(self) -> Iterator[Self]:
        with _as_os_errors(self):
            listing = self._bucket.list_blobs(prefix=self._prefix, delimiter="/")
            names = {blob.name for blob in listing} | listing.prefixes
        children = {name.removeprefix(self._prefix).rstrip("/") for name in names}
        # The empty name is the object by which some tools mark a folder.
        return (self / child for child in sorted(children) if child)

    def glob(self, pattern: str) -> Iterator[Self]:
        first, _, rest = pattern.partition("/")
        for child in self.iterdir():
            if fnmatch.fnmatchcase(child.name, first):
                yield from child.glob(rest) if rest else [child]

    def objects(self, start: str) -> list[Any]:
        """The client's record of each object in this folder, at any depth, whose name there begins with `start`."""
        with _as_os_errors(self):
            return list(self._bucket.list_blobs(prefix=self._prefix + start))

    def mkdir(self, mode: int | None = None, parents: bool = False, exist_ok: bool = False) -> None:
        """A folder appears with its first object."""

    def read_bytes(self) -> bytes:
        with _as_os_errors(self):
            return bytes(self._blob.download_as_bytes())

    def read_text(self, encoding: str | None = None) -> str:
        return self.read_bytes().decode(encoding or "utf-8")

    def write_bytes(self, data: bytes) -> int:
        from google.api_core.exceptions import BadRequest

        with _as_os_errors(self):
            try:
                self._blob.upload_from_string(data, "application/octet-stream", timeout=_SECONDS_TO_UPLOAD)
            except BadRequest:  # a zonal bucket takes uploads only over gRPC, which gcsfs speaks
                return super().write_bytes(data)
        return len(data)

    def write_text(self, data: str, encoding: str | None = None, errors: str | None = None) -> int:
        return self.write_bytes(data.encode(encoding or "utf-8", errors or "strict"))

    def unlink(self, missing_ok: bool = False) -> None:
        try:
            with _as_os_errors(self):
                self._blob.delete()
        except FileNotFoundError:
            if not missing_ok:
                raise

    @property
    def _name(self) -> str:
        return "/".join(self.parts[3:])

    @property
    def _prefix(self) -> str:
        return self._name and f"{self._name}/"

    @property
    def _bucket(self) -> Any:
        return _client().bucket(str(self).removeprefix("gs://").partition("/")[0])

    @property
    def _blob(self) -> Any:
        if not self._name:
            raise IsADirectoryError("it is a bucket, not a file")
        return self._bucket.blob(self._name)


@functools.cache
def _client() -> Any:
    import google.auth
    from google.auth.credentials import AnonymousCredentials
    from google.auth.exceptions import DefaultCredentialsError
    from google.cloud.storage import Client

    try:
        credentials = google.auth.default(Client.SCOPE)[0]
    except DefaultCredentialsError:  # a public bucket needs none, and another will say that it does
        credentials = AnonymousCredentials()
    return Client(project=None, credentials=credentials)


@contextmanager
def _as_os_errors(path: BucketPath) -> Iterator[None]:
    """With the cause in place of the client's account of its request."""
    from google.api_core.exceptions import GoogleAPICallError, NotFound, RetryError, Unauthorized
    from google.auth.exceptions import InvalidOperation, RefreshError

    try:
        yield
    except NotFound:
        raise FileNotFoundError(str(path)) from None
    except (InvalidOperation, Unauthorized):  # the first is what a 401 becomes where there are no credentials
        raise PermissionError(f"you are not signed in. {_SIGN_IN}") from None
    except RefreshError as error:
        raise PermissionError(f"your credentials give no token ({error.args[0]}). {_SIGN_IN}") from None
    except RetryError as error:
        raise ConnectionError(f"Cloud Storage gave no usable answer ({type(error.cause).__name__})") from None
    except GoogleAPICallError as error:
        raise OSError(f"{error.code}, {_servers_words(error).rstrip('.')}") from None


def _servers_words(error: Any) -> str:
    try:
        return str(error.response.json()["error"]["message"])
    except (ValueError, KeyError):  # a refused download has plain text
        return str(error.response.text.strip()[:500])
