"""The scratch copy of a project, in which a page runs."""

import os
import shutil
import stat
from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path

from doctorial.errors import Refusal
from doctorial.git import git

MOST_FILES = 100_000
MOST_BYTES = 2 << 30
NEVER_COPIED = {".git", ".hg", ".nox", ".tox", ".doctorial", "__pycache__"}
CACHES = {"node_modules", ".cache", ".mypy_cache", ".pytest_cache", ".ruff_cache", ".hypothesis"}


def copy_project(project: Path, copy: Path, scratch: Path, environment: Mapping[str, str]) -> None:
    files = files_to_copy(project, scratch, environment)
    copy.mkdir(parents=True, exist_ok=True)
    for name, info in files.items():
        copy_file(project, copy, name, info)


def files_to_copy(project: Path, scratch: Path, environment: Mapping[str, str]) -> dict[str, os.stat_result]:
    """By their paths in the project."""
    files, size = {}, 0
    for path in project_files(project, scratch, environment):
        try:
            info = path.lstat()
        except (FileNotFoundError, NotADirectoryError):
            continue  # tracked, but deleted
        files[str(path.relative_to(project))] = info
        size += info.st_size
        if len(files) > MOST_FILES or size > MOST_BYTES:
            raise Refusal(
                f"too large to copy for an emulated run: over {MOST_FILES:,} files or {MOST_BYTES >> 30} GiB",
                path=project,
                fix="Run from the project's own folder, and list data and checkpoints in .gitignore.",
            )
    return files


def copy_file(project: Path, copy: Path, name: str, info: os.stat_result) -> None:
    path, target = project / name, copy / name
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        if stat.S_ISLNK(info.st_mode):
            end = Path(os.path.realpath(path))
            target.symlink_to(copy / end.relative_to(project) if end.is_relative_to(project) else end)
        elif stat.S_ISREG(info.st_mode):
            shutil.copyfile(path, target)
            target.chmod(stat.S_IMODE(info.st_mode) | stat.S_IWUSR)
    except OSError as error:
        if os.path.lexists(path):
            raise Refusal(f"cannot be copied for an emulated run: {error.strerror}", path=path) from None


def project_files(project: Path, scratch: Path, environment: Mapping[str, str]) -> Iterator[Path]:
    """What git tracks or would track. Outside a repository, all but environments and caches."""
    listed = None
    if any((folder / ".git").exists() for folder in (project, *project.parents)):
        ask = partial(git, project, environment=environment, timeout=120)
        if not ask("check-ignore", "-q", ".").ok and (files := ask("ls-files", "-zco", "--exclude-standard")).ok:
            listed = dict.fromkeys(files.entries)
    if listed is None:
        yield from walk(project, scratch)
        return
    environments = tuple(name.removesuffix("pyvenv.cfg") for name in listed if name.endswith("/pyvenv.cfg"))
    for name in listed:
        path = project / name
        if name.startswith(environments) or NEVER_COPIED.intersection(name.split("/")) or scratch in path.parents:
            continue
        is_submodule = path.is_dir() and not path.is_symlink()
        yield from walk(path, scratch) if is_submodule else [path]


def walk(folder: Path, scratch: Path) -> Iterator[Path]:
    if folder == scratch or not os.access(folder, os.R_OK | os.X_OK):
        return
    for path in folder.iterdir():
        if path.name in NEVER_COPIED | CACHES:
            continue
        if path.is_symlink() or not path.is_dir():
            yield path
        elif not any(os.path.lexists(path / mark) for mark in ("pyvenv.cfg", "conda-meta")):
            yield from walk(path, scratch)
