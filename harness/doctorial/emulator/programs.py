"""Small helpers for running and writing programs."""

import os
import shutil
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from doctorial import processes

BASH = shutil.which("bash") or "bash"
# The reader is as good as in Docker's group, so the page goes on in the same shell.
NEWGRP = 'case "$*" in docker | "- docker") ;; *) exec /usr/bin/newgrp "$@";; esac\n[ -t 0 ] || exec bash'


def capture(
    command: Sequence[str], folder: Path, environment: Mapping[str, str], timeout: float
) -> tuple[int | None, str]:
    """The command's status, or None if it ran out of time, and all its output."""
    with tempfile.TemporaryFile() as output:
        child = processes.Child(command, processes.detached(folder, environment, output, output))
        try:
            status = child.wait(timeout)
        finally:
            child.stop(0)
        output.seek(0)
        return status, os.fsdecode(output.read())


def write_script(path: Path, line: str) -> None:
    """A `sh` script, because a Python `#!` line breaks on a long path or one with spaces."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.unlink(missing_ok=True)
    path.write_bytes(os.fsencode(f"#!/bin/sh\n{line}\n"))
    path.chmod(0o755)


def writing_to(pipes: Sequence[Path], command: Sequence[str]) -> list[str]:
    """A command that opens two named pipes as its output streams, and then becomes `command`."""
    return ["/bin/sh", "-c", 'exec >"$1" 2>"$2"; shift 2; exec "$@"', "sh", *map(str, pipes), *command]
