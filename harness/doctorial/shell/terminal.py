"""A program on a terminal of its own, which ends with the harness."""

import contextlib
import os
import pwd
import shutil
import signal
import threading
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pexpect

from doctorial.errors import Refusal
from doctorial.processes import Child

ROWS, COLUMNS = 50, 200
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
    def __init__(self, command: Sequence[str], folder: Path, environment: Mapping[str, str], *, linger: bool) -> None:
        def launch(keeper: list[str], descriptor: int) -> pexpect.spawn:
            variables = {**login_variables(), **environment}
            self.pty = _Spawn(keeper, descriptor, cwd=str(folder), env=variables, dimensions=(ROWS, COLUMNS))
            return self.pty

        self.child = Child(command, launch, linger=linger)

    def fileno(self) -> int:
        return self.pty.child_fd

    def type(self, text: str) -> None:
        with contextlib.suppress(OSError):
            self.pty.send(text.encode(errors="surrogateescape"))

    def signal_foreground(self, number: signal.Signals) -> None:
        with contextlib.suppress(OSError):
            if (group := os.tcgetpgrp(self.fileno())) > 0 and group != self.pty.pid:
                os.killpg(group, number)

    def close(self) -> None:
        self.child.stop()
        self.pty.close()
