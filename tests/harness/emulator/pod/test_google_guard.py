"""No client in a pod reaches Google. The pods run in a network that has loopback alone, in case a guard is broken."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

APART = ["unshare", "--user", "--map-current-user", "--keep-caps", "--net"]
ROOT = Path(__file__).parents[4]
READER = """
import fcntl, http.server, json, os, pathlib, socket, struct, sys, threading

assert [name for _, name in socket.if_nameindex()] == ["lo"]
fcntl.ioctl(socket.socket(), 0x8914, struct.pack("16sH22x", b"lo", 1))  # SIOCSIFFLAGS, IFF_UP
from doctorial.clusters.emulated import EmulatedCluster
from tests.harness.emulator.reader import Reader

proxied, (folder, contain), (files, script) = [], sys.argv[1:], json.load(sys.stdin)

class Proxy(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        proxied.append(self.path)
        self.send_error(502)
    do_CONNECT = do_POST = do_GET

proxy = http.server.HTTPServer(("127.0.0.1", 0), Proxy)
threading.Thread(target=proxy.serve_forever, daemon=True).start()
proxies = dict.fromkeys(["http_proxy", "https_proxy"], f"http://127.0.0.1:{proxy.server_port}")
open_session = EmulatedCluster.open
EmulatedCluster.open = lambda self, *words: open_session(self, *words[:2], words[2] | proxies, *words[3:])
reader = Reader(pathlib.Path(folder, "project"), pathlib.Path(folder, "scratch"), contain=contain)
try:
    reader.write(files | {"calls.sh": script})
    reader.submit('[ "$TPU_WORKER_ID" = 1 ] || sh calls.sh', "$SLICE --base-docker-image $BASE_IMAGE")
    log = reader.ended().logs["host-0"].read_text()
    print(json.dumps({"gaps": reader.session.unmodelled(), "proxied": proxied, "log": log}))
finally:
    reader.session.close()
"""

STAND_INS = {
    "grpc/__init__.py": "",
    "grpc/_channel.py": "class Channel:\n def __init__(self, target): print('reached', target)",
}
TUNNEL = "c = http.client.HTTPConnection(os.environ['https_proxy'][7:]); c.set_tunnel('d.googleapis.com'); c.connect()"
CALLS = [
    ("""python -c 'import socket; socket.create_connection(("a.googleapis.com", 443))'""", "a.googleapis.com"),
    ("""python -c 'import socket; socket.socket().connect(("169.254.169.254", 80))'""", "169.254.169.254"),
    ("""python -c 'import urllib.request as u; u.urlopen("https://B.googleapis.com./v1")'""", "b.googleapis.com"),
    ("""python -c 'import grpc._channel as c; c.Channel("dns:///c.googleapis.com:443")'""", "c.googleapis.com by gRPC"),
    (f'python -c "import http.client, os; {TUNNEL}"', "d.googleapis.com"),
    ("curl -s -H 'Metadata-Flavor: Google' http://metadata.google.internal/", "metadata.google.internal by curl"),
    ("curl -sO https://e.googleapis.com/file", "e.googleapis.com by curl"),
    ("""python -m venv v; v/bin/python -c 'import socket; socket.gethostbyname("f.googleapis.com")'""", "f.googleapis"),
]


@pytest.mark.parametrize("contain", ["always", "never"])
def test_each_call_to_google_is_a_gap_and_no_proxy_sees_it(namespaces, tmp_path, contain):
    if not (shutil.which("curl") and shutil.which("unshare")) or subprocess.run([*APART, "true"]).returncode:
        pytest.skip("needs curl, and a network namespace")
    script = [f"{command} && echo reached" for command, _ in CALLS]
    script += [
        "curl -s -d scope=https://www.googleapis.com/auth/x http://example.test/",
        "getent hosts www.googleapis.com",
    ]
    done = subprocess.run(
        [*APART, sys.executable, "-c", READER, tmp_path, contain],
        input=json.dumps([STAND_INS, "\n".join([*script, "true"])]),
        cwd=ROOT,
        capture_output=True,
        text=True,
        timeout=280,
    )
    assert done.returncode == 0, done.stderr
    seen = json.loads(done.stdout)
    assert len(seen["gaps"]) == len(CALLS), seen
    assert [subject for gap, (_, subject) in zip(seen["gaps"], CALLS, strict=True) if subject not in gap] == []
    assert seen["proxied"] == ["http://example.test/"]
    assert "reached" not in seen["log"]
    assert ("127.95.0.1" in seen["log"]) == (contain == "always")


def test_with_tensorflow_installed_epath_marks_a_new_folder_as_tensorflow_would(reader):
    pytest.importorskip("etils")
    program = "from etils import epath; p = epath.Path('gs://demo-bucket/a'); p.mkdir(parents=True); print(p.is_dir())"
    reader.write({"tensorflow/__init__.py": "", "folders.py": program})
    first = '[ "$TPU_WORKER_ID" = 1 ] || python3 folders.py'
    assert reader.outputs(first, "$SLICE --base-docker-image $BASE_IMAGE")[0] == ["True"]


def test_a_program_that_no_hook_reaches_and_that_fails_to_connect_is_a_gap(reader):
    reader.submit("echo 'Error: dial tcp: connect to storage.googleapis.com:443 refused'; exit 1")
    assert "tried to reach storage.googleapis.com" in reader.ended().reason
