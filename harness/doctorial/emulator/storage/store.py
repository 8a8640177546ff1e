"""Buckets and objects on disk, safe for several threads and processes.

Layout, version 1: `v1/BUCKET/bucket.json` and `v1/BUCKET/objects/ESCAPED_NAME`. An object's file holds its bytes, then
its resource as JSON, then the length of that JSON, so one rename replaces data and metadata together.
"""

from __future__ import annotations

import base64
import contextlib
import fcntl
import hashlib
import json
import os
import re
import shutil
import tempfile
import time
from collections.abc import Iterable, Iterator, Mapping
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, BinaryIO
from urllib.parse import unquote

from doctorial.emulator.web import CHUNK, ApiError

Resource = dict[str, Any]
Conditions = Mapping[str, int]

BUCKET_NAME = re.compile(r"(?!goog)(?!.*\.\.)(?!(\d+\.){3}\d+$)[a-z0-9][a-z0-9._-]{1,61}[a-z0-9]")
WRITABLE = ["contentType", "contentEncoding", "contentDisposition", "contentLanguage", "cacheControl", "customTime"]
WRITABLE += ["metadata", "storageClass"]
LONGEST_FILE_NAME = 240
LENGTH_BYTES = 8


def timestamp() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def file_name(name: str) -> str:
    """One path component for an object's name. Capitals are escaped too, for file systems that fold case."""
    escaped = re.sub(rb"^\.|[^a-z0-9._-]", lambda match: b"%%%02x" % match[0][0], name.encode()).decode()
    return escaped if len(escaped) <= LONGEST_FILE_NAME else "~" + hashlib.sha256(name.encode()).hexdigest()


def check_conditions(current: Resource | None, conditions: Conditions) -> None:
    for name, wanted in conditions.items():
        actual = int(current["metageneration" if "Meta" in name else "generation"]) if current else 0
        if name.endswith("NotMatch"):
            if actual == wanted:
                raise ApiError(304, "Not modified.")
        elif actual != wanted:
            raise ApiError(412, "At least one of the pre-conditions you specified did not hold.")


class Draft:
    """Bytes on their way to becoming an object."""

    def __init__(self, folder: Path) -> None:
        import google_crc32c

        descriptor, path = tempfile.mkstemp(dir=folder)
        os.close(descriptor)
        self.path, self.size = Path(path), 0
        self._md5, self._crc32c = hashlib.md5(usedforsecurity=False), google_crc32c.Checksum()

    def extend(self, chunks: Iterable[bytes]) -> None:
        with self.path.open("r+b") as file:
            file.seek(self.size)
            for chunk in chunks:
                file.write(chunk)
                file.flush()
                self.size += len(chunk)
                self._md5.update(chunk)
                self._crc32c.update(chunk)

    def hashes(self) -> dict[str, str]:
        digests = {"md5Hash": self._md5.digest(), "crc32c": self._crc32c.digest()}
        return {name: base64.b64encode(digest).decode() for name, digest in digests.items()}

    def seal(self, resource: Resource, destination: Path) -> None:
        text = json.dumps(resource).encode()
        with self.path.open("r+b") as file:
            file.seek(self.size)
            file.write(text + len(text).to_bytes(LENGTH_BYTES))
            file.truncate()
        self.path.replace(destination)

    def close(self) -> None:
        self.path.unlink(missing_ok=True)


