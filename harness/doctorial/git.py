"""The one place that starts git."""

import os
import subprocess
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

# A git hook sets these for its own folder. From another, they would make that one the top of the tree.
SET_BY_HOOKS = ("GIT_DIR", "GIT_WORK_TREE")


class Answer(NamedTuple):
    status: int | None  # None if git could not be started, or ran out of time
    output: str
    error: str

    @property
    def ok(self) -> bool:
        return self.status == 0

    @property
    def entries(self) -> list[str]:
        """The output of a command that was given `-z`."""
        return self.output.split("\0")[:-1]


def git(
    folder: Path,
    *arguments: str,
    environment: Mapping[str, str] = os.environ,
    timeout: float | None = None,
    text: str = "",
) -> Answer:
    """Asks git a question, with `text` as its input. It takes no lock that could get in the user's way."""
    try:
        done = subprocess.run(
            ["git", "--no-optional-locks", *arguments],
            cwd=folder,
            env={name: text for name, text in environment.items() if name not in SET_BY_HOOKS},
            input=os.fsencode(text),
            capture_output=True,
            timeout=timeout,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        return Answer(None, "", str(error))
    return Answer(done.returncode, os.fsdecode(done.stdout), os.fsdecode(done.stderr).strip())
