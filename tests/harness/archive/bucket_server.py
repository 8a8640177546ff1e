"""A bucket on loopback that grants only objectCreator and objectViewer, counts requests, and fails when told to."""

import io
import json
import re
import threading
from collections.abc import Callable
from urllib.parse import unquote

import pytest

from doctorial.archive import gcs
from doctorial.emulator.storage.api import Api
from doctorial.emulator.storage.store import Store
from doctorial.emulator.web import ApiError, Request, Response, WebServer, error_response

URL = "gs://logs/ci"
Fault = int | str | None  # a status; "reset"; "cut" for half a body; "lost" for a request that is done but not answered


class Bucket:
    def __init__(self, root):
        self.disk = Store(root)
        self.disk.create_bucket("logs")
        self.requests: list[tuple[str, str]] = []  # the method, and the object's name or "" for a listing
        self.fault: Callable[[str, str], Fault] = lambda method, name: None
        self.overwrite_status = 403  # or 412, if the condition is checked before the permission
        self._api, self._lock = Api(self.disk, print), threading.Lock()

    def names(self, ending=""):
        return [name for name in self.disk.names("logs") if name.endswith(ending)]

    def read(self, name):
        return b"".join(self.disk.open("logs", name).chunks())

    def put(self, folder):
        """A run as releases before this one uploaded it, with no summary or bundle."""
        for path in filter(lambda path: path.is_file() and path.name != "upload.json", folder.rglob("*")):
            self.disk.write("logs", f"ci/{path.relative_to(folder.parent)}", [path.read_bytes()], {})

    def answer(self, request):
        body, name = request.body.read(), unquote(request.path.partition("/o/")[2])
        if request.method == "POST":
            name = json.loads(re.search(rb'"name": (".*?")', body)[1])
        with self._lock:
            self.requests.append((request.method, name))
            fault = self.fault(request.method, name)
        if request.method in ("DELETE", "PATCH") or not re.search("/b/[^/]+/o", request.path):
            fault = 403
        elif request.method == "POST" and not fault and self.disk.stat("logs", name):
            fault = self.overwrite_status if request.query.get("ifGenerationMatch") == "0" else 403
        if isinstance(fault, int):
            return error_response(ApiError(fault, "Refused by the test."))
        if fault == "reset":
            raise ConnectionError
        response = self._api.answer(Request(request.method, request.target, request.headers, io.BytesIO(body)))
        if fault == "lost":
            raise ConnectionError
        return _cut(response) if fault == "cut" else response


def _cut(response):
    data = response.body if isinstance(response.body, bytes) else b"".join(response.body)

    def half():
        yield data[: len(data) // 2]
        raise ConnectionError

    return Response(response.status, half(), response.headers | {"Content-Length": str(len(data))})


def once_each(fault):
    """Fails every other request for each object."""
    failed = set()

    def choose(*request):
        failed.symmetric_difference_update({request})
        return fault if request in failed else None

    return choose


@pytest.fixture
def bucket(site, tmp_path, monkeypatch):
    found = Bucket(tmp_path / "google")
    server = WebServer(found.answer)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setenv("STORAGE_EMULATOR_HOST", f"http://127.0.0.1:{server.port}")
    monkeypatch.setattr(gcs, "FIRST_PAUSE", 0.001)
    yield found
    server.close()
