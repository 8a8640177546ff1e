import gzip
import http.client
import io
import json
import os
import random
import socket
import subprocess
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import pytest
from google.api_core import exceptions
from google.auth.credentials import AnonymousCredentials
from google.cloud import storage

from doctorial.emulator.storage import StorageServer

DATA = random.Random(0).randbytes(700_000)


def connect(server):
    return storage.Client("demo", credentials=AnonymousCredentials(), client_options={"api_endpoint": server.url})


@pytest.fixture
def refused():
    return []


@pytest.fixture
def server(tmp_path, monkeypatch, refused):
    with StorageServer(tmp_path / "gcs", refused.append) as server:
        for name, value in server.environment.items():
            monkeypatch.setenv(name, value)
        server.create_bucket("data")
        yield server


@pytest.fixture
def bucket(server):
    return connect(server).bucket("data")


def ask(server, method, path, body=None, **headers):
    connection = http.client.HTTPConnection("127.0.0.1", server.port)
    connection.request(method, path, body, {name.replace("_", "-"): value for name, value in headers.items()})
    response = connection.getresponse()
    with response:
        answer = response.status, response.headers, response.read()
    connection.close()
    return answer


def run_python(code, tmp_path):
    environment = os.environ | {"JAX_PLATFORMS": "cpu", "HOME": str(tmp_path)}
    result = subprocess.run([sys.executable, "-c", code], env=environment, capture_output=True, text=True, timeout=200)
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize("data", [b"", b"\r\n", b"ends with cr\r", b"--\r\n--", DATA], ids=len)
@pytest.mark.parametrize("checksum", ["md5", "crc32c"])
def test_bytes_come_back_unchanged_with_their_checksum(bucket, data, checksum):
    bucket.blob("a").upload_from_string(data, checksum=checksum)
    assert bucket.blob("a").download_as_bytes(checksum=checksum) == data


def test_a_resumable_upload_appears_only_when_whole(bucket):
    with bucket.blob("big").open("wb", chunk_size=256 * 1024) as file:
        file.write(DATA)
        assert not bucket.blob("big").exists()
    assert bucket.blob("big").download_as_bytes() == DATA


def test_a_resumable_upload_reports_its_offset_and_accepts_a_repeated_chunk(server, bucket):
    _, headers, _ = ask(server, "POST", "/upload/storage/v1/b/data/o?uploadType=resumable&name=r")
    place = headers["Location"].removeprefix(server.url)
    assert ask(server, "PUT", place, b"abcd", Content_Range="bytes 0-3/*")[0] == 308
    assert ask(server, "PUT", place, Content_Range="bytes */*")[1]["Range"] == "bytes=0-3"
    assert ask(server, "PUT", place, b"z", Content_Range="bytes 9-9/10")[0] == 400
    assert ask(server, "PUT", place, b"cdef", Content_Range="bytes 2-5/6")[0] == 200
    assert bucket.blob("r").download_as_bytes() == b"abcdef"


def test_an_upload_that_is_cut_short_stores_nothing(server, bucket):
    with socket.create_connection(("127.0.0.1", server.port)) as connection:
        connection.sendall(b"POST /upload/storage/v1/b/data/o?name=cut HTTP/1.1\r\nContent-Length: 9\r\n\r\nabc")
        connection.shutdown(socket.SHUT_WR)
        assert connection.recv(1) == b""
    assert not bucket.blob("cut").exists()


def test_a_chunked_request_is_read(server, bucket):
    assert ask(server, "POST", "/upload/storage/v1/b/data/o?name=c", iter([b"one", b"two"]))[0] == 200
    assert bucket.blob("c").download_as_bytes() == b"onetwo"


def test_a_wrong_checksum_is_refused(bucket):
    blob = bucket.blob("a")
    blob.crc32c = "AAAAAQ=="
    with pytest.raises(exceptions.BadRequest, match="doesn't match"):
        blob.upload_from_string("x", checksum=None)
    assert not blob.exists()


def test_ranges(bucket):
    bucket.blob("a").upload_from_string("0123456789")
    assert bucket.blob("a").download_as_bytes(start=2, end=4) == b"234"
    assert bucket.blob("a").download_as_bytes(start=-3) == b"789"
    assert bucket.blob("a").download_as_bytes(start=8, end=99) == b"89"
    with pytest.raises(exceptions.RequestRangeNotSatisfiable):
        bucket.blob("a").download_as_bytes(start=10)


