"""The Ray actor that runs a job's command on one host of a slice."""

from __future__ import annotations

import contextlib
import os
import subprocess
import tempfile

from trainer.cluster.programs import ChildProcess

_CHUNK = 1 << 20


class Host:
    """Runs the command in a new process, so that each attempt gets the chips afresh. It dies with the actor."""

    def start(self, command: list[str], variables: dict[str, str]) -> None:
        self._log, self._offset = tempfile.TemporaryFile("a+b"), 0  # noqa: SIM115
        self._command = ChildProcess(command, self._log, os.environ | variables)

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
