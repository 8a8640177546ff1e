"""The cluster's API server on loopback. It listens only once somebody has been told its address."""

import base64
import secrets
import threading
from collections.abc import Callable

from doctorial.emulator.certificates import loopback_certificate
from doctorial.emulator.failures import Failure, NotModelled
from doctorial.emulator.gke.api.changes import Sender
from doctorial.emulator.gke.api.routes import Routes
from doctorial.emulator.gke.scheduler import Scheduler
from doctorial.emulator.stand_ins.call import POLL_SECONDS
from doctorial.emulator.web import ApiError, Request, Response, WebServer, json_response
from doctorial.results.ledger import Ledger

REASONS = {400: "BadRequest", 401: "Unauthorized", 403: "Forbidden", 404: "NotFound", 409: "Conflict", 422: "Invalid"}


def reason_for(error: ApiError) -> str:
    return "AlreadyExists" if error.message.endswith("already exists") else REASONS.get(error.status, "InternalError")


class ControlPlane:
    def __init__(self, scheduler: Scheduler, ledger: Ledger, key: str = "", port: int = 0) -> None:
        """`key` and `port` are those of a kept cluster, whose kubeconfigs hold them."""
        self.routes, self._ledger, self._closing = Routes(scheduler, ledger), ledger, scheduler.closing
        self.key, self.port = key or secrets.token_hex(16), port
        self._lock = threading.Lock()
        self._servers: dict[str, WebServer] = {}
        if port:
            self.url()

    def url(self) -> str:
        """For the page's kubeconfig. Clients send no token without TLS, so a key in the path keeps other users out."""
        with self._lock:
            if "plain" not in self._servers:
                self._servers["plain"] = WebServer(self._answer_with_key, self.port)
            self.port = self._servers["plain"].port
        return f"http://127.0.0.1:{self.port}/{self.key}"

    def is_at(self, url: str) -> bool:
        return url.endswith(f"/{self.key}")

    def serve_tls(self, screen: Callable[[Request], None]) -> tuple[str, str]:
        """As GKE does. Returns the endpoint and the certificate for the cluster's description."""
        tls, certificate = loopback_certificate()
        self._servers["tls"] = server = WebServer(lambda request: self._answer(request, screen), tls=tls)
        return f"127.0.0.1:{server.port}", base64.b64encode(certificate.encode()).decode()

    def close(self) -> None:
        for server in self._servers.values():
            server.close()

    def _answer_with_key(self, request: Request) -> Response:
        key, slash, rest = request.path[1:].partition("/")
        if not secrets.compare_digest(key.encode(), self.key.encode()):
            return _status(ApiError(401, "Unauthorized"))
        request.path = slash + rest
        return self._answer(request, lambda _: None)

    def _answer(self, request: Request, screen: Callable[[Request], None]) -> Response:
        try:
            screen(request)
            return self.routes.answer(request, Sender(self._pause))
        except NotModelled as refusal:
            self._ledger.unmodelled.append(str(refusal))
            return _status(ApiError(400, str(refusal)))
        except Failure as failure:
            return _status(ApiError(400, failure.message))
        except ApiError as error:
            return _status(error)
        except (LookupError, TypeError, ValueError, AttributeError) as error:
            return _status(ApiError(400, f"Invalid request: {error!r}"))

    def _pause(self) -> None:
        if self._closing.wait(POLL_SECONDS):
            raise ConnectionError


def _status(error: ApiError) -> Response:
    details = {"status": "Failure", "message": error.message, "reason": reason_for(error), "code": error.status}
    return json_response({"apiVersion": "v1", "kind": "Status", "metadata": {}, **details}, error.status)
