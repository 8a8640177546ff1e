"""A stand-in's requests to the address that its caller's settings name, as the real tool would send them.

Only a cluster that is started apart follows such settings. On the default one, a page's stray kubeconfig or variable
must not lead a stand-in to somebody's real server.
"""

import contextlib
import http.client
import json
import socket
import ssl
from concurrent.futures import ThreadPoolExecutor
from typing import Any
from urllib.parse import urlsplit

from doctorial.emulator import names
from doctorial.emulator.failures import Failure, NotModelled
from doctorial.emulator.stand_ins.call import Call
from doctorial.emulator.web import ApiError
from doctorial.tools.gcloud import override_name

JSON = "application/json"


def is_redirected(call: Call, service: str) -> bool:
    return bool(call.environment.get(override_name(service)))


def google_api(call: Call, service: str, method: str, path: str, body: object = None) -> dict[str, Any]:
    """For a service that `is_redirected`. `path` begins with the API's version."""
    return exchange(call, method, call.environment[override_name(service)] + path, body)


def exchange(
    call: Call, method: str, url: str, body: object, *, authority: str = "", content_type: str = JSON
) -> dict[str, Any]:
    """The JSON that comes back, or an ApiError. `authority` is the certificate to trust, in place of the usual ones."""
    parts = urlsplit(url)
    if not call.cloud.is_apart or parts.hostname not in ("127.0.0.1", "localhost"):
        raise NotModelled(f"talking to another server, {parts.hostname},")
    headers = {"Authorization": f"Bearer {names.ACCESS_TOKEN}", "Content-Type": content_type, "Accept": JSON}
    try:
        with contextlib.closing(_connection(call, parts.scheme, parts.netloc, authority)) as connection:
            target = f"{parts.path}?{parts.query}".removesuffix("?")
            connection.request(method, target, None if body is None else json.dumps(body).encode(), headers)
            status, text = _await_answer(call, connection)
    except (OSError, http.client.HTTPException) as error:
        raise Failure(f"Unable to connect to the server: {error}") from None
    try:
        answer = json.loads(text or b"{}")
    except ValueError:
        raise ApiError(max(status, 400), text.decode(errors="replace").strip()) from None
    if status >= 400:
        raise ApiError(status, answer.get("error", answer).get("message", ""))  # Google's shape, or Kubernetes'
    return answer


def _connection(call: Call, scheme: str, address: str, authority: str) -> http.client.HTTPConnection:
    if scheme == "http":
        return http.client.HTTPConnection(address)
    roots = None if authority else call.environment.get("SSL_CERT_FILE")
    return http.client.HTTPSConnection(
        address, context=ssl.create_default_context(cafile=roots, cadata=authority or None)
    )


def _await_answer(call: Call, connection: http.client.HTTPConnection) -> tuple[int, bytes]:
    """A server may hold a request for long. It sees the connection end if the caller goes, as with the real tool."""

    def read() -> tuple[int, bytes]:
        response = connection.getresponse()
        return response.status, response.read()

    with (
        ThreadPoolExecutor(1) as pool,
        socket.fromfd(connection.sock.fileno(), socket.AF_INET, socket.SOCK_STREAM) as line,
    ):
        answer = pool.submit(read)
        try:
            while not answer.done():
                call.pause()
        finally:
            with contextlib.suppress(OSError):
                line.shutdown(socket.SHUT_RDWR)
        return answer.result()