def test_generation_preconditions(bucket):
    first = bucket.blob("a")
    first.upload_from_string("1", if_generation_match=0)
    with pytest.raises(exceptions.PreconditionFailed):
        bucket.blob("a").upload_from_string("2", if_generation_match=0)
    with pytest.raises(exceptions.NotModified):
        bucket.blob("a").download_as_bytes(if_generation_not_match=first.generation)
    bucket.blob("a").upload_from_string("3", if_generation_match=first.generation)
    with pytest.raises(exceptions.PreconditionFailed):
        bucket.blob("a").delete(if_generation_match=first.generation)
    with pytest.raises(exceptions.NotFound):
        first.download_as_bytes()
    assert bucket.blob("a").download_as_bytes() == b"3"


def test_one_of_many_racing_writers_wins_even_across_servers(server, tmp_path):
    def create(server):
        return ask(server, "POST", "/upload/storage/v1/b/data/o?name=lock&ifGenerationMatch=0", b"x")[0]

    with StorageServer(tmp_path / "gcs") as second, ThreadPoolExecutor(8) as pool:
        assert sorted(pool.map(create, [server, second] * 4)) == [200] + [412] * 7


def test_listing_pages_through_objects_and_prefixes(bucket):
    names = ["a", "d/", "d/1", "d/2", "d/e/3", "d0", "f/1", "z"]
    for name in names:
        bucket.blob(name).upload_from_string(name)
    assert [blob.name for blob in bucket.list_blobs(page_size=3)] == names
    top = bucket.list_blobs(delimiter="/", page_size=1)
    assert ([blob.name for blob in top], top.prefixes, top.page_number) == (["a", "d0", "z"], {"d/", "f/"}, 5)
    inner = bucket.list_blobs(prefix="d/", delimiter="/", page_size=2)
    assert ([blob.name for blob in inner], inner.prefixes) == (["d/", "d/1", "d/2"], {"d/e/"})
    assert [blob.name for blob in bucket.list_blobs(start_offset="d/2", end_offset="d0")] == ["d/2", "d/e/3"]
    assert [blob.name for blob in bucket.list_blobs(match_glob="**/{1,3}")] == ["d/1", "d/e/3", "f/1"]


def test_any_name_is_kept_exactly_and_stays_under_the_root(bucket, tmp_path):
    names = ["../../up", "/lead", "A", "a", "a/b", "sp ace+%41?#", "日本語/" * 60, "x" * 1024, "~x", ".hidden"]
    for name in names:
        bucket.blob(name).upload_from_string(name)
    assert {blob.name: blob.download_as_text() for blob in bucket.list_blobs()} == {name: name for name in names}
    assert len(list((tmp_path / "gcs/v1/data/objects").iterdir())) == len(names)
    with pytest.raises(exceptions.BadRequest):
        bucket.blob("x" * 1025).upload_from_string("")


def test_copy_rewrite_compose_patch_and_batch(bucket):
    one = bucket.blob("one")
    one.metadata = {"k": "v"}
    one.upload_from_string("1")
    assert bucket.copy_blob(one, bucket, "two").metadata == {"k": "v"}
    bucket.blob("three").rewrite(one)
    bucket.blob("all").compose([one, bucket.blob("two"), bucket.blob("three")])
    assert bucket.blob("all").download_as_text() == "111"
    one.metadata = {"more": "w"}
    one.patch()
    assert (one.metadata, one.metageneration, one.download_as_text()) == ({"k": "v", "more": "w"}, 2, "1")
    with bucket.client.batch():
        for name in ("one", "two", "three"):
            bucket.blob(name).delete()
    assert [blob.name for blob in bucket.list_blobs()] == ["all"]


def test_a_gzip_encoded_object_is_read_as_text(bucket):
    blob = bucket.blob("z")
    blob.content_encoding = "gzip"
    blob.upload_from_string(gzip.compress(b"plain"))
    assert bucket.blob("z").download_as_bytes() == b"plain"


