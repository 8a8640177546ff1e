"""The data that a job's result rests on, and whether it is still the same.

A job is skipped only while all of this holds still: every uploaded file, every path that a trainer command used, and
every bucket path that the job names. What cannot be checked counts as changed.
"""

from __future__ import annotations

import hashlib
import json
import os
import shlex
from collections.abc import Mapping, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

from trainer import files
from trainer.buckets import BucketPath
from trainer.cluster import job_marks, job_names
from trainer.errors import InputError
from trainer.path_log import Use

_LOGS = (".log", ".out")


class Object(NamedTuple):
    content: str
    updated: float


Listing = dict[str, Object]


class JobData:
    """Make it before the job starts. `marks` is the folder of all jobs' marks, which is no job's data."""

    def __init__(self, command: Sequence[str], variables: Mapping[str, str], folder: Path, marks: object) -> None:
        self._command, self._folder, self._marks = command, folder, f"{marks}/"
        uploaded = job_marks.uploaded_files(folder)
        texts = [*command, shlex.join(command), *(os.environ.get(name, value) for name, value in variables.items())]
        self._names = job_names.find(texts, {**variables, **os.environ}, folder, uploaded)
        counted = (name for name in uploaded if not name.endswith(_LOGS) or name in self._names.uploaded)
        self._uploaded = {name: job_marks.file_digest(folder / name)[:32] for name in counted}
        self._at_start = {path: self._list(path) for path in sorted(self._names.in_buckets)}

    def record(self, uses: Sequence[Use]) -> dict[str, Any]:
        """Once the job has finished. Inputs count as they were when it took them, and outputs as it left them."""
        first_uses: dict[str, float] = {}
        for use in sorted((use for use in uses if not use.is_write), key=lambda use: use.time):
            first_uses.setdefault(job_names.watched(use.path), use.time)
        written = {use.path for use in uses if use.is_write}
        outputs = {path for path in first_uses if any(_holds(path, file) for file in written)}
        stamps: dict[str, str | None] = {}
        for path, before in self._at_start.items():
            # Other jobs write in the folders around this one's outputs.
            if not any(_holds(path, output) or _holds(output, path) for output in outputs):
                stamps[path] = None if before is None else _stamp((self._list(path) or {}) | before)
        for path, time in first_uses.items():
            if path.startswith("gs://"):
                listing = self._list(path)
                is_newer = path not in outputs and any(one.updated > time for one in (listing or {}).values())
                stamps[path] = "replaced while the job ran" if is_newer else _stamp(listing)
            elif path in outputs or not any(_holds(path, name) for name in self._uploaded):
                stamps[path] = None
        return {"uploaded": self._uploaded, "named": list(self._at_start), "paths": stamps}

    def change_since(self, finished: str, recorded: Mapping[str, Any] | None) -> str | None:
        """Why the job that finished then may not stand for this one."""
        if recorded is None:
            return self._change_without_record(datetime.fromisoformat(finished).timestamp())
        if changed := recorded["uploaded"].items() ^ self._uploaded.items():
            return f"the uploaded file {min(changed)[0]} has changed"
        if changed := set(recorded["named"]) ^ self._at_start.keys():
            return f"{min(changed)} is named by only one of the two"
        for path, stamp in recorded["paths"].items():
            if stamp is None:
                return f"{path} is neither uploaded nor in a bucket that the head can list"
            if stamp != _stamp(self._at_start.get(path) or self._list(path)):
                return f"{path} has changed"
        return None

    def _change_without_record(self, finished: float) -> str | None:
        """A mark of the first release vouches for its fingerprint alone. Objects' own times tell the rest."""
        if unknown := self._names.uploaded - set(job_marks.in_fingerprint(self._command, self._names.uploaded)):
            return f"its mark says nothing of {min(unknown)}"
        for path, listing in self._at_start.items():
            if not listing or any(one.updated >= finished + 1 for one in listing.values()):  # a mark has whole seconds
                return f"{path} may have changed"
        return None

    def _list(self, path: str) -> Listing | None:
        """The objects that a path stands for. None if they cannot be listed."""
        bucket, _, start = path.removeprefix("gs://").removesuffix("*").partition("/")
        try:
            with files.explained("list", path):
                found = {f"gs://{bucket}/{one.name}": one for one in BucketPath(f"gs://{bucket}").objects(start)}
        except InputError:
            return None
        return {
            url: Object(one.md5_hash or str(one.generation), one.updated.timestamp())  # a composed object has no MD5
            for url, one in found.items()
            if _holds(path, url) and not url.startswith(self._marks)
        }


def _holds(path: str, other: str) -> bool:
    return other == path or other.startswith(path[:-1] if path.endswith("*") else f"{path}/")


def _stamp(listing: Listing | None) -> str | None:
    if listing is None:
        return None
    contents = sorted((name, one.content) for name, one in listing.items())
    return hashlib.sha256(json.dumps(contents).encode()).hexdigest()[:32]
