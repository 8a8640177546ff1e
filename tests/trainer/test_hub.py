"""The real Hub clients against a loopback Hub that serves nothing without its token."""

import hashlib
import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest

from trainer.model import hub

TOKEN, COMMIT = "hf_letmein", "a" * 40


class Hub(BaseHTTPRequestHandler):
    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        if self.headers.get("Authorization") != f"Bearer {TOKEN}":
            return self.reply(401, b"{}", {"X-Error-Code": "GatedRepo"})
        path = unquote(urlsplit(self.path).path)
        files = self.server.data_set if "/datasets/" in path else self.server.model
        listed = [
            {"type": "file", "path": name, "size": len(data), "oid": hashlib.sha1(data).hexdigest()}
            for name, data in files.items()
        ]
        if (found := re.search(r"/resolve/[^/]+/(.*)", path)) and found[1] in files:
            return self.reply(200, files[found[1]])
        if re.search(r"/tree/[^/]+/?$", path):
            return self.reply(200, json.dumps(listed).encode())
        if "/paths-info/" in path:
            return self.reply(200, json.dumps([entry for entry in listed if entry["path"] in body]).encode())
        if re.fullmatch(r"/api/\w+/acme/private(/revision/.*)?", path):
            info = {"id": "acme/private", "sha": COMMIT, "siblings": [{"rfilename": name} for name in files]}
            return self.reply(200, json.dumps(info).encode())
        return self.reply(404, b"{}", {"X-Error-Code": "EntryNotFound"})

    do_HEAD = do_POST = do_GET

    def reply(self, status, data, headers=None):
        self.send_response(status)
        usual = {"Content-Length": len(data), "ETag": f'"{hashlib.sha1(data).hexdigest()}"', "X-Repo-Commit": COMMIT}
        for name, value in (usual | (headers or {})).items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(data)

    def log_message(self, *_):
        pass


@pytest.fixture
def private(launch, chats, tmp_path):
    """Runs a command with the loopback Hub, an empty cache and no saved login."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.model = {path.name: path.read_bytes() for path in (Path(hub.__file__).parent / "tiny").iterdir()}
        server.data_set = {path.name: path.read_bytes() for path in chats.iterdir()}
        threading.Thread(target=server.serve_forever, daemon=True).start()
        variables = {
            "HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}",
            "HF_HOME": str(tmp_path / "home"),
            "HF_HUB_CACHE": str(tmp_path / "home" / "hub"),
            "HF_TOKEN": "",
            "HF_HUB_OFFLINE": "0",
            "HF_HUB_DISABLE_TELEMETRY": "1",
            "HF_HUB_DISABLE_XET": "1",
        }
        yield lambda *arguments: launch(*arguments, **variables)[0]
        server.shutdown()


def test_a_gated_model_is_converted_only_with_its_token(private, tmp_path):
    arguments = "convert", "hf_model_path=acme/private", f"base_output_directory={tmp_path}/model"
    status, log = private(*arguments, "hf_access_token=hf_wrong")
    assert (status, "needs hf_access_token" in log, "Traceback" in log) == (2, True, False), log
    status, log = private(*arguments, f"hf_access_token={TOKEN}")
    assert (status, "164,544 parameters" in log, TOKEN in log) == (0, True, False), log


def test_a_gated_data_set_is_read_only_with_its_token_which_is_not_saved(private, base, tmp_path):
    run = "sft", f"load_parameters_path={base}", f"base_output_directory={tmp_path}", "run_name=run", "steps=1"
    status, log = private(*run, "hf_path=acme/private")
    assert (status, "needs hf_access_token" in log, "Traceback" in log) == (2, True, False), log
    status, log = private(*run, "hf_path=acme/private", f"hf_access_token={TOKEN}")
    assert (status, "data: 98 examples" in log, TOKEN in log) == (0, True, False), log
    assert not [path for path in (tmp_path / "run").rglob("*.json*") if TOKEN in path.read_text()]
