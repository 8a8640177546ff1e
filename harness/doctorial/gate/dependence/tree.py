"""The repository's files before and after a change, and which of them a path may stand for."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path
from posixpath import basename, dirname, join, normpath

from doctorial.checks.reading.repository import Repository
from doctorial.commands.script import HOLE
from doctorial.gate.dependence.needs import Folders

HAS_SUFFIX = re.compile(r"\.[A-Za-z]\w{0,11}$|(?:^|/)(?:Dockerfile|Makefile)$")
WILD = re.compile(rf"({HOLE}+|\{{[^{{}}]*\}}|\*\*/?|[*?]|\[[^\[\]/]+\])")
UNKNOWN_START = re.compile(rf"^(?:(?:{HOLE}*|\.\.?)(?:/|$))*")
SYSTEM_FOLDER = re.compile(r"/(?:dev|proc|sys|etc|bin|sbin|usr/(?:local/)?(?:bin|lib|share))(?:/|$)")
# A program that looks for "any YAML file" or lists "some folder" does not mean these.
CI_FILE = re.compile(r"(?:^|/)\.(?:github/|circleci/|buildkite/|gitlab|pre-commit-|readthedocs\.)")
LONGEST_PATH = 300
MOST_WILDCARDS = 4


class Tree:
    """It holds deleted files too, so that a page which still names one is found."""

    def __init__(self, top: Path, root: Path, files: Iterable[str]) -> None:
        self.top, self.root = top, inside("", os.path.relpath(root, top))
        self.files = set(files)
        self.folders = {"", *(folder for parent in {*map(dirname, self.files)} for folder in ancestors(parent))}
        self.repository = Repository(top)
        self._matches: dict[str, list[str]] = {}

    def text(self, path: str) -> str:
        return self.repository.text(path)

    def has(self, path: str) -> bool:
        return path in self.files or path in self.folders

    @cached_property
    def _by_name(self) -> dict[str, list[str]]:
        found = defaultdict(list)
        for path in sorted(self.files | self.folders):
            found[basename(path)].append(path)
        return found

    @cached_property
    def _by_folder(self) -> dict[str, list[str]]:
        found = defaultdict(list)
        for path in sorted(self.files):
            found[dirname(path)].append(path)
        return found

    def files_in(self, folder: str) -> list[str]:
        return self._by_folder.get(folder, [])

    def files_under(self, folder: str) -> list[str]:
        return self._matching(re.escape(f"{folder}/") + ".*" if folder else ".*")

    def ending_with(self, ending: str) -> list[str]:
        return [path for path in self._by_name.get(basename(ending), []) if f"/{path}".endswith(f"/{ending}")]

    def at(self, name: str, folders: Folders) -> list[str]:
        """What `name` is in each of these folders, and nowhere else."""
        paths = (inside(folder, name) for folder in folders)
        return [found for path in paths if self.has(found := path) or self.has(found := self._behind_link(path))]

    def find(self, name: str, folders: Folders) -> list[str]:
        """The files and folders that `name` may stand for. It may be a glob, or have holes.

        A path that is not where it should be is looked for by its ending, since the program may have changed its
        folder, or may be working in a copy.
        """
        name = re.sub(rf"^(?:{re.escape(str(self.top))}|~)(?=/)", HOLE, name)
        if not name or len(name) > LONGEST_PATH or "://" in name or SYSTEM_FOLDER.match(name):
            return []
        if found := self.at(name, folders):
            return found
        ending = UNKNOWN_START.sub("", name).rstrip("/")
        if WILD.search(ending):
            return self._glob(name, ending, folders)
        if not ending:  # `.` or `..`
            return [] if folders or not name.startswith(".") else [self.root]
        if folders and "/" not in name and not HAS_SUFFIX.search(name):
            return []
        parts = normpath(ending).split("/")
        # What comes first may be the name of a clone, or an image's working folder.
        shorter = (self.at("/".join(parts[start:]), (self.root,)) for start in range(1, len(parts)))
        return self.ending_with("/".join(parts)) or [path for found in shorter for path in found if path in self.files]

    def _glob(self, name: str, ending: str, folders: Folders) -> list[str]:
        is_anchored = not name.startswith((HOLE, "/"))
        if not re.search(r"[^\W_]", WILD.sub("", name)) and not re.fullmatch(r"[./]*\*[*/]*", name):
            return []  # nothing of it is known, so it is no more a path than any other value
        for_folders = (_pattern(inside(folder, name)) for folder in folders if is_anchored)
        found = [path for pattern in for_folders for path in self._matching(pattern)]
        if not (found or (folders and is_anchored and "/" not in name)):
            found = self._matching(f"(?:.*/)?{_pattern(ending)}")
        if any(CI_FILE.search(f"{text}/") for text in (name, *folders)):
            return found
        return [path for path in found if not CI_FILE.search(path)]

    def _matching(self, pattern: str) -> list[str]:
        if pattern not in self._matches:
            self._matches[pattern] = sorted(filter(re.compile(f"{pattern}(?:/.*)?", re.DOTALL).fullmatch, self.files))
        return self._matches[pattern]

    def _behind_link(self, path: str) -> str:
        if not any(folder in self.files for folder in ancestors(dirname(path))):
            return path
        return self.real(path)

    def real(self, path: str) -> str:
        return inside("", os.path.relpath(os.path.realpath(self.top / path), self.top))


def inside(folder: str, name: str) -> str:
    path = normpath(join(folder, name))
    return "" if path == "." else path


def ancestors(folder: str) -> Iterator[str]:
    """The folder, and each that holds it up to the top."""
    yield folder
    while folder.strip("/"):
        yield (folder := dirname(folder))


def _pattern(glob: str) -> str:
    """A hole may stand for several folders, and so may the braces of a shell or of a format string."""
    pieces = WILD.split(glob)
    if len(pieces) > 2 * MOST_WILDCARDS + 1:  # more would make the regular expression backtrack for minutes
        pieces[2 * MOST_WILDCARDS - 1 : -1] = [HOLE]
    wild = [".*" if piece.startswith((HOLE, "{", "**")) else "[^/]*" for piece in pieces[1::2]]
    return "".join(re.escape(text) + mark for text, mark in zip(pieces[::2], [*wild, ""], strict=True))
