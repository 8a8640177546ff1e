"""Puts the stand-ins' executables in a folder, and answers their calls from threads of the harness."""

from __future__ import annotations

import secrets
import shlex
import socket
import sys
from collections.abc import Callable
from pathlib import Path

from doctorial.emulator import names
from doctorial.emulator.programs import write_script
from doctorial.emulator.serving import Acceptor
from doctorial.emulator.stand_ins.call import Call, CloudView

CLIENT = Path(__file__).with_name("client.py")


def client_command(folder: Path, tool: str) -> str:
    return shlex.join([sys.executable, "-I", "-S", str(CLIENT), str(folder / ".address"), tool])


class CommandServer:
    """On a loopback port, since a Unix socket's path must be short. A key keeps the machine's other users out."""

    def __init__(self, cloud: CloudView, folder: Path, run: Callable[[Call], int]) -> None:
        self._cloud, self._run, self._key = cloud, run, secrets.token_hex(16).encode()
        self.around: Callable[[Call, Callable[[Call], int]], int] = lambda call, run: run(call)
        self._address = folder / ".address"
        for tool in names.CLOUD_TOOLS:
            write_script(folder / tool, f'exec {client_command(folder, tool)} "$@"')
        for tool in [names.RAY_SSH, *names.REFUSED_ON_NODES.split()]:
            write_script(folder / ".on-nodes" / tool, f'exec {client_command(folder, tool)} "$@"')
        self._address.touch(0o600)
        listener = socket.create_server(("127.0.0.1", 0))
        self._address.write_bytes(b"%d %s" % (listener.getsockname()[1], self._key))
        self._acceptor = Acceptor(listener, self._serve)

    def close(self) -> None:
        self._address.unlink(missing_ok=True)
        self._acceptor.close()

    def _serve(self, connection: socket.socket) -> None:
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        if not secrets.compare_digest(connection.recv(len(self._key), socket.MSG_WAITALL), self._key):
            return
        call = Call(self._cloud, connection)
        try:
            status = self.around(call, self._run)
        except ConnectionError:
            return
        except Exception as error:  # a fault of ours must not pass, nor show the page's author our stack
            message = f"this use of {call.tool} is not modelled by the emulated cluster ({error!r})"
            self._cloud.ledger.unmodelled.append(message)
            call.complain(f"doctorial: {message}")
            status = 1
        call.send(b"x", b"%d" % status)
