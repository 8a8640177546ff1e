"""Checkpoints in a bucket that demands a token, with the credentials that tensorstore cannot read."""

import json
import os
import ssl
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path
from urllib.error import HTTPError
from urllib.parse import parse_qs
from urllib.request import ProxyHandler, build_opener

import pytest
import trustme

from doctorial.emulator.storage.api import Api
from doctorial.emulator.storage.store import Store
from doctorial.emulator.web import ApiError, WebServer, error_response, json_response
from trainer.checkpoints import credentials
from trainer.errors import InputError

COMMANDS = """
import os
from urllib.request import urlopen

from orbax.checkpoint._src.path import gcs_utils

from trainer import convert
from trainer.config.loading import load
from trainer.errors import InputError

gcs_utils._get_storage_control_client = lambda: None  # its gRPC client has no endpoint setting


def run(*arguments):
    convert.main(load(convert.Config, arguments))


run("hf_model_path=doctorial-tiny", "base_output_directory=gs://demo/base")
urlopen(os.environ["STORAGE_EMULATOR_HOST"] + "/expire")
run("load_parameters_path=gs://demo/base/0/items", "base_output_directory=exported")
urlopen(os.environ["STORAGE_EMULATOR_HOST"] + "/deny-arrays")
try:
    run("hf_model_path=doctorial-tiny", "base_output_directory=gs://demo/other")
except InputError as error:
    print(error)
"""


class Google:
    """GitHub's identity, Google's two token services, and a bucket that takes only the service account's tokens."""

    def __init__(self, folder):
        store = Store(folder)
        store.create_bucket("demo")
        self.storage = Api(store, print)
        self.seconds, self.issued, self.expired, self.outages = 3600, 0, 0, 0
        self.denies_arrays, self.proxied = False, []
        self.server = WebServer(self.answer, 0)
        self.url = f"http://localhost:{self.server.port}"
        self.authority, tls = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.authority.issue_cert("localhost").configure_cert(tls)
        self.iam = WebServer(self.answer, 0, tls)  # google-auth impersonates only over HTTPS

    def answer(self, request):
        bearer = request.headers.get("authorization", "").removeprefix("Bearer ")
        if not request.target.startswith("/"):
            self.proxied.append(request.target)
        elif request.path == "/expire":
            self.expired = self.issued
            return json_response({})
        elif request.path == "/deny-arrays":
            self.denies_arrays = True
            return json_response({})
        elif request.path == "/oidc" and bearer == "of-the-job":
            return json_response({"value": "from-github"})
        elif request.path == "/sts" and self.outages:
            self.outages -= 1
            return json_response({}, 503)
        elif request.path == "/sts" and parse_qs(request.body.read().decode())["subject_token"] == ["from-github"]:
            return json_response({"access_token": "federated", "expires_in": 3600})
        elif request.path.endswith(":generateAccessToken") and bearer == "federated":
            self.issued += 1
            end = datetime.now(UTC) + timedelta(seconds=self.seconds)
            return json_response({"accessToken": f"ya29.{self.issued}", "expireTime": f"{end:%Y-%m-%dT%H:%M:%SZ}"})
        elif bearer.startswith("ya29.") and int(bearer.removeprefix("ya29.")) > self.expired:
            if self.denies_arrays and request.method == "POST" and "ocdbt" in request.target:
                return error_response(ApiError(403, "The account lacks storage.objects.create."))
            return self.storage.answer(request)
        return error_response(ApiError(401, "Invalid Credentials"))

    def write_account(self, path, job="of-the-job"):
        """The file that google-github-actions/auth leaves."""
        source = {"url": f"{self.url}/oidc", "headers": {"Authorization": f"Bearer {job}"}}
        account = {
            "type": "external_account",
            "audience": "//iam.googleapis.com/locations/global/workloadIdentityPools/pool/providers/github",
            "subject_token_type": "urn:ietf:params:oauth:token-type:jwt",
            "token_url": f"{self.url}/sts",
            "service_account_impersonation_url": f"https://localhost:{self.iam.port}/v1/projects/-/serviceAccounts"
            "/ci@demo-project.iam.gserviceaccount.com:generateAccessToken",
            "credential_source": source | {"format": {"type": "json", "subject_token_field_name": "value"}},
        }
        path.write_text(json.dumps(account))


