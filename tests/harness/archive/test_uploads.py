"""Uploads with what a CI job has: workload identity's file, and no permission to delete."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qs

REAL = "{kind: real, project: my-project, location: us-east5-a, cluster: c, tpu_type: v5p-16, max_chip_hours: 1"


def test_a_profile_s_upload_finishes_one_that_was_cut_short_elsewhere(site, bucket):
    site.write("clusters: {lab: {kind: local, archive: 'gs://logs/ci'}}", "doctorial.yaml")
    site.step("echo hello")
    manifest = f"ci/{site.run(cluster='lab').report['pages'][0]['run']}/manifest.json"
    whole = bucket.names()
    bucket.disk.delete("logs", manifest)
    assert "uploaded to" in site.command("runs", "upload", "--cluster", "lab").said
    assert bucket.names() == whole
    assert "No run waits" in site.command("runs", "upload", "--cluster", "lab").said


def test_each_profile_s_bucket_gets_only_its_own_runs(site, bucket):
    site.write("clusters: {ci: {kind: emulated, archive: 'gs://logs/ci'}, tpu: {kind: local}}", "doctorial.yaml")
    site.step("true")
    runs = {name: site.run("page.md", "--archive", ".doctorial/runs", cluster=name) for name in ("ci", "tpu", "local")}
    assert "names no bucket" in site.command("runs", "upload", "--cluster", "tpu").said
    assert site.command("runs", "upload", "--cluster", "ci").status == 0
    site.write(f"clusters: {{tpu: {REAL}, bucket: logs}}}}", "doctorial.yaml")
    assert site.command("runs", "upload", "--cluster", "tpu").status == 0
    assert [name.removesuffix("/manifest.json") for name in bucket.names("manifest.json")] == [
        f"ci/{runs['ci'].report['pages'][0]['run']}",
        f"doctorial/runs/{runs['tpu'].report['pages'][0]['run']}",
    ]


class Google(BaseHTTPRequestHandler):
    """The two token services of workload identity, and a bucket that refuses to replace an object."""

    def do_GET(self):
        if self.path.startswith("/oidc"):
            return self.answer(200, {"value": "from-github"})
        if "/o/" in self.path:
            return self.answer(200 if "report.html" in self.path else 404, {})
        return self.answer(200, {})

    def do_POST(self):
        body, token = self.rfile.read(int(self.headers["Content-Length"])), self.headers["Authorization"]
        if self.path == "/sts" and parse_qs(body.decode())["subject_token"] == ["from-github"]:
            return self.answer(200, {"access_token": "federated", "expires_in": 3600})
        if token != "Bearer federated" or b'/report.html"' in body[:400]:
            return self.answer(403, {})
        self.server.uploads.append(body)
        return self.answer(200, {})

    def answer(self, status, body):
        self.send_response(status)
        self.send_header("Content-Length", str(len(data := json.dumps(body).encode())))
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *_):
        pass


def test_workload_identity_s_file_is_enough_and_an_object_that_is_there_need_not_be_replaced(site, monkeypatch):
    with HTTPServer(("127.0.0.1", 0), Google) as google:
        google.uploads, url = [], f"http://127.0.0.1:{google.server_port}"
        account = {
            "type": "external_account",
            "audience": "//iam.googleapis.com/projects/1/locations/global/workloadIdentityPools/pool/providers/github",
            "subject_token_type": "urn:ietf:params:oauth:token-type:jwt",
            "token_url": f"{url}/sts",
            "credential_source": {
                "url": f"{url}/oidc",
                "format": {"type": "json", "subject_token_field_name": "value"},
            },
        }
        monkeypatch.setenv("GOOGLE_APPLICATION_CREDENTIALS", str(site.write(json.dumps(account), "gha-creds.json")))
        for name in ("API_ENDPOINT_OVERRIDE", "https_proxy", "http_proxy"):  # so that no request leaves this machine
            monkeypatch.setenv(name, url)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        threading.Thread(target=google.serve_forever, args=[0.02], daemon=True).start()
        site.step("echo hello")
        outcome = site.run("page.md", "--archive", "gs://logs/ci")
        google.shutdown()
    assert (outcome.status, outcome.report["pages"][0]["archive"][:12]) == (0, "gs://logs/ci"), outcome.said
    assert b"manifest.json" in google.uploads[-1]
