"""Brings the copy of a project in which a kept run worked up to date with the project."""

import contextlib
import hashlib
import json
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from doctorial.emulator.workspace import copy_file, files_to_copy
from doctorial.errors import Refusal
from doctorial.files import write_atomically
from doctorial.text import plural

MOST_NAMED = 5


@dataclass
class Copied:
    """How a file and its copy stood when the copy was made."""

    original: str
    copy: str
    mode: int  # of the original
    digest: str = ""  # of the original, taken only once the page has changed the copy


class Workspace:
    def __init__(self, project: Path, copy: Path, scratch: Path, environment: Mapping[str, str]) -> None:
        self._project, self._copy, self._scratch, self._environment = project, copy, scratch, environment
        self._record = scratch / "copied.json"
        self._copied: dict[str, Copied] = {}

    def make(self) -> None:
        files = files_to_copy(self._project, self._scratch, self._environment)
        self._copy.mkdir(parents=True, exist_ok=True)
        for name, info in files.items():
            self._bring(name, info)

    def keep(self) -> None:
        """Record what a later run needs to tell the writer's edits from the page's."""
        for name, copied in self._copied.items():
            if _stamp(self._copy / name) != copied.copy and _stamp(self._project / name) == copied.original:
                copied.digest = _digest(self._project / name)
        write_atomically(self._record, json.dumps({name: vars(one) for name, one in self._copied.items()}).encode())

    def take_up_edits(self) -> list[str]:
        """Copy what was edited or added, and remove what was deleted. Returns notes that say so."""
        try:
            self._copied = {name: Copied(**one) for name, one in json.loads(self._record.read_bytes()).items()}
        except (OSError, ValueError, TypeError):
            return ["The kept run has no record of the project's files, so edits to them were not taken up."]
        files = files_to_copy(self._project, self._scratch, self._environment)
        taken, overwritten, passed_over = [], [], []
        try:
            for name in [name for name in self._copied if name not in files]:
                if self._remove(name):
                    taken.append(name)
            for name, info in files.items():
                copied, now = self._copied.get(name), _stamp(self._copy / name)
                if copied and info.st_mode == copied.mode and not self._is_edited(name, copied):
                    continue
                if now and (not copied or _is_folder(self._copy / name)):
                    passed_over.append(name)
                    continue
                taken.append(name)
                if copied and now != copied.copy:
                    overwritten.append(name)
                self._replace(name, info)
            self.keep()
        except OSError as error:
            message = f"the project's edits could not be taken up: {error.strerror}"
            raise Refusal(message, path=error.filename, fix="Run the page from its start.") from None
        notes = {
            f"Took up {plural(len(taken), 'changed file')} of the project": taken,
            "These replaced copies that the page had changed, so go on from the step that changes them": overwritten,
            "These are new in the project, and the page's own files of the same names were left": passed_over,
        }
        return [f"{note}: {_listed(names)}" for note, names in notes.items() if names]

    def _bring(self, name: str, info: os.stat_result) -> None:
        copy_file(self._project, self._copy, name, info)
        self._copied[name] = Copied(_stamp_of(info), _stamp(self._copy / name), info.st_mode)

    def _replace(self, name: str, info: os.stat_result) -> None:
        """A script stays executable if the page made it so."""
        path, copied = self._copy / name, self._copied.get(name)
        keeps_mode = copied and copied.mode == info.st_mode and path.is_file() and not path.is_symlink()
        mode = path.stat().st_mode if keeps_mode else 0
        path.unlink(missing_ok=True)
        self._bring(name, info)
        if mode and not path.is_symlink():
            path.chmod(mode)

    def _is_edited(self, name: str, copied: Copied) -> bool:
        path = self._project / name
        return _stamp(path) != copied.original and (not copied.digest or _digest(path) != copied.digest)

    def _remove(self, name: str) -> bool:
        """Leaves a copy that the page has changed."""
        path = self._copy / name
        if self._copied.pop(name).copy != (now := _stamp(path)) or not now:
            return False
        path.unlink()
        with contextlib.suppress(OSError):  # at the first that holds something
            for folder in Path(name).parents[:-1]:
                if not (self._project / folder).is_dir():
                    (self._copy / folder).rmdir()
        return True


def _stamp(path: Path) -> str:
    """Changes whenever the file is written or replaced. Empty where there is none."""
    try:
        return _stamp_of(path.lstat())
    except OSError:
        return ""


def _stamp_of(info: os.stat_result) -> str:
    return f"{info.st_size} {info.st_ino} {info.st_mtime_ns}"


def _digest(path: Path) -> str:
    if not path.is_file():
        return ""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _is_folder(path: Path) -> bool:
    return path.is_dir() and not path.is_symlink()


def _listed(names: list[str]) -> str:
    return ", ".join(sorted(names)[:MOST_NAMED]) + (", ..." if len(names) > MOST_NAMED else "")
