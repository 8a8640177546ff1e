"""Cloud Storage's JSON API over a Store."""

import io
import itertools
import re
from collections.abc import Callable, Iterator
from http import HTTPStatus
from urllib.parse import quote, unquote

from doctorial.emulator.failures import NotModelled
from doctorial.emulator.storage.listing import list_objects
from doctorial.emulator.storage.store import WRITABLE, Blob, Conditions, Resource, Store, check_conditions
from doctorial.emulator.storage.uploads import (
    ResumableUploads,
    boundary_of,
    read_headers,
    split_multipart,
    stated_hashes,
)
from doctorial.emulator.web import ApiError, Request, Response, guarded, json_response

CONDITIONS = ("GenerationMatch", "GenerationNotMatch", "MetagenerationMatch", "MetagenerationNotMatch")
# Options that would change what a later request sees, so ignoring them could pass what GCS fails.
UNMODELLED_OPTIONS = {"softDeleted", "kmsKeyName", "destinationKmsKeyName", "filter", "x-goog-encryption-key"}
UNMODELLED_OPTIONS |= {"versioning", "retentionPolicy", "hierarchicalNamespace", "temporaryHold", "eventBasedHold"}
MOST_COMPONENTS = 32


def refuse_options(given: Resource) -> Resource:
    for name in UNMODELLED_OPTIONS & given.keys():
        if given[name] not in (None, False, "false", "False", {}, {"enabled": False}):
            raise NotModelled(f"Cloud Storage: {name}")
    return given


def conditions_of(request: Request, lead: str = "if") -> Conditions:
    return {name: number for name in CONDITIONS if (number := request.number(lead + name)) is not None}


