"""Files and objects behind one interface, for `gcloud storage`."""

from __future__ import annotations

import glob
import mimetypes
import posixpath
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from doctorial.emulator.failures import Failure, NotModelled
from doctorial.emulator.stand_ins.call import Call
from doctorial.emulator.storage.listing import glob_pattern
from doctorial.emulator.storage.store import BUCKET_NAME, Store
from doctorial.emulator.web import CHUNK, ApiError

WILDCARD = re.compile(r"[*?]|\[.+\]")


@dataclass(frozen=True)
class FileUrl:
    find: Callable[[str], Path]  # `Call.path`
    path: str

    def __str__(self) -> str:
        return f"file://{self.path}"

    @property
    def real(self) -> Path:
        return self.find(self.path)

    def is_file(self) -> bool:
        return self.real.is_file()

    def is_folder(self) -> bool:
        return self.real.is_dir()

    def child(self, name: str) -> FileUrl:
        if ".." in name.split("/"):
            raise Failure(f"Refusing to write {name!r} outside {self.path}.")
        return replace(self, path=posixpath.join(self.path, name.lstrip("/")))

    def files(self) -> list[str]:
        """The names below this folder."""
        real = self.real
        names = (path.relative_to(real).as_posix() for path in real.rglob("*"))
        return sorted(name for name in names if self.child(name).is_file())

    def expand(self) -> list[FileUrl]:
        if not (wildcard := WILDCARD.search(self.path)):
            return [self] if self.real.exists() else []
        start = self.path[: self.path.rfind("/", 0, wildcard.start()) + 1]
        pattern = self.path.removeprefix(start)
        found = glob.glob(pattern, root_dir=self.find(start), recursive=True, include_hidden=True)  # noqa: PTH207
        urls = [replace(self, path=start + path) for path in sorted(found)]
        return [url for url in urls if (url.is_file() if "**" in self.path else url.real.exists())]

    def read(self) -> Iterator[bytes]:
        with self.real.open("rb") as file:
            yield from iter(lambda: file.read(CHUNK), b"")

    def write(self, chunks: Iterable[bytes], content_type: str = "") -> None:
        self.real.parent.mkdir(parents=True, exist_ok=True)
        with self.real.open("wb") as file:
            file.writelines(chunks)

    def delete(self) -> None:
        folder, name = posixpath.split(self.path)
        (self.find(folder) / name).unlink()  # a link itself, and not what it leads to


@dataclass(frozen=True)
class CloudUrl:
    store: Store
    bucket: str
    path: str

    def __str__(self) -> str:
        return f"gs://{self.bucket}/{self.path}"

    @property
    def prefix(self) -> str:
        return self.path if self.path.endswith("/") or not self.path else f"{self.path}/"

    def is_file(self) -> bool:
        return self.path != self.prefix and self.store.stat(self.bucket, self.path) is not None

    def is_folder(self) -> bool:
        return not self.path or bool(self.files())

    def child(self, name: str) -> CloudUrl:
        return replace(self, path=self.prefix + name)

    def files(self) -> list[str]:
        return [name.removeprefix(self.prefix) for name in self.store.names(self.bucket, self.prefix)]

    def expand(self) -> list[CloudUrl]:
        """The objects and folders that this names. A folder's path ends in a slash, and `**` finds only objects."""
        if not (wildcard := WILDCARD.search(self.path)):
            return ([self] if self.is_file() else []) + ([self.child("")] if self.is_folder() else [])
        pattern, found = glob_pattern(self.path), set()
        for name in self.store.names(self.bucket, self.path[: wildcard.start()]):
            found |= {name} if pattern.fullmatch(name) else set()
            for slash in () if "**" in self.path else re.finditer("/", name):
                if pattern.fullmatch(name[: slash.end() if self.path.endswith("/") else slash.start()]):
                    found.add(name[: slash.end()])
        return [replace(self, path=path) for path in sorted(found)]

    def read(self) -> Iterator[bytes]:
        return self.store.open(self.bucket, self.path).chunks()

    def write(self, chunks: Iterable[bytes], content_type: str = "") -> None:
        fields = {"contentType": content_type or mimetypes.guess_type(self.path)[0]}
        self.store.write(self.bucket, self.path, chunks, fields)

    def delete(self) -> None:
        self.store.delete(self.bucket, self.path)


Url = FileUrl | CloudUrl


def cloud_url(call: Call, url: str, *, must_exist: bool = True) -> CloudUrl:
    if not url.startswith("gs://"):
        raise Failure(f"This command only works for cloud URLs, and {url!r} is not one.", "Begin it with gs://.")
    bucket, _, path = url.removeprefix("gs://").partition("/")
    if WILDCARD.search(bucket) or re.search(r"#\d+$", path):
        raise NotModelled("a wildcard in a bucket's name, or a generation in a URL,")
    if not BUCKET_NAME.fullmatch(bucket):
        raise Failure(f"Invalid bucket name in {url!r}.", "Is a variable empty, or does it hold gs:// already?")
    store = call.service(Store)
    try:
        if must_exist:
            store.bucket(bucket)
    except ApiError:
        known = ", ".join(f"gs://{resource['name']}" for resource in store.buckets())
        raise Failure(f"gs://{bucket} not found: 404.", known and f"The project has {known}.") from None
    return CloudUrl(store, bucket, path)


def storage_url(call: Call, url: str) -> Url:
    if url.startswith("gs://"):
        return cloud_url(call, url)
    if "://" in url.removeprefix("file://"):
        raise NotModelled(f"the URL {url}")
    if not url:
        raise Failure("A URL is empty.", "Is a variable empty?")
    return FileUrl(call.path, url.removeprefix("file://"))
