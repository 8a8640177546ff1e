"""Joins the caller of a stand-in to a command on a terminal, as `ssh -tt` does."""

from __future__ import annotations

import contextlib
import os
import select
import termios
from collections.abc import Callable, Sequence

from doctorial.emulator.ray.machines import Machine
from doctorial.emulator.stand_ins.call import POLL_SECONDS, Call


def converse(call: Call, machine: Machine, words: Sequence[str], record: Callable[[bytes], object] = len) -> int:
    """The command's status. If the caller goes first, the terminal hangs up."""
    ours, theirs = os.openpty()
    try:
        termios.tcsetwinsize(theirs, (24, 120))
        os.set_blocking(ours, False)
        child = machine.on_terminal(words, os.ttyname(theirs))
        call.send(b"t")
        typed = b""
        while True:
            status = child.poll()
            ready = select.select([ours] if typed else [ours, call.fileno()], [], [], POLL_SECONDS)[0]
            if call.fileno() in ready:
                typed = call.typed()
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
