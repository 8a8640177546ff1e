"""Running `gcloud`, `ray` and jobs' commands."""

from __future__ import annotations

import json
import shlex
import shutil
import subprocess
from collections.abc import Mapping, Sequence
from typing import IO, Any

from trainer.cluster.entry import INSTALL
from trainer.errors import Failure, InputError

_ADVICE = {"gcloud": "Install the Google Cloud CLI.", "ray": f"{INSTALL}, and activate that environment."}
# A watcher in the command's own process group ends that group once standard input closes.
_END_WITH_PARENT = 'exec 3<&0 </dev/null; ({ read -r _ <&3; kill -s KILL 0; } >/dev/null 2>&1 &); exec "$@" 3<&-'


class ProgramFailed(Failure):
    """A program ended with an error."""

    def __init__(self, command: Sequence[str], said: str) -> None:
        self.said = "\n".join(said.strip().splitlines()[-8:])
        super().__init__(f"`{shlex.join(command)[:200]}` failed:\n{self.said}")


def find(program: str) -> str:
    if (path := shutil.which(program)) is None:
        raise InputError(f"`{program}` is not on PATH. {_ADVICE[program]}")
    return path


def run(program: str, *arguments: object) -> int:
    """Run a program on this terminal, and return its exit status."""
    status = subprocess.run([find(program), *map(str, arguments)]).returncode
    return status if status >= 0 else 128 - status


def output(program: str, *arguments: object) -> str:
    words = list(map(str, arguments))
    done = subprocess.run(
        [find(program), *words], stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace"
    )
    if done.returncode:
        raise ProgramFailed([program, *words], done.stderr or done.stdout)
    return done.stdout


def gcloud_json(*arguments: object) -> Any:
    return json.loads(output("gcloud", *arguments, "--format=json"))


def as_command(words: Sequence[str]) -> list[str]:
    """One word with spaces in it is a line for a shell."""
    return ["bash", "-c", words[0]] if len(words) == 1 and len(words[0].split()) > 1 else list(words)


class ChildProcess:
    """A process that ends, with its descendants, at `close` or when this one dies, even by SIGKILL."""

    def __init__(self, command: Sequence[str], log: IO[bytes], environment: Mapping[str, str] | None = None) -> None:
        self.process = subprocess.Popen(
            ["/bin/sh", "-c", _END_WITH_PARENT, "sh", *command],
            stdin=subprocess.PIPE,
            stdout=log,
            stderr=log,
            env=environment,
            start_new_session=True,
        )

    def close(self) -> None:
        assert self.process.stdin
        self.process.stdin.close()
        self.process.kill()
        self.process.wait()
