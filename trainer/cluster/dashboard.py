"""The head's dashboard, which also serves the Jobs API. It is reached through `ray dashboard`, an ssh tunnel."""

from __future__ import annotations

import http.client
import json
import os
import socket
import tempfile
import time
import urllib.request
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from trainer.cluster import machines, programs
from trainer.cluster.configs import Cluster
from trainer.errors import Failure, InputError

PORT = 8265
WRONG_TOKEN = (
    "the cluster does not accept this machine's token. Copy ~/.ray/auth_token from the machine that started it, "
    "or set RAY_AUTH_TOKEN."
)
_SECONDS_TO_CONNECT = 120


class Tunnel(NamedTuple):
    address: str
    forwarder: programs.ChildProcess


def get(address: str, path: str) -> Any:
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        with direct.open(urllib.request.Request(address + path, headers=_credentials()), timeout=30) as reply:
            return json.load(reply)
    except (OSError, ValueError, http.client.HTTPException) as error:
        if getattr(error, "code", None) in (401, 403):
            raise Failure(WRONG_TOKEN) from None
        raise Failure(f"the dashboard at {address} does not answer ({error}).") from None


def _credentials() -> dict[str, str]:
    """The token that `ray up` gave the cluster, from where Ray's own clients look for it."""
    if os.environ.get("RAY_AUTH_MODE", "").lower() == "disabled":
        return {}
    file = Path(os.environ.get("RAY_AUTH_TOKEN_PATH") or "~/.ray/auth_token").expanduser()
    token = (os.environ.get("RAY_AUTH_TOKEN") or (file.read_text() if file.is_file() else "")).strip()
    return {"Authorization": f"Bearer {token}"} if token.isprintable() and token else {}


def _free_port(port: int) -> int:
    """ssh only warns of a busy port, and requests would then go to whatever holds it."""
    with socket.socket() as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            probe.bind(("127.0.0.1", port))
        except OSError as error:
            raise InputError(f"cannot use port {port}: {error.strerror}. Pass another --port, or 0 for any.") from None
        return port or probe.getsockname()[1]


@contextmanager
def tunnel(cluster: Cluster, port: int = 0) -> Iterator[Tunnel]:
    port = _free_port(port)
    machines.require_head(cluster)
    address = f"http://127.0.0.1:{port}"
    command = [programs.find("ray"), "dashboard", str(cluster.path), "--port", str(port)]
    with tempfile.TemporaryFile() as log, closing(programs.ChildProcess(command, log)) as forwarder:
        deadline = time.monotonic() + _SECONDS_TO_CONNECT
        while not is_reachable(address):
            if forwarder.process.poll() is not None or time.monotonic() > deadline:
                log.seek(0)
                said = "\n".join(log.read().decode(errors="replace").splitlines()[-8:])
                raise Failure(
                    f"cannot reach the dashboard of {cluster.name}. Try ssh-head, or restart-cluster. "
                    f"`ray dashboard` said:\n{said}"
                )
            time.sleep(0.2)
        yield Tunnel(address, forwarder)


def is_reachable(address: str) -> bool:
    try:
        get(address, "/api/authentication_mode")  # which needs no token
    except Failure:
        return False
    return True


def hold_open(cluster: Cluster, port: int) -> None:
    with tunnel(cluster, port) as (address, forwarder):
        print(f"the dashboard of {cluster.name} is at {address}\nfor `ray job`: export RAY_ADDRESS={address}")
        print("for the browser's token: ray get-auth-token")
        print("press Ctrl-C to close it")
        forwarder.process.wait()
    if any(vm.is_running_head for vm in machines.vms(cluster)):
        raise Failure(f"the connection to {cluster.name} was lost. Run the command again.")
    print(f"{cluster.name} has stopped.")
