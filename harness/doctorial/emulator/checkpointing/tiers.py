"""The places that hold a node's part of a checkpoint: a RAM disk, or a backup in the bucket.

Both have GKE's layout. `JOB-sSTEP-nRANK-w0.meta` holds a hash, and the folder `HASH.data` holds what the node saved.
"""

from __future__ import annotations

import hashlib
import re
import shutil
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from doctorial.emulator.storage.store import Store
from doctorial.emulator.web import CHUNK


class Part(NamedTuple):
    job: str
    step: int
    rank: int

    def name(self, suffix: str) -> str:
        return f"{self.job}-s{self.step}-n{self.rank}-w0.{suffix}"


def parts_named(names: Iterable[str]) -> set[Part]:
    matches = (re.fullmatch(r"(.+)-s([0-9]+)-n([0-9]+)-w0\.meta", name) for name in names)
    return {Part(match[1], int(match[2]), int(match[3])) for match in matches if match}


def files_in(folder: Path) -> list[Path]:
    return sorted(path for path in folder.rglob("*") if path.is_file())


def digest(folder: Path) -> str:
    whole = hashlib.sha256()
    for path in files_in(folder):
        with path.open("rb") as file:
            whole.update(bytes(path.relative_to(folder)) + b"\0" + hashlib.file_digest(file, "sha256").digest())
    return whole.hexdigest()


def remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path, ignore_errors=True)
    else:
        path.unlink(missing_ok=True)


@dataclass(frozen=True)
class Disk:
    node: str
    folder: Path

    def __str__(self) -> str:
        return f"node {self.node}"

    def parts(self) -> set[Part]:
        return parts_named(path.name for path in self.folder.glob("*.meta"))

    def data(self, part: Part) -> Path:
        recorded = (self.folder / part.name("meta")).read_text(errors="replace")
        return self.folder / f"{re.sub('[^0-9a-f]', '', recorded)[:64]}.data"

    def is_intact(self, part: Part) -> bool:
        return self.data(part).stem == digest(self.data(part))

    def take(self, part: Part, saved: Path) -> None:
        """Move a folder on this disk into place as the part."""
        data = self.folder / f"{digest(saved)}.data"
        remove(data)
        saved.rename(data)
        (self.folder / part.name("meta")).write_text(data.stem)

    def copy_to(self, part: Part, other: Disk) -> None:
        data = self.data(part)
        remove(other.folder / data.name)
        shutil.copytree(data, other.folder / data.name)
        (other.folder / part.name("meta")).write_text(data.stem)

    def keep_only(self, parts: set[Part]) -> None:
        kept = parts & self.parts()
        names = {part.name("meta") for part in kept} | {self.data(part).name for part in kept}
        for path in [*self.folder.glob("*.meta"), *self.folder.glob("*.data")]:
            if path.name not in names:
                remove(path)


@dataclass(frozen=True)
class Backup:
    store: Store
    bucket: str
    job: str
    name: str  # the minute at which it was made

    def __str__(self) -> str:
        return f"backup '{self.name}'"

    @classmethod
    def newest_first(cls, store: Store, bucket: str, job: str) -> list[Backup]:
        folders = {name.split("/")[1] for name in store.names(bucket, f"{job}/")}
        dated = (name for name in folders if re.fullmatch(r"\d{4}-\d\d-\d\d_\d\d-\d\d", name))
        return [cls(store, bucket, job, name) for name in sorted(dated, reverse=True)]

    def parts(self) -> set[Part]:
        return parts_named(self._names(""))

    def add(self, part: Part, disk: Disk) -> None:
        data = disk.data(part)
        for path in [*files_in(data), disk.folder / part.name("meta")]:
            with path.open("rb") as file:
                name = f"{self.job}/{self.name}/{path.relative_to(disk.folder)}"
                self.store.write(self.bucket, name, iter(lambda: file.read(CHUNK), b""), {})

    def copy_to(self, part: Part, disk: Disk) -> None:
        self._download(part.name("meta"), disk)
        remove(data := disk.data(part))
        for name in self._names(f"{data.name}/"):
            if ".." not in name.split("/") and not name.endswith("/"):
                self._download(name, disk)

    def _names(self, prefix: str) -> list[str]:
        folder = f"{self.job}/{self.name}/"
        return [name.removeprefix(folder) for name in self.store.names(self.bucket, folder + prefix)]

    def _download(self, name: str, disk: Disk) -> None:
        (disk.folder / name).parent.mkdir(parents=True, exist_ok=True)
        with (disk.folder / name).open("wb") as file:
            file.writelines(self.store.open(self.bucket, f"{self.job}/{self.name}/{name}").chunks())
