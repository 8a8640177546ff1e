"""Let tensorstore, which moves Orbax's arrays, sign in with credentials that it cannot read.

It reads a user's login and a service account's key. With another file, such as workload identity's, it asks the
machine's metadata server for tokens. So this process serves it those of the file, which google-auth makes and renews.
"""

from __future__ import annotations

import functools
import json
import os
import secrets
import threading
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any

from etils import epath

from trainer import files
from trainer.errors import InputError

_READ_BY_TENSORSTORE = ("authorized_user", "service_account")
_SCOPES = ["https://www.googleapis.com/auth/cloud-platform"]
_ACCOUNT = "/computeMetadata/v1/instance/service-accounts/default/"


@functools.cache
def share_with_tensorstore() -> None:
    """Call it before the first array goes to or from a bucket: tensorstore chooses its credentials once."""
    # Not through `locate`: it is no data, and a Ray job that rested on a host's own file would never be skipped.
    path = epath.Path(os.environ.get("GOOGLE_APPLICATION_CREDENTIALS") or _gcloud_file()).expanduser()
    if "GOOGLE_AUTH_TOKEN_FOR_TESTING" in os.environ or not path.is_file():
        return
    kind = files.read_json(path).get("type")
    if kind in _READ_BY_TENSORSTORE:
        return
    if kind == "external_account_authorized_user":  # tensorstore takes it for a user's login, and so asks nobody
        raise InputError(
            f"{path} is a workforce login, which Orbax cannot use. Run `gcloud auth application-default login` "
            "again with --impersonate-service-account."
        )
    import tensorstore
    from google.auth.exceptions import GoogleAuthError

    try:
        (token := token_source())()
    except GoogleAuthError as error:
        raise InputError(f"{path} gives no token: {error}. Sign in again, or check what the file names.") from None
    # A flag, since the variable GCE_METADATA_ROOT would also lead other clients and child processes here.
    tensorstore.parse_tensorstore_flags(["trainer", f"--tensorstore_gce_metadata_root={serve(token)}"])
    if any(map(os.environ.get, ("http_proxy", "all_proxy", "ALL_PROXY"))):  # curl would use it even for loopback
        direct = os.environ.get("no_proxy") or os.environ.get("NO_PROXY")
        if direct != "*":
            os.environ["no_proxy"] = f"{direct},127.0.0.1" if direct else "127.0.0.1"


def _gcloud_file() -> str:
    return f"{os.environ.get('CLOUDSDK_CONFIG') or '~/.config/gcloud'}/application_default_credentials.json"


def token_source() -> Callable[[], dict[str, Any]]:
    """A function that gives a current token of the application default credentials, as a metadata server words it."""
    import google.auth
    import requests
    from google.auth.transport.requests import Request
    from requests.adapters import HTTPAdapter, Retry

    # Neither google-auth nor tensorstore tries an exchange again, and one that fails would end a long run.
    retry = Retry(4, backoff_factor=0.5, status_forcelist=(429, 500, 502, 503, 504), allowed_methods=None)
    session = requests.Session()
    for scheme in ("http://", "https://"):
        session.mount(scheme, HTTPAdapter(max_retries=retry))
    request = Request(session)
    credentials: Any = google.auth.default(_SCOPES, request)[0]

    def token() -> dict[str, Any]:
        if not credentials.valid:
            credentials.refresh(request)
        seconds = (credentials.expiry.replace(tzinfo=UTC) - datetime.now(UTC)).total_seconds()
        return {"access_token": credentials.token, "token_type": "Bearer", "expires_in": max(int(seconds), 1)}

    return token


def serve(token: Callable[[], dict[str, Any]]) -> str:
    """Serves tokens until the process ends. Other users can reach the port, so the address has a secret path."""
    from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

    from google.auth.exceptions import GoogleAuthError

    secret = secrets.token_hex(16)

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            first, _, rest = self.path.removeprefix("/").partition("/")
            if not secrets.compare_digest(first.encode(), secret.encode()):
                self._answer(403, "")
            elif f"/{rest}" != f"{_ACCOUNT}token":
                self._answer(200, json.dumps({"email": "default", "scopes": _SCOPES}))
            else:
                try:
                    self._answer(200, json.dumps(token()))
                except GoogleAuthError as error:
                    self._answer(401, f"your credentials give no token: {error}")

        def _answer(self, status: int, text: str) -> None:
            self.send_response(status)
            self.send_header("Content-Length", str(len(body := text.encode())))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_: Any) -> None:
            """The request's line holds the secret."""

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, name="tokens", daemon=True).start()
    return f"127.0.0.1:{server.server_port}/{secret}"
