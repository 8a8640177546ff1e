"""The Ray actor that runs a job's command on one host of a slice."""

from __future__ import annotations

import contextlib
import os
import subprocess
import tempfile
from pathlib import Path

from trainer import path_log
from trainer.cluster.programs import ChildProcess

_CHUNK = 1 << 20


class Host:
    """Runs the command in a new process, so that each attempt gets the chips afresh. It dies with the actor."""

    def start(self, command: list[str], variables: dict[str, str]) -> None:
        self._log, self._offset = tempfile.TemporaryFile("a+b"), 0  # noqa: SIM115
        self._paths = tempfile.NamedTemporaryFile("r", prefix="trainer-paths-")  # noqa: SIM115
        self._command = ChildProcess(command, self._log, os.environ | variables | {path_log.VARIABLE: self._paths.name})

    def uses(self) -> list[path_log.Use]:
        """Once the command has ended. Paths in the job's folder are relative to it, and scratch files are left out."""
        with self._paths:
            uses = path_log.parse(self._paths.read())
        uses = [use._replace(path=use.path.removeprefix(f"{Path.cwd()}/")) for use in uses]
        return [use for use in uses if not use.path.startswith(f"{tempfile.gettempdir()}/")]

    def read(self) -> tuple[list[str], int | None]:
        """New lines of output, and with the last of them the exit status."""
        status = None
        if os.fstat(self._log.fileno()).st_size - self._offset < _CHUNK:
            with contextlib.suppress(subprocess.TimeoutExpired):
                status = self._command.process.wait(0.5)
                self._command.close()
        data = os.pread(self._log.fileno(), _CHUNK, self._offset)
        if len(data) == _CHUNK:
            data, status = data[: data.rfind(b"\n") + 1] or data, None
        elif status is None:
            data = data[: data.rfind(b"\n") + 1]
        self._offset += len(data)
        lines = [line.decode(errors="replace") for line in data.splitlines()]
        return lines, status if status is None or status >= 0 else 128 - status