class Api:
    def __init__(self, store: Store, on_unmodelled: Callable[[str], object]) -> None:
        self._store, self._on_unmodelled = store, on_unmodelled
        self.uploads = ResumableUploads(store)

    def answer(self, request: Request) -> Response:
        return guarded(self._answer, request, self._on_unmodelled, "bucket")

    def _answer(self, request: Request) -> Response:
        refuse_options({**request.query, **request.headers})
        result = self._route(request)
        if isinstance(result, Response):
            return result
        for item in (result, result.get("resource", {}), *result.get("items", [])):
            if item.get("kind") == "storage#object":
                path = f"storage/v1/b/{item['bucket']}/o/{quote(item['name'], safe='')}"
                item["selfLink"] = f"{self._origin(request)}/{path}"
                item["mediaLink"] = f"{self._origin(request)}/download/{path}?generation={item['generation']}&alt=media"
        return json_response(result)

    def _route(self, request: Request) -> Resource | Response:
        if request.path == "/" or request.path.startswith("/computeMetadata"):
            raise ApiError(404, "This is not a Compute Engine machine.")
        if "upload_id" in request.query:
            return self.uploads.receive(request)
        store = self._store
        path = re.sub(r"^(/resumable)?(/upload|/download)?/storage/v1/", "", request.path)
        match request.method, [unquote(part) for part in path.rstrip("/").split("/")]:
            case "POST", ["", "batch", "storage", "v1"]:
                return self._batch(request)
            case "GET", ["b"]:
                prefix = request.query.get("prefix", "")
                return {"kind": "storage#buckets", "items": [b for b in store.buckets() if b["id"].startswith(prefix)]}
            case "POST", ["b"]:
                fields = refuse_options(request.json())
                return store.create_bucket(fields["name"], {key: value for key, value in fields.items() if value})
            case "GET", ["b", bucket]:
                return store.bucket(bucket)
            case "DELETE", ["b", bucket]:
                store.delete_bucket(bucket)
                return Response(204)
            case "GET", ["b", bucket, "storageLayout"]:
                place = {key: store.bucket(bucket)[key] for key in ("location", "locationType")}
                return {"kind": "storage#storageLayout", "bucket": bucket, **place}
            case "GET", ["b", bucket, "managedFolders"] if store.bucket(bucket):
                return {"kind": "storage#managedFolders"}  # none can be made
            case "GET", ["b", bucket, "o"]:
                return list_objects(store, bucket, request)
            case "POST", ["b", bucket, "o"]:
                return self._upload(request, bucket)
            case "GET" | "HEAD", ["b", bucket, "o", name]:
                blob = self._open(bucket, name, request.number("generation"), conditions_of(request))
                if request.query.get("alt") == "media":
                    return self._download(request, blob)
                with blob:
                    return blob.resource
            case "PATCH", ["b", bucket, "o", name]:
                return store.patch(bucket, name, refuse_options(request.json()), conditions_of(request))
            case "DELETE", ["b", bucket, "o", name]:
                with self._open(bucket, name, request.number("generation"), {}):
                    store.delete(bucket, name, conditions_of(request))
                return Response(204)
            case "POST", ["b", bucket, "o", name, "compose"]:
                return self._compose(request, bucket, name)
            case "POST", ["b", bucket, "o", name, "copyTo", "b", to_bucket, "o", to_name]:
                return self._copy(request, bucket, name, to_bucket, to_name)
            case "POST", ["b", bucket, "o", name, "rewriteTo", "b", to_bucket, "o", to_name]:
                copy = self._copy(request, bucket, name, to_bucket, to_name)
                sizes = dict.fromkeys(("totalBytesRewritten", "objectSize"), copy["size"])
                return {"kind": "storage#rewriteResponse", "done": True, "resource": copy, **sizes}
            case "POST", ["b", bucket, "o", name, "moveTo", "o", to_name] if name != to_name:
                copy = self._copy(request, bucket, name, bucket, to_name)
                store.delete(bucket, name)
                return copy
        raise NotModelled(f"Cloud Storage: {request.method} {request.path}")

    @staticmethod
    def _origin(request: Request) -> str:
        return f"http://{request.headers.get('host', '127.0.0.1')}"

    def _open(self, bucket: str, name: str, generation: int | None, conditions: Conditions) -> Blob:
        blob = self._store.open(bucket, name)
        try:
            if generation and generation != int(blob.resource["generation"]):
                raise ApiError(404, f"No such object: {bucket}/{name}#{generation}")
            check_conditions(blob.resource, conditions)
        except ApiError:
            with blob:
                raise
        return blob

    def _upload(self, request: Request, bucket: str) -> Resource | Response:
        match kind := request.query.get("uploadType", "media"):
            case "media":
                fields, data = {"contentType": request.headers.get("content-type")}, request.chunks()
            case "multipart":
                fields, data = split_multipart(request)
            case "resumable":
                fields = {"contentType": request.headers.get("x-upload-content-type"), **request.json()}
            case _:
                raise ApiError(400, f"Invalid uploadType: {kind}")
        fields = {"contentEncoding": request.query.get("contentEncoding"), **refuse_options(fields)}
        if not (name := request.query.get("name") or fields.get("name")):
            raise ApiError(400, "Required: the object's name.")
        if kind == "resumable":
            key = self.uploads.begin(bucket, name, fields, conditions_of(request))
            location = f"{self._origin(request)}/upload/storage/v1/b/{bucket}/o?uploadType=resumable&upload_id={key}"
            return Response(headers={"Location": location})
        return self._store.write(bucket, name, data, fields | stated_hashes(request), conditions_of(request))

    def _download(self, request: Request, blob: Blob) -> Response:
        resource, status, start, stop = blob.resource, 200, 0, blob.size
        headers = {
            "Content-Type": resource.get("contentType", "application/octet-stream"),
            "ETag": resource["etag"],
            "X-Goog-Generation": resource["generation"],
            "X-Goog-Metageneration": resource["metageneration"],
            "X-Goog-Hash": f"crc32c={resource['crc32c']},md5={resource['md5Hash']}",
            "X-Goog-Stored-Content-Length": resource["size"],
            "X-Goog-Stored-Content-Encoding": resource.get("contentEncoding", "identity"),
        }
        if encoding := resource.get("contentEncoding"):
            headers["Content-Encoding"] = encoding
            if encoding == "gzip" and "gzip" not in request.headers.get("accept-encoding", ""):
                with blob:
                    raise NotModelled("Cloud Storage: decompressive transcoding")
        span = re.fullmatch(r"bytes=(\d*)-(\d*)", request.headers.get("range", ""))
        if span and any(span.groups()) and (blob.size or int(span[1] or 0)):
            first, last = span.groups()
            start = int(first) if first else max(blob.size - int(last), 0)
            stop = min(int(last) + 1, blob.size) if first and last else blob.size
            if start >= stop:
                with blob:
                    raise ApiError(416, "The requested range cannot be satisfied.")
            status, headers["Content-Range"] = 206, f"bytes {start}-{stop - 1}/{blob.size}"
        return Response(status, blob.chunks(start, stop), headers | {"Content-Length": str(stop - start)})

    def _copy(self, request: Request, bucket: str, name: str, to_bucket: str, to_name: str) -> Resource:
        changes = {key: value for key, value in refuse_options(request.json()).items() if key in WRITABLE and value}
        with self._open(bucket, name, request.number("sourceGeneration"), conditions_of(request, "ifSource")) as blob:
            return self._store.write(to_bucket, to_name, blob.chunks(), blob.resource | changes, conditions_of(request))

    def _compose(self, request: Request, bucket: str, name: str) -> Resource:
        body = request.json()
        if not 1 <= len(sources := body.get("sourceObjects", [])) <= MOST_COMPONENTS:
            raise ApiError(400, f"A composite needs between 1 and {MOST_COMPONENTS} source objects.")

        def chunks(source: Resource) -> Iterator[bytes]:
            wanted = (source.get("objectPreconditions") or {}).get("ifGenerationMatch")
            conditions = {} if wanted is None else {"GenerationMatch": int(wanted)}
            return self._open(bucket, source["name"], int(source.get("generation") or 0), conditions).chunks()

        data = itertools.chain.from_iterable(map(chunks, sources))
        composite = self._store.write(bucket, name, data, body.get("destination") or {}, conditions_of(request))
        if body.get("deleteSourceObjects"):
            for source in {source["name"] for source in sources} - {name}:
                self._store.delete(bucket, source)
        return composite

    def _batch(self, request: Request) -> Response:
        answers = []
        for part in request.body.read().split(boundary_of(request))[1:-1]:
            stream = io.BytesIO(part.lstrip())
            label = read_headers(stream).get("content-id", "").strip("<>")
            method, url, *_ = stream.readline().decode().split()
            headers = read_headers(stream) | {"host": request.headers.get("host", "")}
            response = self.answer(Request(method, re.sub(r"^https?://[^/]*", "", url), headers, stream))
            body = response.body if isinstance(response.body, bytes) else b"".join(response.body)
            head = [
                *("--batch_part", "Content-Type: application/http", f"Content-ID: <response-{label}>", ""),
                f"HTTP/1.1 {response.status} {HTTPStatus(response.status).phrase}",
                *("Content-Type: application/json; charset=UTF-8", f"Content-Length: {len(body)}", "", ""),
            ]
            answers.append("\r\n".join(head).encode() + body + b"\r\n")
        content_type = "multipart/mixed; boundary=batch_part"
        return Response(200, b"".join(answers) + b"--batch_part--\r\n", {"Content-Type": content_type})
