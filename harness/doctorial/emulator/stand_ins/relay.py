"""Joins the caller of a stand-in to commands on a VM, by pipes or by a terminal."""

import contextlib
import os
import select
import tempfile
import termios
from collections.abc import Callable, Sequence
from pathlib import Path

from doctorial.emulator.stand_ins.call import POLL_SECONDS, Call
from doctorial.processes import Child


def relay_folder(cloud: Path) -> Path:
    """Every pod, VM and container has it in view, at the same path."""
    (cloud / "relay").mkdir(exist_ok=True)
    return cloud / "relay"


class Relay(contextlib.ExitStack):
    """`pipes` are named pipes for the two streams. A command opens them itself, so its keeper does not hold them."""

    def __init__(self, call: Call) -> None:
        super().__init__()
        self._call, self._reading = call, {}
        folder = Path(self.enter_context(tempfile.TemporaryDirectory(dir=relay_folder(call.cloud.folder))))
        self._held_open = self.enter_context(contextlib.ExitStack())
        self.pipes = [folder / "1", folder / "2"]
        for pipe in self.pipes:
            os.mkfifo(pipe)
            self.callback(os.close, descriptor := os.open(pipe, os.O_RDONLY | os.O_NONBLOCK))
            self._reading[descriptor] = pipe.name.encode()
            self._held_open.callback(os.close, os.open(pipe, os.O_WRONLY))

    def until_done(self, children: Sequence[Child], record: Callable[[bytes], object]) -> list[int]:
        """Their statuses, once they have ended and, as with ssh, nothing in the background still holds a stream."""
        while self._reading:
            if all(child.poll() is not None for child in children):
                self._held_open.close()
            if not select.select(list(self._reading), [], [], POLL_SECONDS)[0]:
                self._call.pause()
            for pipe, stream in list(self._reading.items()):
                with contextlib.suppress(BlockingIOError):
                    if data := os.read(pipe, 1 << 16):
                        record(data)
                        self._call.send(stream, data)
                    else:
                        del self._reading[pipe]
        return [child.poll() or 0 for child in children]


def converse(call: Call, start: Callable[[int], Child], record: Callable[[bytes], object] = len) -> int:
    """As `ssh -tt`: the status of what `start` runs on a terminal, which hangs up if the caller goes first."""
    ours, theirs = os.openpty()
    try:
        termios.tcsetwinsize(theirs, (24, 120))
        os.set_blocking(ours, False)
        child = start(theirs)
        call.send(b"t")
        typed = b""
        while True:
            status = child.poll()
            ready = select.select([ours] if typed else [ours, call.fileno()], [], [], POLL_SECONDS)[0]
            if call.fileno() in ready:
                typed = call.receive()
            with contextlib.suppress(BlockingIOError):
                typed = typed[os.write(ours, typed) :] if typed else b""
            if ours in ready:
                record(output := os.read(ours, 1 << 16))
                call.write(output)
            elif status is not None:
                return status
    finally:
        os.close(ours)
        os.close(theirs)
