"""Decides what a copy of a project holds: what a reader's clone would, and no link that leads back out."""

import os
import stat
from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import NamedTuple

from doctorial.errors import Refusal
from doctorial.git import git

MOST_FILES, MOST_BYTES = 100_000, 2 << 30
# For what lies outside the project: behind one link, or in the rest of its repository. Most pages never read it.
MOST_LINKED_FILES, MOST_LINKED_BYTES = 10_000, 256 << 20
NEVER_COPIED = {".git", ".hg", ".nox", ".tox", ".doctorial", "__pycache__"}
CACHES = {"node_modules", ".cache", ".mypy_cache", ".pytest_cache", ".ruff_cache", ".hypothesis"}


class Original(NamedTuple):
    """A file, a link or an empty folder."""

    path: Path
    info: os.stat_result
    link: str = ""  # where the copy of a link leads


class Listing:
    def __init__(self, project: Path, scratch: Path, environment: Mapping[str, str]) -> None:
        """Raises a Refusal if the project is too large."""
        self._project, self._scratch, self._environment = project, scratch, environment
        self.files: dict[str, Original] = {}  # by their paths in the copy
        self.submodules: list[str] = []  # and other repositories within the project
        size = 0
        for path in self._cloned(project):
            name = str(path.relative_to(project))
            for inner, original in self._originals(name, path).items():
                self.files[inner] = original
                size += original.info.st_size
            if len(self.files) > MOST_FILES or size > MOST_BYTES:
                raise Refusal(
                    f"too large to copy for a run: over {MOST_FILES:,} files or {MOST_BYTES >> 30} GiB",
                    path=project,
                    fix="Run from the project's own folder, and list data and checkpoints in .gitignore.\n"
                    "A local or real profile with `in_place: true` needs no copy.",
                )

    def _cloned(self, folder: Path) -> Iterator[Path]:
        """What git tracks or would track. Outside a repository, all but environments and caches."""
        listed = None
        if any((above / ".git").exists() for above in (folder, *folder.parents)):
            ask = partial(git, folder, environment=self._environment, timeout=120)
            if not ask("check-ignore", "-q", ".").ok and (files := ask("ls-files", "-zco", "--exclude-standard")).ok:
                listed = dict.fromkeys(files.entries)
        if listed is None:
            yield from self._walk(folder)
            return
        environments = tuple(name.removesuffix("pyvenv.cfg") for name in listed if name.endswith("/pyvenv.cfg"))
        for name in listed:
            path = folder / name
            if name.startswith(environments) or NEVER_COPIED.intersection(name.split("/")):
                continue
            if self._scratch in path.parents:
                continue
            if not path.is_dir() or path.is_symlink():
                yield path
            elif (path / ".git").exists():
                self.submodules.append(str(path.relative_to(self._project)))
                yield from self._cloned(path)
            else:  # a submodule that was never checked out
                yield from self._walk(path)

    def _walk(self, folder: Path) -> Iterator[Path]:
        if folder == self._scratch or not os.access(folder, os.R_OK | os.X_OK):
            return
        paths = list(folder.iterdir())
        if not paths and folder != self._project:
            yield folder
        for path in (path for path in paths if path.name not in NEVER_COPIED | CACHES):
            if path.is_symlink() or not path.is_dir():
                yield path
            elif not is_environment(path):
                yield from self._walk(path)

    def _originals(self, name: str, path: Path) -> dict[str, Original]:
        """A link out of the project gives way to what it leads to, so that no write can pass through it."""
        found, size = {}, 0
        for inner, original in self._follow(name, path, {self._project: ""}):
            found[inner] = original
            size += original.info.st_size
            if original.path != path and (len(found) > MOST_LINKED_FILES or size > MOST_LINKED_BYTES):
                return {}
        return found

    def _follow(self, name: str, path: Path, copied: Mapping[Path, str]) -> Iterator[tuple[str, Original]]:
        """`copied` has the true folders that are being copied, each with its path in the copy."""
        try:
            info = path.lstat()
        except OSError:
            return  # tracked, but deleted
        if not stat.S_ISLNK(info.st_mode):
            yield name, Original(path, info)
            return
        end = Path(os.path.realpath(path))
        if top := next((top for top in copied if end.is_relative_to(top)), None):
            # Git would report a link that is spelled anew, so one that stays within the project is left as it is.
            text, folder = os.readlink(path), Path(name).parent  # noqa: PTH115 (pathlib drops a last slash)
            if len(copied) > 1 or os.path.normpath(folder / text).startswith(("/", "..")):
                text = os.path.relpath(Path(copied[top], end.relative_to(top)), folder)
            yield name, Original(path, info, text)
        elif os.path.isdir(end):  # noqa: PTH112 (pathlib raises where it may not look)
            for inner in () if is_environment(end) else self._walk(end):
                yield from self._follow(str(name / inner.relative_to(end)), inner, {**copied, end: name})
        elif os.path.isfile(end):  # noqa: PTH113
            yield name, Original(end, end.stat())
        elif end.parent == Path("/dev"):
            yield name, Original(path, info, str(end))


def is_rest_small(top: Path, project: Path, scratch: Path, environment: Mapping[str, str]) -> bool:
    """Whether the repository tracks the project, and has so little else that a copy can hold that too."""
    part, tracked = f"{project.relative_to(top)}/", git(top, "ls-files", "-z", environment=environment).entries
    outside = sum(not name.startswith(part) for name in tracked)
    if outside == len(tracked) or outside > MOST_LINKED_FILES:
        return False
    try:
        files = Listing(top, scratch, environment).files
    except Refusal:
        return False
    sizes = [one.info.st_size for name, one in files.items() if not name.startswith(part)]
    return len(sizes) <= MOST_LINKED_FILES and sum(sizes) <= MOST_LINKED_BYTES


def is_environment(folder: Path) -> bool:
    return any(os.path.lexists(folder / mark) for mark in ("pyvenv.cfg", "conda-meta"))
