"""Puts the stand-ins' executables in a folder, and answers their calls from threads of the harness."""

import shlex
import socket
import sys
from collections.abc import Callable
from pathlib import Path

from doctorial.emulator import names
from doctorial.emulator.programs import write_script
from doctorial.emulator.serving import serve_with_key
from doctorial.emulator.stand_ins.call import Call, CloudView

CLIENT = Path(__file__).with_name("client.py")


def client_command(folder: Path, tool: str) -> str:
    return shlex.join([sys.executable, "-I", "-S", str(CLIENT), str(folder / ".address"), tool])


class CommandServer:
    """On a loopback port, since a Unix socket's path must be short."""

    def __init__(self, cloud: CloudView, folder: Path, run: Callable[[Call], int]) -> None:
        self._cloud, self._run = cloud, run
        self.around: Callable[[Call, Callable[[Call], int]], int] = lambda call, run: run(call)
        self._address = folder / ".address"
        for tool in names.CLOUD_TOOLS:
            write_script(folder / tool, f'exec {client_command(folder, tool)} "$@"')
        for tool in [names.RAY_SSH, *names.REFUSED_ON_NODES.split()]:
            write_script(folder / ".on-nodes" / tool, f'exec {client_command(folder, tool)} "$@"')
        self._acceptor = serve_with_key(self._address, self._serve)

    def close(self) -> None:
        self._address.unlink(missing_ok=True)
        self._acceptor.close()

    def _serve(self, connection: socket.socket) -> None:
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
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
