"""The JSON API's three kinds of upload: media, multipart and resumable."""

import io
import re
import secrets
import threading
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import takewhile

from doctorial.emulator.storage.store import Conditions, Draft, Resource, Store, check_conditions
from doctorial.emulator.web import ApiError, Request, Response, json_object

CONTENT_RANGE = re.compile(r"bytes (?:\*|(?P<first>\d+)-(?:-?\d+|\*))/(?:\*|(?P<total>\d+))")


def boundary_of(request: Request) -> bytes:
    if not (match := re.search(r"""boundary=["']?([^"';]+)""", request.headers.get("content-type", ""))):
        raise ApiError(400, "A multipart request needs a boundary.")
    return b"--" + match[1].encode()


def read_headers(stream: io.BufferedIOBase) -> dict[str, str]:
    lines = iter(lambda: stream.readline().strip().decode(errors="replace"), "")
    return {name.lower(): value.strip() for name, _, value in (line.partition(":") for line in lines)}


def stated_hashes(request: Request) -> Resource:
    pairs = (part.strip().partition("=") for part in request.headers.get("x-goog-hash", "").split(","))
    return {"md5Hash" if kind == "md5" else kind: value for kind, _, value in pairs if value}


def split_multipart(request: Request) -> tuple[Resource, Iterator[bytes]]:
    """The metadata and the data. Clients end the framing's lines with CRLF or LF."""
    boundary, lines = boundary_of(request), iter(request.body.readline, b"")
    opening = next((line for line in lines if line.startswith(boundary)), b"")
    read_headers(request.body)
    metadata = takewhile(lambda line: not line.startswith(boundary), lines)
    fields = json_object(b"".join(metadata))
    content_type = read_headers(request.body).get("content-type")
    closing = (b"\r\n" if opening.endswith(b"\r\n") else b"\n") + boundary + b"--"

    def data() -> Iterator[bytes]:
        held, reserve = b"", len(closing) + 8
        for chunk in request.chunks():
            held += chunk
            yield held[:-reserve]
            held = held[-reserve:]
        last, found, _ = held.rpartition(closing)
        if not found:
            raise ApiError(400, "The multipart body does not end with its boundary.")
        yield last

    return {"contentType": content_type, **fields}, data()


@dataclass
class Upload:
    bucket: str
    name: str
    fields: Resource
    conditions: Conditions
    draft: Draft
    result: Resource | None = None
    lock: threading.Lock = field(default_factory=threading.Lock)


class ResumableUploads:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._uploads: dict[str, Upload] = {}

    def begin(self, bucket: str, name: str, fields: Resource, conditions: Conditions) -> str:
        check_conditions(self._store.stat(bucket, name), conditions)
        key = secrets.token_hex(12)
        self._uploads[key] = Upload(bucket, name, fields, conditions, self._store.draft())
        return key

    def receive(self, request: Request) -> Resource | Response:
        """The object once it is whole, and until then how much has arrived."""
        key = request.query["upload_id"]
        if not (upload := self._uploads.get(key)):
            raise ApiError(404, "No such upload.")
        if request.method == "DELETE":
            self._uploads.pop(key).draft.close()
            return Response(499)
        stated = request.headers.get("content-range")
        if not (span := CONTENT_RANGE.fullmatch(stated or "bytes 0-*/*")):
            raise ApiError(400, f"Failed to parse Content-Range header: {stated}")
        with upload.lock:
            if upload.result:
                return upload.result
            draft = upload.draft
            if span["first"]:
                if (repeated := draft.size - int(span["first"])) < 0:
                    raise ApiError(400, f"The upload offset {span['first']} is past the {draft.size} bytes received.")
                request.body.read(repeated)
                draft.extend(request.chunks())
            total = int(span["total"]) if span["total"] else None
            if total is not None and draft.size > total:
                raise ApiError(400, f"Received {draft.size} bytes of an upload of {total}.")
            if stated and draft.size != total:
                return Response(308, headers={"Range": f"bytes=0-{draft.size - 1}"} if draft.size else {})
            try:
                fields = upload.fields | stated_hashes(request)
                upload.result = self._store.commit(upload.bucket, upload.name, draft, fields, upload.conditions)
            except ApiError:
                self._uploads.pop(key).draft.close()
                raise
            return upload.result

    def discard(self) -> None:
        while self._uploads:
            self._uploads.popitem()[1].draft.close()
