"""The folders in which a page's writes outlast the run: the profile's `writable`, and those that values name."""

import os
import shutil
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path

from doctorial.errors import Refusal
from doctorial.files import remove_tree
from doctorial.machine import SYSTEM_FOLDERS, Machine
from doctorial.machine.layers import DELETED
from doctorial.machine.setup import Setup

NEVER_BY_VALUE = ("/bin", "/boot", "/dev", "/etc", "/lib", "/proc", "/run", "/sbin", "/sys", "/usr")


class LastingFolders:
    def __init__(self, setup: Setup, project: Path, copy: Path, environment: Mapping[str, str]) -> None:
        self._writable = setup.writable
        self._in_copy = {copy / one.relative_to(project): one for one in setup.writable if one.is_relative_to(project)}
        homes = [Path(os.path.realpath(home)) for home in (environment.get("HOME"), os.path.expanduser("~")) if home]  # noqa: PTH111
        guarded = [*homes, project, Path(sys.prefix).resolve()]
        named = {name: Path(os.path.realpath(path)) for name, path in {**setup.inherited, **setup.named}.items()}
        writable = [Path(os.path.realpath(folder)) for folder in setup.writable]
        named = {name: path for name, path in named.items() if not any(map(path.is_relative_to, writable))}
        self._passing = {
            name: path for name, path in named.items() if name in setup.inherited or _is_too_wide(path, guarded)
        }
        paths = [path for name, path in named.items() if name not in self._passing]
        self._named = [path for path in paths if os.path.isdir(path)]  # noqa: PTH112 - which never raises
        # Made beforehand, one could not be a file, and would fail the page's own `mkdir`.
        self._unmade = [path for path in paths if not os.path.lexists(path)]

    def make(self) -> None:
        for folder in self._writable:
            try:
                folder.mkdir(parents=True, exist_ok=True)
            except OSError as error:
                fix = "Mend `writable` in doctorial.yaml, which lists folders."
                raise Refusal(f"this folder cannot be made: {error.strerror}", path=folder, fix=fix) from None

    @property
    def shared(self) -> dict[str, Path]:
        """For a contained machine."""
        real = [Path(os.path.realpath(folder)) for folder in (*self._writable, *self._named)]
        in_copy = {str(twin): Path(os.path.realpath(folder)) for twin, folder in self._in_copy.items()}
        return {str(folder): folder for folder in real} | in_copy

    def link(self) -> None:
        """For any other, where only the copy stands between the page and the project."""
        for twin, folder in self._in_copy.items():
            if not any(parent in self._in_copy for parent in twin.parents):
                twin.unlink() if twin.is_symlink() else remove_tree(twin)
                twin.parent.mkdir(parents=True, exist_ok=True)
                twin.symlink_to(folder)

    def unlink(self) -> None:
        """Before a kept copy is brought up to date, which must not happen through a link."""
        for twin, folder in sorted(self._in_copy.items()):
            if twin.is_symlink() and twin.readlink() == folder:
                twin.unlink()

    def take_out(self, machine: Machine) -> Iterator[str]:
        """Keep what the page has made at a path that the user named. Yields notes for the user.

        The machine is closed, so it has only what the page wrote.
        """
        for name, path in self._passing.items():
            if os.path.exists(machine.outside(str(path))):  # noqa: PTH110
                yield f"{name} is {path}, where a page's writes do not last unless the profile has it under `writable`."
        for path in sorted(self._unmade):
            try:
                if (made := machine.outside(str(path))).exists():
                    path.parent.mkdir(parents=True, exist_ok=True)
                    if made.is_dir():
                        marks = shutil.ignore_patterns(f"{DELETED}*")
                        shutil.copytree(made, path, True, marks, _copy_plain_file, dirs_exist_ok=True)
                    else:
                        _copy_plain_file(str(made), str(path))
            except OSError as error:
                yield f"What the page made at {path} could not be kept: {error.strerror or 'a file cannot be copied'}"


def _is_too_wide(path: Path, guarded: list[Path]) -> bool:
    """A value such as PREFIX=/usr/local or REPO=$PWD says where things lie, and not that all there may change."""
    is_system = str(path) in SYSTEM_FOLDERS or any(map(path.is_relative_to, NEVER_BY_VALUE))
    return is_system or any(folder.is_relative_to(path) for folder in guarded)


def _copy_plain_file(source: str, target: str) -> None:
    if Path(source).is_file():
        shutil.copy2(source, target)