class Blob:
    """One generation of an object, held open so that a later write cannot change it under a reader."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        try:
            file.seek(-LENGTH_BYTES, os.SEEK_END)
            length = int.from_bytes(file.read(LENGTH_BYTES))
            file.seek(-LENGTH_BYTES - length, os.SEEK_END)
            self.resource: Resource = json.loads(file.read(length))
        except (OSError, ValueError, OverflowError):
            file.close()
            raise ApiError(400, f"The stored object {file.name} is damaged. Delete that file.") from None
        self.size = int(self.resource["size"])

    def chunks(self, start: int = 0, stop: int | None = None) -> Iterator[bytes]:
        """The bytes, after which the blob is closed."""
        stop = self.size if stop is None else stop
        with self:
            self._file.seek(start)
            for offset in range(start, stop, CHUNK):
                yield self._file.read(min(CHUNK, stop - offset))

    def __enter__(self) -> Blob:
        return self

    def __exit__(self, *_: object) -> None:
        self._file.close()


class Store:
    def __init__(self, root: Path) -> None:
        self._root = root.absolute() / "v1"
        self._drafts = self._root / ".drafts"
        self._drafts.mkdir(parents=True, exist_ok=True)

    def buckets(self) -> list[Resource]:
        return [json.loads(file.read_bytes()) for file in sorted(self._root.glob("[!.]*/bucket.json"))]

    def bucket(self, bucket: str) -> Resource:
        return json.loads((self._folder(bucket) / "bucket.json").read_bytes())

    def create_bucket(self, bucket: str, fields: Resource | None = None) -> Resource:
        if not BUCKET_NAME.fullmatch(bucket):
            raise ApiError(400, f"Invalid bucket name: '{bucket}'")
        now = timestamp()
        resource = {"location": "US", "storageClass": "STANDARD", **(fields or {})}
        resource |= {"kind": "storage#bucket", "id": bucket, "name": bucket, "metageneration": "1", "etag": "CAE="}
        resource |= {"timeCreated": now, "updated": now, "location": str(resource["location"]).upper()}
        resource["locationType"] = "region" if "-" in resource["location"] else "multi-region"
        with tempfile.TemporaryDirectory(dir=self._drafts) as staging:
            Path(staging, "new", "objects").mkdir(parents=True)
            Path(staging, "new", "bucket.json").write_text(json.dumps(resource))
            try:
                Path(staging, "new").rename(self._root / bucket)
            except OSError:
                if not (self._root / bucket).is_dir():
                    raise
                raise ApiError(409, "You already own a bucket of that name.") from None
        return resource

    def delete_bucket(self, bucket: str) -> None:
        with self._locked(bucket):
            if self.names(bucket):
                raise ApiError(409, "The bucket you tried to delete is not empty.")
            shutil.rmtree(self._folder(bucket))

    def names(self, bucket: str, prefix: str = "") -> list[str]:
        """In the order that GCS lists them."""
        folder, found = self._folder(bucket) / "objects", []
        escaped = file_name(prefix[:16])
        for entry in os.listdir(folder):  # noqa: PTH208 (a Path for each of many thousands is slow)
            if entry.startswith("~"):
                with contextlib.suppress(FileNotFoundError), Blob((folder / entry).open("rb")) as blob:
                    found.append(blob.resource["name"])
            elif entry.startswith(escaped):
                found.append(unquote(entry))
        return sorted(name for name in found if name.startswith(prefix))

    def open(self, bucket: str, name: str) -> Blob:
        try:
            return Blob(self._path(bucket, name).open("rb"))
        except (FileNotFoundError, IsADirectoryError):
            raise ApiError(404, f"No such object: {bucket}/{name}") from None

    def stat(self, bucket: str, name: str) -> Resource | None:
        try:
            with Blob(self._path(bucket, name).open("rb")) as blob:
                return blob.resource
        except (FileNotFoundError, IsADirectoryError):
            return None

    def draft(self) -> Draft:
        return Draft(self._drafts)

    def write(
        self, bucket: str, name: str, chunks: Iterable[bytes], fields: Resource, conditions: Conditions | None = None
    ) -> Resource:
        with contextlib.closing(self.draft()) as draft:
            draft.extend(chunks)
            return self.commit(bucket, name, draft, fields, conditions or {})

    def commit(self, bucket: str, name: str, draft: Draft, fields: Resource, conditions: Conditions) -> Resource:
        """Make the draft a new generation. Checksums among the `fields` must be those of its bytes."""
        if name in ("", ".", "..") or "\r" in name or "\n" in name or len(name.encode()) > 1024:
            raise ApiError(400, f"The specified object name is not valid: {name!r}")
        hashes = draft.hashes()
        for kind, actual in hashes.items():
            if fields.get(kind) and fields[kind] != actual:
                raise ApiError(400, f'Provided {kind} "{fields[kind]}" doesn\'t match calculated {kind} "{actual}".')
        resource = {"contentType": "application/octet-stream", "storageClass": "STANDARD", **hashes}
        resource |= {key: fields[key] for key in WRITABLE if fields.get(key)}
        with self._locked(bucket):
            current = self.stat(bucket, name)
            check_conditions(current, conditions)
            generation = str(max(time.time_ns() // 1000, int(current["generation"]) + 1 if current else 0))
            resource |= {"kind": "storage#object", "id": f"{bucket}/{name}/{generation}", "bucket": bucket}
            resource |= {"name": name, "size": str(draft.size), "generation": generation, "metageneration": "1"}
            resource |= dict.fromkeys(("timeCreated", "timeFinalized", "updated"), timestamp())
            resource["etag"] = f"{generation}-1"
            draft.seal(resource, self._path(bucket, name))
        return resource

    def patch(self, bucket: str, name: str, fields: Resource, conditions: Conditions) -> Resource:
        with self._locked(bucket), self.open(bucket, name) as blob:
            check_conditions(blob.resource, conditions)
            resource = blob.resource | {key: fields[key] for key in WRITABLE if key in fields}
            if isinstance(fields.get("metadata"), dict):
                merged = blob.resource.get("metadata", {}) | fields["metadata"]
                resource["metadata"] = {key: value for key, value in merged.items() if value is not None}
            resource = {key: value for key, value in resource.items() if value is not None}
            resource |= {"metageneration": str(int(resource["metageneration"]) + 1), "updated": timestamp()}
            resource["etag"] = "{generation}-{metageneration}".format_map(resource)
            with contextlib.closing(self.draft()) as draft:
                draft.extend(blob.chunks())
                draft.seal(resource, self._path(bucket, name))
        return resource

    def delete(self, bucket: str, name: str, conditions: Conditions | None = None) -> None:
        with self._locked(bucket), self.open(bucket, name) as blob:
            check_conditions(blob.resource, conditions or {})
            self._path(bucket, name).unlink()

    def _folder(self, bucket: str) -> Path:
        if not (BUCKET_NAME.fullmatch(bucket) and (self._root / bucket).is_dir()):
            raise ApiError(404, "The specified bucket does not exist.")
        return self._root / bucket

    def _path(self, bucket: str, name: str) -> Path:
        return self._folder(bucket) / "objects" / file_name(name)

    @contextlib.contextmanager
    def _locked(self, bucket: str) -> Iterator[None]:
        with (self._folder(bucket) / "bucket.json").open("rb") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield
