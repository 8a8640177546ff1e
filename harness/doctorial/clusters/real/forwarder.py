"""A loopback server that stands between a page's tools and an API. It adds no credentials: callers bring their own."""

import contextlib
import http.client
import io
import json
import re
import select
import socket
import ssl
import threading
from base64 import b64encode
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from email.message import Message
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, unquote, urlsplit

from doctorial.clusters.real.local_user import is_from_this_user
from doctorial.emulator.serving import Acceptor
from doctorial.emulator.web import Body
from doctorial.tools.gcloud import override_name

CONNECT_SECONDS, FETCH_SECONDS = 30.0, 150.0  # Compute Engine holds a wait for an operation for two minutes
CHUNK = 1 << 16
# These describe one connection, so they are not passed on to the next.
OWN_HEADERS = frozenset(
    ["connection", "content-length", "expect", "host", "keep-alive", "proxy-authorization", "te", "transfer-encoding"]
)
NOT_YET = (BlockingIOError, ssl.SSLWantReadError, ssl.SSLWantWriteError)
SYSTEM_ROOTS = ("/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/cert.pem")
CERTIFICATE = re.compile(r"-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----")

Headers = list[tuple[str, str]]  # a name may come twice, as Impersonate-Group and Warning do


class Unreachable(Exception):
    """The API gave no answer. If the request `was_sent`, it may still have been carried out."""

    def __init__(self, message: str, *, was_sent: bool) -> None:
        super().__init__(message)
        self.was_sent = was_sent


@dataclass(frozen=True)
class Request:
    method: str
    target: str  # the path and the query
    headers: Headers = field(default_factory=list)
    body: bytes = b""
    is_abandoned: Callable[[], bool] = lambda: False  # whether the caller has stopped waiting for the reply

    @property
    def path(self) -> str:
        return self.target.partition("?")[0]

    @property
    def query(self) -> dict[str, str]:
        return dict(parse_qsl(self.target.partition("?")[2]))

    def header(self, name: str) -> str:
        return next((value for key, value in self.headers if key.lower() == name.lower()), "")

    def with_header(self, name: str, value: str) -> "Request":
        others = [(key, text) for key, text in self.headers if key.lower() != name.lower()]
        return replace(self, headers=[*others, (name, value)])


@dataclass(frozen=True)
class Reply:
    status: int
    headers: Headers
    body: bytes

    def json(self) -> dict[str, Any]:
        """Empty unless the body is a JSON object."""
        with contextlib.suppress(ValueError):
            if isinstance(found := json.loads(self.body), dict):
                return found
        return {}


@dataclass(frozen=True)
class Stream:
    """A reply that is passed on as it comes, such as a watch or a log."""

    response: http.client.HTTPResponse
    connection: socket.socket


@dataclass(frozen=True)
class Tunnel:
    """A connection that is to change protocol, as for exec and port-forward. Even its reply has yet to be read."""

    connection: socket.socket


Answer = Reply | Stream | Tunnel


def json_reply(status: int, value: object) -> Reply:
    return Reply(status, [("Content-Type", "application/json")], json.dumps(value).encode())


class Upstream:
    """An API at `url`, reached through the proxy that `environment` names for it."""

    def __init__(self, url: str, environment: Mapping[str, str], authority: str = "") -> None:
        """`authority` is the certificate to trust, in PEM, in place of this machine's."""
        self.url, self._place, self._environment, self._authority = url, urlsplit(url), environment, authority
        self._context: ssl.SSLContext | None = None

    def fetch(self, request: Request) -> Reply:
        """The whole reply, not compressed. Raises Unreachable."""
        with self._send(request.with_header("Accept-Encoding", "identity")) as connection, self._reading():
            connection.settimeout(FETCH_SECONDS)
            with _response(connection, request) as response:
                return Reply(response.status, response.getheaders(), response.read())

    def stream(self, request: Request) -> Stream | Tunnel:
        """Raises Unreachable."""
        connection = self._send(request)
        if request.header("Upgrade"):
            return Tunnel(connection)
        with contextlib.ExitStack() as on_failure, self._reading():
            on_failure.enter_context(connection)
            connection.settimeout(FETCH_SECONDS)
            response = _response(connection, request)
            connection.settimeout(None)  # a watch may say nothing for hours
            on_failure.pop_all()
        return Stream(response, connection)

    @contextlib.contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except (OSError, http.client.HTTPException) as error:
            raise Unreachable(f"the connection to {self._place.netloc} was lost: {error}", was_sent=True) from None

    def _send(self, request: Request) -> socket.socket:
        try:
            client = self._client()
            client.connect()
        except (OSError, ValueError, http.client.HTTPException) as error:
            raise Unreachable(f"Unable to connect to {self._place.netloc}: {error}", was_sent=False) from None
        with contextlib.ExitStack() as on_failure, self._reading():
            on_failure.callback(client.close)
            client.putrequest(request.method, self._place.path.rstrip("/") + request.target, skip_accept_encoding=True)
            for name, value in _passed_on(request.headers):
                client.putheader(name, value)
            client.putheader("Connection", "Upgrade" if request.header("Upgrade") else "close")
            if request.body or request.method in ("POST", "PUT", "PATCH"):
                client.putheader("Content-Length", str(len(request.body)))
            client.endheaders(request.body)
            on_failure.pop_all()
        connection: socket.socket = client.sock
        return connection

    def _client(self) -> http.client.HTTPConnection:
        from requests.utils import should_bypass_proxies

        place, variables = self._place, {name.lower(): text for name, text in self._environment.items()}
        if place.scheme == "http":
            return http.client.HTTPConnection(place.netloc, timeout=CONNECT_SECONDS)
        proxy = variables.get("https_proxy", "")
        if not proxy or should_bypass_proxies(self.url, without_proxy(variables)["no_proxy"]):
            return http.client.HTTPSConnection(place.netloc, timeout=CONNECT_SECONDS, context=self._trust())
        via = urlsplit(proxy if "://" in proxy else f"http://{proxy}")
        login = b64encode(unquote(f"{via.username}:{via.password or ''}").encode()).decode()
        client = http.client.HTTPSConnection(
            via.hostname or "", via.port or 80, timeout=CONNECT_SECONDS, context=self._trust()
        )
        client.set_tunnel(place.netloc, headers={"Proxy-Authorization": f"Basic {login}"} if via.username else {})
        return client

    def _trust(self) -> ssl.SSLContext:
        if not self._context:
            self._context = ssl.create_default_context(cadata=self._authority or trusted_roots(self._environment))
            self._context.verify_flags &= ~ssl.VERIFY_X509_STRICT  # which older clusters' certificates do not meet
        return self._context


def google_api(api: str, environment: Mapping[str, str]) -> Upstream:
    return Upstream(environment.get(override_name(api)) or f"https://{api}.googleapis.com/", environment)


def without_proxy(environment: Mapping[str, str]) -> dict[str, str]:
    """The variables that keep calls to loopback away from a proxy."""
    hosts = (environment.get("no_proxy") or environment.get("NO_PROXY") or "").split(",")
    if hosts != ["*"]:  # which means every host only while it stands alone
        hosts += ["127.0.0.1", "localhost"]
    return dict.fromkeys(["no_proxy", "NO_PROXY"], ",".join(dict.fromkeys(filter(None, hosts))))


def trusted_roots(environment: Mapping[str, str]) -> str:
    """The certificates, in PEM, that this machine's tools trust."""
    import certifi

    own = environment.get("SSL_CERT_FILE")
    usual = [*SYSTEM_ROOTS, ssl.get_default_verify_paths().cafile, certifi.where()]
    added = [environment.get(name) for name in ("CLOUDSDK_CORE_CUSTOM_CA_CERTS_FILE", "REQUESTS_CA_BUNDLE")]
    paths = [own, *added] if own else [*usual, *added]
    found: list[str] = []
    for path in filter(None, paths):
        with contextlib.suppress(OSError):
            found += CERTIFICATE.findall(Path(path).read_text("latin-1"))
    return "".join(f"{one}\n" for one in dict.fromkeys(found))


