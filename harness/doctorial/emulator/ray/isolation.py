"""Keeps emulated Ray clusters apart from each other, and from any other on this machine."""

import contextlib
import os
import subprocess
import tempfile
import threading
from collections.abc import Mapping
from pathlib import Path

from doctorial import processes
from doctorial.emulator import names
from doctorial.emulator.apis.metadata import Identity
from doctorial.emulator.failures import NotModelled
from doctorial.emulator.serving import reserved_port
from doctorial.emulator.web import Request, Response

DASHBOARD_PORT, COORDINATOR_PORT, CLOSED_PORT = 8265, 8476, -1
# The keeper sends SIGTERM even when the harness is killed, and would send it to `rm` too.
REMOVE_AT_THE_END = """trap 'trap "" TERM; exec rm -rf "$1"' TERM; echo; while :; do sleep 86400 & wait; done"""


class Ports:
    """The free ports that stand for fixed ones, such as 6379. Each network (a cluster, or a machine) has its own."""

    def __init__(self, held: contextlib.ExitStack) -> None:
        self._real: dict[tuple[str, int], int] = {}
        self._held, self._lock = held, threading.Lock()

    def claim(self, network: str, port: int) -> int:
        with self._lock:
            if (network, port) not in self._real:
                self._real[network, port] = self._held.enter_context(reserved_port())
            return self._real[network, port]

    def find(self, network: str, port: int) -> int | None:
        """`port` may also be the real one, which Ray tells its own processes."""
        with self._lock:
            found = (real for (own, fixed), real in self._real.items() if own == network and port in (fixed, real))
            return next(found, None)

    def direct_curl(self, network: str, home: Path) -> None:
        real = self.claim(network, DASHBOARD_PORT)
        lines = [f"connect-to = {host}:{DASHBOARD_PORT}:127.0.0.1:{real}\n" for host in ("localhost", "127.0.0.1")]
        # At any other address, a node finds its head. The reader finds a port at which nothing listens.
        elsewhere = self.claim(network, CLOSED_PORT) if network == names.READER_MACHINE else real
        lines.append(f"connect-to = :{DASHBOARD_PORT}:127.0.0.1:{elsewhere}\n")
        (home / ".curlrc").write_text("".join(lines))


class ShortPaths:
    """Links to uncontained machines' folders, since Ray's Unix sockets may have paths of only about 100 bytes."""

    def __init__(self, held: contextlib.ExitStack) -> None:
        self._links: dict[str, Path] = {}
        self._folder: Path | None = None
        self._held, self._lock = held, threading.Lock()

    def to(self, folder: str) -> Path:
        with self._lock:
            self._folder = self._folder or self._make_folder()
            if (folder := os.path.realpath(folder)) not in self._links:
                link = self._links[folder] = self._folder / str(len(self._links))
                link.symlink_to(folder)
            return self._links[folder]

    def _make_folder(self) -> Path:
        folder = tempfile.mkdtemp(dir="/tmp", prefix="dr")
        reading, writing = os.pipe()
        launch = processes.detached(Path("/"), {"PATH": os.defpath}, writing, subprocess.DEVNULL)
        remover = processes.Child(["/bin/sh", "-c", REMOVE_AT_THE_END, "sh", folder], launch)
        self._held.callback(remover.stop, 5)
        os.close(writing)
        os.read(reading, 1)  # the trap is set
        os.close(reading)
        return Path(folder)


class Isolation:
    """Answers `pod/_ray_machine.py`, by which Ray on each machine keeps to its own ports and folders."""

    def __init__(self, ssh: Path, identities: Mapping[str, Identity]) -> None:
        self._ssh, self._identities = ssh, identities
        self._held = contextlib.ExitStack()
        self.ports, self._short = Ports(self._held), ShortPaths(self._held)
        self._addresses: dict[str, str] = {}  # by Ray's node id

    def answer(self, request: Request, host: str, question: str) -> Response:
        """The answer as text, which is empty for none."""
        identity = self._identities[machine := request.path.split("/")[2]]
        network, value = identity.network or machine, request.query["value"]
        answer: object = ""
        match question:
            case "claim-port":
                answer = self.ports.claim(network, int(value))
            case "find-port":
                answer = self.ports.find(network, int(value))
            case "ssh":
                answer = self._ssh
            case "short-path":
                answer = self._short.to(value)
            case "claim-node":
                self._addresses[value] = identity.address
            case "find-node":
                answer = self._addresses.get(value)
            case _:
                raise NotModelled(value)
        return Response(body=str(answer or "").encode())

    def close(self) -> None:
        self._held.close()
