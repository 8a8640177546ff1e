"""The marks that finished jobs leave under the bucket prefix."""

from __future__ import annotations

import fnmatch
import hashlib
import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from trainer import files
from trainer.errors import InputError

VERSION = 1
_SOURCES = (".py", ".sh", ".toml", ".yaml", ".yml")


def fingerprint(command: Sequence[str], tpu_type: str, runtime_env: Mapping[str, Any], folder: Path) -> str:
    """Names a job by what it does. Whether its data is the same is for `JobData` to say."""
    contents = {name: file_digest(folder / name) for name in in_fingerprint(command, uploaded_files(folder))}
    job = [list(command), tpu_type, runtime_env.get("env_vars"), runtime_env.get("pip"), contents]
    return hashlib.sha256(json.dumps(job, sort_keys=True).encode()).hexdigest()[:32]


def in_fingerprint(command: Sequence[str], uploaded: Iterable[str]) -> Iterator[str]:
    """The sources, and the files that the command itself names."""
    names = {Path(word).as_posix() for word in re.split(r"[\s=,;'\"]+", " ".join(command)) + list(command) if word}
    names.discard(".")
    for file in map(Path, uploaded):
        places = [place.as_posix() for place in (file, *file.parents[:-1])]
        if file.suffix in _SOURCES or any(fnmatch.filter(places, name) for name in names):
            yield places[0]


def uploaded_files(folder: Path) -> list[str]:
    found = (path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    return [path.as_posix() for path in found if "__pycache__" not in path.parts]


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


class Mark:
    def __init__(self, prefix: str, job: str) -> None:
        self.path = files.locate(prefix) / "jobs" / f"{job}.json"
        self.data: dict[str, Any] | None = None
        """What `JobData` recorded, once the mark is read. The first release recorded nothing."""

    def read(self) -> str | None:
        """When the job finished, if it has."""
        if not files.exists(self.path):
            return None
        mark = files.read_json(self.path)
        if mark.get("version") != VERSION or "finished" not in mark:
            raise InputError(f"{self.path} is not a mark of version {VERSION}. Upgrade the trainer, or pass --force.")
        self.data = mark.get("data")
        return str(mark["finished"])

    def clear(self) -> None:
        if files.exists(self.path):
            with files.explained("delete", self.path):
                self.path.unlink()

    def write(self, tpu_type: str, restarts: int, data: Mapping[str, Any]) -> None:
        """Mark the job as finished. The command is left out, since it may hold a token."""
        finished = f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}"
        mark = {"version": VERSION, "finished": finished, "tpu": tpu_type, "restarts": restarts, "data": data}
        files.write_json(self.path, mark)