class Forwarder:
    """Serves `answer` on loopback, to this user alone, until closed."""

    def __init__(self, answer: Callable[[Request], Answer], tls: ssl.SSLContext | None = None) -> None:
        self.answer, self._tls = answer, tls
        listener = socket.create_server(("127.0.0.1", 0), backlog=512)
        self.port: int = listener.getsockname()[1]
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.port}/"
        self._acceptor = Acceptor(listener, self._serve)

    def close(self) -> None:
        self._acceptor.close()

    def _serve(self, connection: socket.socket) -> None:
        with contextlib.suppress(OSError, http.client.HTTPException):  # either side may hang up at any time
            if not is_from_this_user(connection):
                return
            # Wrapping empties a socket, and the acceptor needs its own to end the connection.
            own = self._tls.wrap_socket(connection.dup(), server_side=True) if self._tls else connection.dup()
            with own:
                Handler(own, ("127.0.0.1", 0), self)  # type: ignore[arg-type]


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: Any

    def respond(self) -> None:
        body = io.BufferedReader(Body(self.rfile, _by_lower_name(self.headers))).read()
        request = Request(self.command, self.path, self.headers.items(), body, self._is_abandoned)
        try:
            answer = self.server.answer(request)
        except Unreachable as error:  # in both Google's shape and Kubernetes'
            problem = {"code": 502, "message": str(error)}
            status = {"kind": "Status", "apiVersion": "v1", "status": "Failure"}
            answer = json_reply(502, {**status, **problem, "error": problem})
        if isinstance(answer, Reply):
            self._begin(answer.status, answer.headers, ("Content-Length", str(len(answer.body))))
            self.wfile.write(answer.body)
            return
        with answer.connection:
            if isinstance(answer, Stream):
                self._pass_on(answer)
            else:
                self.close_connection = True
                _splice(self.connection, answer.connection)

    do_GET = do_HEAD = do_POST = do_PUT = do_PATCH = do_DELETE = do_OPTIONS = respond

    def log_message(self, format: str, *args: Any) -> None:
        """The harness's console is not a place for an access log."""

    def _is_abandoned(self) -> bool:
        """A caller sends nothing while it waits, except to hang up."""
        return bool(select.select([self.connection], [], [], 0)[0])

    def _begin(self, status: int, headers: Headers, *own: tuple[str, str]) -> None:
        self.send_response_only(status)
        for name, value in (*_passed_on(headers), *own):
            self.send_header(name, value)
        self.end_headers()

    def _pass_on(self, stream: Stream) -> None:
        with stream.response as response:
            if response.length is not None:
                self._begin(response.status, response.getheaders(), ("Content-Length", str(response.length)))
                self.wfile.write(response.read())
                return
            self._begin(response.status, response.getheaders(), ("Transfer-Encoding", "chunked"))
            with _ended_with(self.connection, stream.connection):
                while data := response.read1(CHUNK):
                    self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))
            self.wfile.write(b"0\r\n\r\n")


@contextlib.contextmanager
def _ended_with(caller: socket.socket, upstream: socket.socket) -> Iterator[None]:
    """Ends a read from `upstream` when `caller` hangs up, which a quiet watch would otherwise never notice."""
    woken, wake = socket.socketpair()

    def wait() -> None:
        with contextlib.suppress(OSError):
            if woken not in select.select([caller, woken], [], [])[0]:
                socket.socket.shutdown(upstream, socket.SHUT_RDWR)  # beneath TLS, which another thread is reading

    thread = threading.Thread(target=wait, daemon=True)
    thread.start()
    with woken:
        try:
            with wake:
                yield
        finally:
            thread.join()


def _splice(one: socket.socket, other: socket.socket) -> None:
    """Copies both ways until either side ends. One thread does it, since TLS may not be used from two."""
    peers, unsent = {one: other, other: one}, {one: b"", other: b""}
    for end in peers:
        end.setblocking(False)
    is_open = True
    while is_open or any(unsent.values()):
        readers = [end for end, peer in peers.items() if is_open and not unsent[peer]]
        readable, writable, _ = select.select(readers, [end for end in peers if unsent[end]], [])
        for end in writable:
            with contextlib.suppress(*NOT_YET):
                unsent[end] = unsent[end][end.send(unsent[end]) :]
        for end in readable:
            with contextlib.suppress(*NOT_YET):
                unsent[peers[end]] = end.recv(CHUNK)  # more than a TLS record, so none of it stays behind unseen
                is_open = is_open and bool(unsent[peers[end]])


def _response(connection: socket.socket, request: Request) -> http.client.HTTPResponse:
    response = http.client.HTTPResponse(connection, method=request.method)
    response.begin()
    return response


def _passed_on(headers: Headers) -> Headers:
    return [(name, value) for name, value in headers if name.lower() not in OWN_HEADERS]


def _by_lower_name(headers: Message) -> dict[str, str]:
    return {name.lower(): value for name, value in headers.items()}
