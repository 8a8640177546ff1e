import json
import socket
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from etils import epath
from etils.epath.gpath import PosixGPath
from google.api_core.exceptions import BadRequest
from google.cloud.storage import Blob
from google.cloud.storage.retry import DEFAULT_RETRY

from trainer import buckets, files
from trainer.errors import InputError


@pytest.fixture
def folder(storage, monkeypatch, request):
    for name, value in storage.environment.items():
        monkeypatch.setenv(name, value)
    buckets._client.cache_clear()
    folder = epath.Path(f"gs://demo/{request.node.name}")
    for name in ("a.txt", "run/1/x", "run/1/y", "run/10/x", "runner", "odd name/é#?%"):
        (folder / name).write_text(name)
    yield folder
    buckets._client.cache_clear()


def test_a_folder_is_the_start_of_a_name_up_to_a_slash(folder):
    assert files.children(folder) == ["a.txt", "odd name", "run", "runner"]
    assert [(folder / name).exists() for name in ("run", "runner", "ru", "run/1/x/z")] == [True, True, False, False]
    assert [(folder / name).is_dir() for name in ("run", "runner", "run/1")] == [True, False, True]
    assert files.children(folder / "runner") == files.children(folder / "none") == []
    assert list(folder.glob("run/*/x")) == [folder / "run/1/x", folder / "run/10/x"]


def test_a_listing_leaves_out_the_mark_of_a_folder(folder):
    bucket = buckets._client().bucket("demo")
    bucket.blob(f"{folder.name}/run/").upload_from_string("")
    assert files.children(folder / "run") == ["1", "10"]


def test_a_bucket_exists_even_when_it_is_empty(folder, storage):
    storage.create_bucket("empty")
    files.require_bucket("key", files.locate("gs://empty/run"))
    with pytest.raises(InputError, match="the bucket gs://absent does not exist"):
        files.require_bucket("key", files.locate("gs://absent/run"))
    assert files.children(files.locate("gs://absent")) == []


def test_an_object_is_read_replaced_and_deleted(folder):
    path = folder / "odd name/é#?%"
    assert path.read_text() == "odd name/é#?%"
    path.write_bytes(b"\x00\xff")
    assert path.read_bytes() == b"\x00\xff"
    path.unlink()
    path.unlink(missing_ok=True)
    with pytest.raises(FileNotFoundError):
        path.unlink()
    with pytest.raises(InputError, match="it does not exist"):
        files.read_text(path)


def test_an_upload_that_the_bucket_refuses_goes_through_gcsfs(folder, monkeypatch):
    def refuse(*_, **__):
        raise BadRequest("This bucket requires appendable objects")

    written = {}
    monkeypatch.setattr(Blob, "upload_from_string", refuse)
    monkeypatch.setattr(PosixGPath, "write_bytes", lambda path, data: written.setdefault(path.name, data))
    (folder / "zonal").write_text("data")
    assert written == {"zonal": b"data"}


def test_a_checkpoint_is_saved_and_read_without_gcsfs_and_can_be_replaced_twice(folder):
    program = f"""
import sys, numpy as np, jax
from trainer import files
from trainer.checkpoints import arrays
path = files.locate("{folder}/items")
for number in range(3):
    tree = {{f"w{{number}}": jax.numpy.full(2, number)}}
    arrays.save(path, tree)
    np.testing.assert_equal(jax.device_get(arrays.restore(path, tree)), jax.device_get(tree))
    assert number or "gcsfs" not in sys.modules
    assert not (path / "left").exists()
    (path / "left").write_text("over")
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("name", ["gs://", "gs:///runs", "gs://<bucket>/a", "gs://team-/a", "gs://My Bucket"])
def test_a_path_without_a_bucket_s_name_is_refused(name):
    with pytest.raises(InputError, match="does not begin with a bucket's name"):
        files.locate(name)


def test_a_bucket_is_no_file(folder):
    with pytest.raises(InputError, match="gs://demo: it is a bucket, not a file"):
        files.read_text(files.locate("gs://demo"))


def complaints():
    """What each kind of request says of its failure."""
    buckets._client.cache_clear()
    said = set()
    for request in (files.read_text, files.exists, files.children, lambda path: files.write_text(path, "")):
        with pytest.raises(InputError) as caught:
            request(files.locate("gs://demo/a"))
        said.add(str(caught.value).partition("gs://demo/a: ")[2].partition(". Check the path")[0])
    return said


@pytest.mark.parametrize(
    ("status", "cause"),
    [(401, f"you are not signed in. {buckets._SIGN_IN}"), (403, "403, Ada has no access")],
    ids=["401", "403"],
)
def test_a_refusal_names_its_cause(folder, monkeypatch, status, cause):
    class Refusing(BaseHTTPRequestHandler):
        def do_GET(self):
            self.rfile.read(int(self.headers.get("Content-Length", 0)))
            words = "Ada has no access."
            self.send_response(status)
            self.end_headers()
            self.wfile.write(
                (words if "alt=media" in self.path else json.dumps({"error": {"message": words}})).encode()
            )

        do_POST = do_GET

    with ThreadingHTTPServer(("127.0.0.1", 0), Refusing) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        monkeypatch.setenv("STORAGE_EMULATOR_HOST", f"http://127.0.0.1:{server.server_port}")
        try:
            assert complaints() == {cause}
        finally:
            server.shutdown()


def test_a_server_that_cannot_be_reached_is_named(folder, monkeypatch):
    monkeypatch.setattr(DEFAULT_RETRY, "_timeout", 0)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        monkeypatch.setenv("STORAGE_EMULATOR_HOST", f"http://127.0.0.1:{deaf.getsockname()[1]}")
        assert complaints() == {"Cloud Storage gave no usable answer (ConnectionError)"}
