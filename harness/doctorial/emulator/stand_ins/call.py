"""One call of a stand-in, as its handler sees it, and how handlers are declared."""

from __future__ import annotations

import os
import re
import socket
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from threading import Event
from typing import Protocol, TypeVar

from doctorial.emulator.failures import NotModelled
from doctorial.emulator.project_names import ProjectNames
from doctorial.emulator.stand_ins.client import namespace
from doctorial.machine import Machine, machine_of
from doctorial.machine.this_computer import THIS_COMPUTER
from doctorial.results.ledger import Ledger
from doctorial.shell import IN_BACKGROUND
from doctorial.tools import Parsed

DESCRIPTOR = re.compile(r"/dev/std(?:in|out|err)|/(?:dev|proc/self)/fd/([0-9]{1,9})")
POLL_SECONDS = 0.025
Service = TypeVar("Service")


class CloudView(Protocol):
    """What every command sees of the emulated project. It asks for a service by its class, so must import that."""

    folder: Path
    ledger: Ledger
    project_names: ProjectNames
    closing: Event
    is_apart: bool  # it plays a real cluster, for a harness in another process

    @property
    def only_admits(self) -> bool: ...

    def service(self, kind: type[Service]) -> Service: ...


@dataclass(frozen=True)
class Handler:
    """Any flag that is neither `modelled` nor `ignored` is refused. Ignored ones go in the ledger as not checked."""

    function: Callable[[Call], int | None]
    modelled: str = ""
    ignored: str = ""
    if_not_run: str = ""  # flags that are ignored too when workloads are only admitted


@dataclass(frozen=True)
class StandIn:
    handlers: Mapping[str, Handler]  # by subcommands, such as "workload create"
    error_prefix: str
    modelled: str = ""  # for every handler
    ignored: str = ""


class Call:
    """client.py describes the messages. Anything here raises ConnectionError once the caller has gone."""

    parsed: Parsed
    says_yes = False  # to its questions, in place of the reader

    def __init__(self, cloud: CloudView, connection: socket.socket) -> None:
        self.cloud, self._connection = cloud, connection
        self.ledger, self.service = cloud.ledger, cloud.service
        self.tool, *self.words = os.fsdecode(self.receive()).split("\0")
        self._namespace, terminal, folder, *variables = os.fsdecode(self.receive()).split("\0")
        self.folder = Path(folder)  # as the caller sees it
        self.has_terminal = terminal[0] == "1"  # as its input
        self.environment = dict(variable.partition("=")[::2] for variable in variables)
        self.is_in_foreground = terminal[1] == "1" and IN_BACKGROUND not in self.environment

    @property
    def name(self) -> str:
        return " ".join([self.tool, *self.parsed.path])

    @cached_property
    def machine(self) -> Machine:
        """The caller's. Processes that are not contained have this computer's files, and spell their paths so."""
        if self._namespace == os.fsdecode(namespace()):
            return THIS_COMPUTER
        if machine := machine_of(self._namespace):
            return machine
        raise NotModelled(f"giving `{self.tool}` a file from within a mount namespace of the page's own")

    def path(self, name: str | Path) -> Path:
        """How the harness reaches what the caller means by `name`. Ask again below it, in case of links."""
        if DESCRIPTOR.fullmatch(str(name)):
            raise NotModelled(f"{name} as a file of `{self.tool}`", "Use an ordinary file.")
        return self.machine.outside(str(self.folder / name))

    def read(self, name: str) -> bytes:
        """A file of the caller's, which may also be its input or a `<(...)`."""
        if (found := DESCRIPTOR.fullmatch(name)) and (found[1] or name == "/dev/stdin"):
            return b"".join(self.input(int(found[1] or 0)))
        return self.path(name).read_bytes()

    def write(self, data: bytes) -> None:
        self.send(b"1", data)

    def say(self, text: str) -> None:
        self.write(os.fsencode(text + "\n"))

    def complain(self, *lines: str) -> None:
        self.send(b"2", os.fsencode("".join(line + "\n" for line in lines if line)))

    def table(self, rows: Sequence[Sequence[object]]) -> None:
        widths = [max(len(str(cell)) for cell in column) for column in zip(*rows, strict=True)]
        self.say("\n".join("   ".join(map(str.ljust, map(str, row), widths)).rstrip() for row in rows))

    def ask(self, prompt: str, stream: bytes = b"2") -> str | None:
        """The line that is typed, or None at the end of the input."""
        self.send(stream, os.fsencode(prompt))
        if self.says_yes:
            self.send(stream, b"y\n")
            self.ledger.note("replaced", f"the question of `{self.tool}`", "answered with yes")
            return "y"
        self.send(b"l")
        line = self.receive()
        return os.fsdecode(line).strip() if line else None

    def input(self, descriptor: int = 0) -> Iterator[bytes]:
        while True:
            self.send(b"r", b"%d" % descriptor)
            if not (chunk := self.receive()):
                return
            yield chunk

    def fileno(self) -> int:
        return self._connection.fileno()

    def pause(self) -> None:
        """Wait a moment, within a loop that watches something."""
        if self.cloud.closing.wait(POLL_SECONDS):
            raise ConnectionError
        try:
            self._connection.recv(1, socket.MSG_DONTWAIT)
        except BlockingIOError:
            return
        raise ConnectionError

    def send(self, kind: bytes, data: bytes = b"") -> None:
        self._connection.sendall(kind + len(data).to_bytes(4) + data)

    def receive(self) -> bytes:
        return self._exactly(int.from_bytes(self._exactly(4)))

    def _exactly(self, size: int) -> bytes:
        data = b""
        while len(data) < size:
            if not (more := self._connection.recv(size - len(data))):
                raise ConnectionError
            data += more
        return data
