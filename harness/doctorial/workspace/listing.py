"""Decides what a copy of a project holds: what a reader's clone would, and no link that leads back out."""

import os
import stat
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from doctorial.errors import Refusal
from doctorial.git import git
from doctorial.workspace.repository import top_of

MOST_FILES, MOST_BYTES = 100_000, 2 << 30
# For what lies outside the project: behind one link, or in the rest of its repository. Most pages never read it.
MOST_LINKED_FILES, MOST_LINKED_BYTES = 10_000, 256 << 20
NEVER_COPIED = {".git", ".hg", ".nox", ".tox", ".doctorial", "__pycache__"}
CACHES = {"node_modules", ".cache", ".mypy_cache", ".pytest_cache", ".ruff_cache", ".hypothesis"}


class Original(NamedTuple):
    """A file, a link or an empty folder."""

    path: str  # not a Path, of which 10,000 would cost more than all the rest of a short run
    info: os.stat_result
    link: str = ""  # where the copy of a link leads


class Listing:
    def __init__(
        self, project: Path, scratch: Path, environment: Mapping[str, str], left_out: Sequence[str] = ()
    ) -> None:
        """`left_out` are real paths, in the project or behind its links. Raises a Refusal if it is too large."""
        self._project, self._scratch, self._environment = project, str(scratch), environment
        self.files: dict[str, Original] = {}  # by their paths in the copy
        self.submodules: list[str] = []  # and other repositories within the project
        self.size = 0
        start = len(f"{project}/")
        for original in self._cloned(str(project)):
            if stat.S_ISLNK(original.info.st_mode):
                found = self._behind_link(original.path[start:], original.path)
                self.files |= found
                self.size += sum(one.info.st_size for one in found.values())
            else:
                self.files[original.path[start:]] = original
                self.size += original.info.st_size
            if len(self.files) > MOST_FILES or self.size > MOST_BYTES:
                raise Refusal(
                    f"too large to copy for a run: over {MOST_FILES:,} files or {MOST_BYTES >> 30} GiB",
                    path=project,
                    fix="Run from the project's own folder, and list data and checkpoints in .gitignore.\n"
                    "A local or real profile with `in_place: true` needs no copy.",
                )
        if unwanted := tuple(f"{path}/" for path in left_out if not project.is_relative_to(path)):
            self.files = {name: one for name, one in self.files.items() if not f"{one.path}/".startswith(unwanted)}

    def _cloned(self, folder: str) -> Iterator[Original]:
        """What git tracks or would track. Outside a repository, all but environments and caches."""
        ask = partial(git, Path(folder), environment=self._environment, timeout=120)
        answer = top_of(Path(folder), self._environment) and ask("ls-files", "-zco", "--exclude-standard")
        if not answer or not answer.ok:
            yield from self._walk(folder)
            return
        listed = dict.fromkeys(answer.entries)
        environments = tuple(name.removesuffix("pyvenv.cfg") for name in listed if name.endswith("/pyvenv.cfg"))
        scratch = f"{self._scratch}/"
        for name in listed:
            path = f"{folder}/{name.removesuffix('/')}"
            if (
                name.startswith(environments)
                or path.startswith(scratch)
                or not NEVER_COPIED.isdisjoint(name.split("/"))
            ):
                continue
            try:
                info = os.lstat(path)
            except OSError:
                continue  # tracked, but deleted
            if not stat.S_ISDIR(info.st_mode):
                yield Original(path, info)
            elif Path(path, ".git").exists():
                self.submodules.append(str(Path(path).relative_to(self._project)))
                yield from self._cloned(path)
            else:  # a submodule that was never checked out
                yield from self._walk(path)

    def _walk(self, folder: str) -> Iterator[Original]:
        if folder == self._scratch or not os.access(folder, os.R_OK | os.X_OK):
            return
        entries = list(os.scandir(folder))
        if not entries and folder != str(self._project):
            yield Original(folder, os.lstat(folder))
        for entry in entries:
            if entry.name in NEVER_COPIED or entry.name in CACHES:
                continue
            if not entry.is_dir(follow_symlinks=False):
                try:
                    yield Original(entry.path, entry.stat(follow_symlinks=False))
                except OSError:
                    continue  # deleted just now
            elif not is_environment(entry.path):
                yield from self._walk(entry.path)

    def _behind_link(self, name: str, path: str) -> dict[str, Original]:
        """A link out of the project gives way to what it leads to, so that no write can pass through it."""
        found, size = {}, 0
        for inner, original in self._follow(name, Path(path), {self._project: ""}):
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
            return
        if not stat.S_ISLNK(info.st_mode):
            yield name, Original(str(path), info)
            return
        end = Path(os.path.realpath(path))
        if top := next((top for top in copied if end.is_relative_to(top)), None):
            # Git would report a link that is spelled anew, so one that stays within the project is left as it is.
            text, folder = os.readlink(path), Path(name).parent  # noqa: PTH115 (pathlib drops a last slash)
            if len(copied) > 1 or os.path.normpath(folder / text).startswith(("/", "..")):
                text = os.path.relpath(Path(copied[top], end.relative_to(top)), folder)
            yield name, Original(str(path), info, text)
        elif os.path.isdir(end):  # noqa: PTH112 (pathlib raises where it may not look)
            for inner in () if is_environment(end) else (Path(one.path) for one in self._walk(str(end))):
                yield from self._follow(str(name / inner.relative_to(end)), inner, {**copied, end: name})
        elif os.path.isfile(end):  # noqa: PTH113
            yield name, Original(str(end), end.stat())
        elif end.parent == Path("/dev"):
            yield name, Original(str(path), info, str(end))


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


def is_environment(folder: Path | str) -> bool:
    return any(os.path.lexists(f"{folder}/{mark}") for mark in ("pyvenv.cfg", "conda-meta"))


def folders_of(names: Iterable[str]) -> set[str]:
    """Every folder above these relative paths. The top is the empty name."""
    folders = {name.rpartition("/")[0] for name in names} | {""}
    while above := {name.rpartition("/")[0] for name in folders} - folders:
        folders |= above
    return folders


def entries_of(top: Path, folder: str) -> list[str]:
    """What a folder within `top` holds, as paths from `top`."""
    prefix = folder and f"{folder}/"
    return [prefix + name for name in os.listdir(f"{top}/{folder}")]  # noqa: PTH208 (paths are slow to make)
