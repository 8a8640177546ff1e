"""The pages as they were before a change, with the includes and the config that they had then."""

import contextlib
import os
import tempfile
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from doctorial.config import ROOT_MARKS, Project, find_project
from doctorial.config.sites import MKDOCS_PLACES
from doctorial.errors import Refusal
from doctorial.gate.changes import Change
from doctorial.git import git
from doctorial.pages import Page, ReaderSettings, is_page, read_page


class Reading(NamedTuple):
    """A page, read past its faults. There is none if even that fails."""

    page: Page | None
    faults: list[Refusal]


def read_leniently(path: Path, settings: ReaderSettings) -> Reading:
    faults: list[Refusal] = []
    try:
        return Reading(read_page(path, settings, faults), faults)
    except Refusal as refusal:
        return Reading(None, [*faults, refusal])


class Base:
    """Copies files out of the base commit into a temporary folder, as they are needed. Close it afterwards."""

    def __init__(self, root: Path, change: Change) -> None:
        self.root, self.change = root, change
        self._stack = contextlib.ExitStack()
        self._copied: set[str] = set()
        self._readings: dict[Path, Reading] = {}

    def close(self) -> None:
        self._stack.close()

    @cached_property
    def _scratch(self) -> Path:
        return Path(self._stack.enter_context(tempfile.TemporaryDirectory(prefix="doctorial-base-"))).resolve()

    @cached_property
    def _names(self) -> set[str]:
        """All that the commit holds. It is read into an index of our own, so the user's is left alone."""
        self._git("read-tree", self.change.base)
        return set(self._git("ls-files", "-z"))

    def _git(self, *arguments: str, text: str = "") -> list[str]:
        own = {"GIT_INDEX_FILE": str(self._scratch / "index"), "GIT_LFS_SKIP_SMUDGE": "1"}
        whole_index = ("-c", "core.splitIndex=false", "-c", "core.sparseCheckout=false")
        answer = git(self.change.top, *whole_index, *arguments, environment=os.environ | own, text=text)
        if not answer.ok:
            raise Refusal(f"--changed cannot read the files of {self.change.since}", fix=f"git says: {answer.error}")
        return answer.entries

    def _copy(self, names: Iterable[str]) -> bool:
        """Whether any was new."""
        if not (wanted := (set(names) & self._names) - self._copied):
            return False
        self._copied |= wanted
        text = "".join(f"{name}\0" for name in sorted(wanted))
        self._git("checkout-index", "--force", f"--prefix={self._scratch}/tree/", "-z", "--stdin", text=text)
        ends = (os.path.realpath(self._scratch / "tree" / name) for name in wanted)  # of links
        self._copy(os.path.relpath(end, self._scratch / "tree") for end in ends)
        return True

    def _name(self, path: Path) -> str:
        return os.path.relpath(path, self.change.top)

    def then(self, path: Path) -> Path:
        """Where a path of the work tree lies in the copy."""
        return self._scratch / "tree" / self._name(path)

    def now(self, path: Path) -> Path:
        return self.change.top / os.path.relpath(path, self._scratch / "tree")

    def holds(self, path: Path) -> bool:
        return self._name(path) in self._names

    def copy_of(self, path: Path) -> Path | None:
        self._copy([self._name(path)])
        return self.then(path) if self.holds(path) else None

    @cached_property
    def project(self) -> Project | None:
        """None if its config cannot be read."""
        root = self.then(self.root)
        self._copy(self._name(self.root / mark) for mark in (*ROOT_MARKS, *MKDOCS_PLACES))
        for folder in (root / ".git", root / "docs"):  # so that the search for a root ends here
            if (self.root / folder.name).exists() or folder.name == ".git":
                folder.mkdir(parents=True, exist_ok=True)
        while True:
            try:
                return find_project(root)
            except Refusal as refusal:  # it may name a folder, such as that of the stand-ins
                if not self._copy_named([refusal]):
                    return None

    def read(self, path: Path, includes: Iterable[Path] = ()) -> Reading:
        """`includes` are those that it has now, which it most likely had then."""
        if path not in self._readings:
            self._readings[path] = self._read(path, includes) if self.holds(path) else Reading(None, [])
        return self._readings[path]

    def prepare(self, paths: Iterable[Path]) -> None:
        """Copy many files at once, which is quicker than one at a time."""
        self._copy(map(self._name, paths))

    def _read(self, path: Path, includes: Iterable[Path]) -> Reading:
        gone = (one for one in self.change.paths if is_page(one) and not one.exists())  # which a glob may have included
        self.prepare([path, *includes, *gone])
        settings = self.project.reading if self.project else ReaderSettings()
        here = self.then(Path.cwd() if Path.cwd().is_relative_to(self.change.top) else self.root)
        here.mkdir(parents=True, exist_ok=True)
        while True:
            with contextlib.chdir(here):  # where includes are looked for, if no mkdocs.yml says
                reading = read_leniently(self.then(path), settings)
            if not self._copy_named(reading.faults):
                return reading

    def _copy_named(self, faults: list[Refusal]) -> bool:
        """Copy the files that these complaints may be about: those that they name, and all pages."""
        if not faults:
            return False
        said = " ".join(fault.message for fault in faults)
        named = (name for name in self._names if any(part in said for part in name.split("/")[-2:] if len(part) > 2))
        return self._copy(named) or self._copy(name for name in self._names if is_page(Path(name)))