def test_buckets(server, bucket):
    client = bucket.client
    server.create_bucket("data")
    with pytest.raises(exceptions.Conflict):
        client.create_bucket("data")
    with pytest.raises(exceptions.NotFound, match="bucket does not exist"):
        client.bucket("absent").blob("a").upload_from_string("")
    with pytest.raises(ValueError, match="Invalid bucket name"):
        server.create_bucket("Bad/Name")
    made = client.create_bucket("more", location="us-east5")
    assert [(b.name, b.location) for b in client.list_buckets()] == [("data", "US"), ("more", "US-EAST5")]
    made.blob("a").upload_from_string("")
    with pytest.raises(exceptions.Conflict):
        made.delete()
    made.delete(force=True)
    assert not made.exists()


def test_objects_survive_a_restart_and_the_port_is_freed(tmp_path, server):
    with StorageServer(tmp_path / "other") as first:
        first.create_bucket("kept")
        connect(first).bucket("kept").blob("a").upload_from_string("still here")
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(("127.0.0.1", first.port))
    with StorageServer(tmp_path / "other") as second:
        assert connect(second).bucket("kept").blob("a").download_as_text() == "still here"


def test_what_is_not_modelled_is_an_error_and_is_reported(bucket, refused):
    with pytest.raises(exceptions.BadRequest, match="not modelled"):
        bucket.get_iam_policy()
    assert refused == ["Cloud Storage: GET /storage/v1/b/data/iam is not modelled by the emulated cluster"]


@pytest.mark.parametrize("body", [b"{", b"[1]", b"{}", b'{"name": 7}'])
def test_a_malformed_request_gets_a_400(server, body):
    status, _, answer = ask(server, "POST", "/storage/v1/b", body)
    assert (status, json.loads(answer)["error"]["code"]) == (400, 400)


def test_a_large_object_is_never_held_in_memory(server):
    megabyte = bytes(1 << 20)
    tracemalloc.start()
    try:
        assert ask(server, "POST", "/upload/storage/v1/b/data/o?name=large", iter([megabyte] * 48))[0] == 200
        connection = http.client.HTTPConnection("127.0.0.1", server.port)
        connection.request("GET", "/storage/v1/b/data/o/large?alt=media")
        response = connection.getresponse()
        assert sum(map(len, iter(lambda: response.read(io.DEFAULT_BUFFER_SIZE), b""))) == 48 << 20
        connection.close()
        assert tracemalloc.get_traced_memory()[1] < 16 << 20
    finally:
        tracemalloc.stop()


def test_tensorstore_epath_and_orbax_work_unchanged(bucket, tmp_path, refused):
    pytest.importorskip("gcsfs")
    run_python(
        """
import numpy as np, orbax.checkpoint as ocp, tensorstore as ts
from etils import epath

store = ts.KvStore.open("gs://data/kv/").result()
stamp = store.write("k", b"0123").result()
assert not store.write("k", b"no", if_equal=b"\\x02").result().generation
assert store.read("k", if_not_equal=stamp.generation).result().state == "unspecified"
assert store.read("absent").result().state == "missing"
assert store.read("k").result().value == b"0123" and store.list().result() == [b"k"]

folder = epath.Path("gs://data/paths")
(folder / "a.txt").write_text("text\\r")
(folder / "big").write_bytes(bytes(6 << 20))
(folder / "a.txt").rename(folder / "b.txt")
assert sorted(path.name for path in folder.iterdir()) == ["b.txt", "big"]
assert (folder / "b.txt").read_bytes() == b"text\\r" and len((folder / "big").read_bytes()) == 6 << 20
folder.rmtree()
assert not folder.exists()

with ocp.CheckpointManager("gs://data/run", options=ocp.CheckpointManagerOptions(max_to_keep=1)) as manager:
    for step in (1, 2):
        manager.save(step, args=ocp.args.StandardSave({"w": np.arange(8) * step}))
with ocp.CheckpointManager("gs://data/run") as manager:
    assert manager.all_steps() == [2]
    assert manager.restore(2, args=ocp.args.StandardRestore({"w": np.arange(8)}))["w"][3] == 6
""",
        tmp_path,
    )
    assert bucket.blob("kv/k").download_as_bytes() == b"0123"
    assert refused == []
