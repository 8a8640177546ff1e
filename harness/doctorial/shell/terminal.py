"""A program on a terminal of its own, which ends with the harness."""

from __future__ import annotations

import contextlib
import fcntl
import os
import pwd
import shutil
import signal
import sys
import termios
import threading
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pexpect

from doctorial.errors import Refusal
from doctorial.machine import Machine
from doctorial.processes.activity import family

if TYPE_CHECKING:
    from psutil import Process

ROWS, COLUMNS = 50, 200
TIOCGPTPEER = 0x5441  # Linux: opens the other end of a terminal
# A fork in one thread must not catch another's descriptors before they are marked as not inherited.
_FORKING = threading.Lock()


def find_bash(environment: Mapping[str, str]) -> str:
    if bash := shutil.which("bash", path=environment.get("PATH")):
        return bash
    raise Refusal("bash was not found on PATH", fix="Install bash 5 or newer.")


def login_variables() -> dict[str, str]:
    """What logging in sets. A reader always has these, though a container or a CI job may not."""
    try:
        user = pwd.getpwuid(os.getuid())
    except KeyError:
        return {}
    return {"USER": user.pw_name, "LOGNAME": user.pw_name, "HOME": user.pw_dir}


class _Spawn(pexpect.spawn):
    """pexpect closes every other descriptor, but the keeper needs its socket."""

    def __init__(self, command: list[str], descriptor: int, **options: Any) -> None:
        self.descriptor = descriptor
        super().__init__(command[0], command[1:], **options)
        self.delaybeforesend = None
        self.ptyproc.delayafterclose = 0  # type: ignore[attr-defined]

    def _spawnpty(self, args: list[str], **options: Any) -> Any:
        with _FORKING:
            os.set_inheritable(self.descriptor, True)
            return super()._spawnpty(args, pass_fds=[self.descriptor], **options)  # type: ignore[misc]


class Terminal:
    def __init__(
        self, machine: Machine, command: Sequence[str], folder: Path, environment: Mapping[str, str], *, linger: bool
    ) -> None:
        self.machine = machine

        def launch(keeper: list[str], descriptor: int) -> pexpect.spawn:
            variables = {**login_variables(), **environment}
            self.pty = _Spawn(keeper, descriptor, cwd="/", env=variables, dimensions=(ROWS, COLUMNS))
            return self.pty

        self.child = machine.start(command, launch, folder=str(folder), linger=linger)

    def fileno(self) -> int:
        return self.pty.child_fd

    def type(self, text: str) -> None:
        with contextlib.suppress(OSError):
            self.pty.send(text.encode(errors="surrogateescape"))

    def settings(self) -> list[Any]:
        """As from `termios.tcgetattr`."""
        return termios.tcgetattr(self.fileno())

    def has_blocked_reader(self) -> bool:
        """Whether a program sleeps in a read of the terminal. Only Linux tells, and needs no /proc for it.

        It lets one reader in at a time, and turns away another that will not wait. Asking for no bytes takes none.
        """
        if sys.platform != "linux":
            return False
        with contextlib.suppress(OSError):
            theirs = fcntl.ioctl(self.fileno(), TIOCGPTPEER, os.O_RDONLY | os.O_NOCTTY | os.O_NONBLOCK | os.O_CLOEXEC)
            try:
                os.read(theirs, 0)
            except BlockingIOError:
                return True
            finally:
                os.close(theirs)
        return False

    def foreground(self) -> list[Process]:
        """The processes of the command that has the terminal. That is the shell itself for one of its builtins."""
        found = []
        for process in family(self.child):
            with contextlib.suppress(OSError):
                if os.getpgid(process.pid) == os.tcgetpgrp(self.fileno()):
                    found.append(process)
        return found

    def signal_foreground(self, number: signal.Signals) -> None:
        with contextlib.suppress(OSError):
            if (group := os.tcgetpgrp(self.fileno())) > 0 and group != self.pty.pid:
                os.killpg(group, number)

    def close(self) -> None:
        self.child.stop()
        self.pty.close()
