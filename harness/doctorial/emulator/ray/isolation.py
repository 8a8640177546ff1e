"""What `pod/_ray_machine.py` asks of the emulator, so that Ray on one machine keeps to its own ports and folders."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path

from doctorial.emulator.apis.metadata import Identity
from doctorial.emulator.failures import NotModelled
from doctorial.emulator.ray.network import Ports, ShortPaths
from doctorial.emulator.web import Request, Response


class Isolation:
    def __init__(self, ssh: Path, identities: Mapping[str, Identity]) -> None:
        self._ssh, self._identities = ssh, identities
        self.ports, self._short = Ports(), ShortPaths()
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
        self.ports.close()
        self._short.close()