@pytest.fixture
def google(tmp_path, monkeypatch):
    google = Google(tmp_path / "gcs")
    google.write_account(tmp_path / "account.json")
    google.authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    variables = {
        "REQUESTS_CA_BUNDLE": str(tmp_path / "ca.pem"),
        "GOOGLE_APPLICATION_CREDENTIALS": str(tmp_path / "account.json"),
        "GOOGLE_CLOUD_PROJECT": "demo-project",
        "GCE_METADATA_ROOT": google.url.removeprefix("http://"),
        "TENSORSTORE_GCS_BACKEND": "gcs",
        "no_proxy": "localhost",
        **dict.fromkeys(("STORAGE_EMULATOR_HOST", "TENSORSTORE_GCS_HTTP_URL"), google.url),
        **dict.fromkeys(("http_proxy", "https_proxy"), google.url),  # so that no request leaves this machine
    }
    for name, text in variables.items():
        monkeypatch.setenv(name, text)
    monkeypatch.delenv("GOOGLE_AUTH_TOKEN_FOR_TESTING", raising=False)
    yield google
    google.server.close()
    google.iam.close()


def get(address):
    with build_opener(ProxyHandler({})).open(f"http://{address}") as answer:
        return json.load(answer)


def test_workload_identity_saves_and_restores_beyond_the_life_of_a_token(google, tmp_path):
    google.seconds = 30  # every client renews a token that is so near its end
    root = Path(__file__).parents[2]
    environment = os.environ | {"PYTHONPATH": str(root), "JAX_PLATFORMS": "cpu"}
    command = [sys.executable, "-c", COMMANDS]
    done = subprocess.run(command, env=environment, cwd=tmp_path, capture_output=True, text=True, timeout=200)
    said = done.stdout + done.stderr
    assert done.returncode == 0, said
    exported, original = (
        folder / "model.safetensors" for folder in (tmp_path / "exported", root / "trainer/model/tiny")
    )
    assert exported.read_bytes() == original.read_bytes()
    assert "cannot write gs://demo/other/0/items: PERMISSION_DENIED" in said
    assert "lacks storage.objects.create" in said
    assert "ya29." not in said
    assert google.proxied == []


def test_a_token_is_kept_for_its_life_and_given_only_at_the_secret_address(google):
    google.outages = 1
    address, path = credentials.serve(credentials.token_source()), "computeMetadata/v1/instance/service-accounts"
    first, second = (get(f"{address}/{path}/default/token") for _ in range(2))
    assert (first["access_token"], second["access_token"], google.outages) == ("ya29.1", "ya29.1", 0)
    assert 3500 < first["expires_in"] <= 3600
    with pytest.raises(HTTPError, match="403"):
        get(f"{address.partition('/')[0]}/{path}/default/token")


def test_credentials_that_give_no_token_say_why(google, tmp_path):
    google.write_account(tmp_path / "account.json", job="of-a-job-that-ended")
    with pytest.raises(InputError, match=r"account\.json gives no token.*subject token"):
        credentials.share_with_tensorstore.__wrapped__()


@pytest.mark.parametrize(
    ("kind", "is_served"),
    [("authorized_user", False), ("service_account", False), ("impersonated_service_account", True)],
)
def test_gcloud_s_own_file_is_served_only_if_tensorstore_cannot_read_it(google, tmp_path, monkeypatch, kind, is_served):
    (tmp_path / "application_default_credentials.json").write_text(json.dumps({"type": kind}))
    monkeypatch.delenv("GOOGLE_APPLICATION_CREDENTIALS")
    monkeypatch.setenv("CLOUDSDK_CONFIG", str(tmp_path))
    monkeypatch.setattr(credentials, "token_source", lambda: dict)
    monkeypatch.setattr("tensorstore.parse_tensorstore_flags", (flags := []).append)
    credentials.share_with_tensorstore.__wrapped__()
    assert bool(flags) == is_served


def test_a_workforce_login_is_refused_by_name(google, tmp_path):
    (tmp_path / "account.json").write_text(json.dumps({"type": "external_account_authorized_user"}))
    with pytest.raises(InputError, match="workforce login"):
        credentials.share_with_tensorstore.__wrapped__()
