"""The marks that finished jobs leave under the bucket prefix."""

from __future__ import annotations

import fnmatch
import hashlib
import json
import re
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from trainer import files
from trainer.errors import InputError

VERSION = 1
_SOURCES = (".py", ".sh", ".toml", ".yaml", ".yml")


def fingerprint(command: Sequence[str], tpu_type: str, runtime_env: Mapping[str, Any], folder: Path) -> str:
    """The same for jobs that would do the same. Other files than sources and named ones, such as logs, do not count."""
    names = {Path(word).as_posix() for word in re.split(r"[\s=,;'\"]+", " ".join(command)) + list(command) if word}
    names.discard(".")
    contents = {}
    for path in folder.rglob("*"):
        relative = path.relative_to(folder)
        places = [place.as_posix() for place in (relative, *relative.parents[:-1])]
        if "__pycache__" in relative.parts or not path.is_file():
            continue
        if path.suffix in _SOURCES or any(fnmatch.filter(places, name) for name in names):
            with path.open("rb") as file:
                contents[places[0]] = hashlib.file_digest(file, "sha256").hexdigest()
    job = [list(command), tpu_type, runtime_env.get("env_vars"), runtime_env.get("pip"), contents]
    return hashlib.sha256(json.dumps(job, sort_keys=True).encode()).hexdigest()[:32]


class Mark:
    def __init__(self, prefix: str, job: str) -> None:
        self.path = files.locate(prefix) / "jobs" / f"{job}.json"

    def read(self) -> str | None:
        """When the job finished, if it has."""
        if not files.exists(self.path):
            return None
        mark = files.read_json(self.path)
        if mark.get("version") != VERSION or "finished" not in mark:
            raise InputError(f"{self.path} is not a mark of version {VERSION}. Upgrade the trainer, or pass --force.")
        return str(mark["finished"])

    def clear(self) -> None:
        if files.exists(self.path):
            with files.explained("delete", self.path):
                self.path.unlink()

    def write(self, tpu_type: str, restarts: int) -> None:
        """Mark the job as finished. The command is left out, since it may hold a token."""
        finished = f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}"
        files.write_json(self.path, {"version": VERSION, "finished": finished, "tpu": tpu_type, "restarts": restarts})
