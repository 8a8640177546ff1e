"""Moves editable installs, or `pip install -e .` in a copy would leave the author's Python with a lost folder."""

import contextlib
import json
import os
import re
import sys
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from urllib.parse import unquote

from doctorial.files import write_atomically

SITES = ("lib/python*/site-packages", "lib/python*/dist-packages")
# Where setuptools, Hatch, Flit, Poetry, PDM, maturin, meson-python and scikit-build write the project's path.
POINTERS = (".pth", ".egg-link", "_finder.py", "_editable.py", "_editable_loader.py")
ORIGIN = "direct_url.json"
IN_HOME = ("*", ".virtualenvs/*", ".venvs/*", "venvs/*")  # where pages make their environments
AFTER_KILL = f"from {__name__} import move_after_kill; move_after_kill()"


def pointer_files(environment: Mapping[str, str]) -> Iterator[Path]:
    """Those of the Pythons that a shell with these variables finds, and of the others that a page may activate."""
    home = Path(environment.get("HOME") or Path.home())
    prefixes = [Path(folder).parent for folder in environment.get("PATH", "").split(os.pathsep) if folder]
    named = ("VIRTUAL_ENV", "CONDA_PREFIX", "UV_PROJECT_ENVIRONMENT")
    prefixes += [Path(environment[name]) for name in named if environment.get(name)]
    prefixes += [Path(sys.prefix), home / ".local"]
    prefixes += Path(environment.get("PYENV_ROOT") or home / ".pyenv").glob("versions/*")
    with contextlib.suppress(OSError):
        prefixes += map(Path, os.fsdecode((home / ".conda/environments.txt").read_bytes()).splitlines())
    for pattern in IN_HOME:
        with contextlib.suppress(OSError):
            prefixes += (path.parent for path in home.glob(f"{pattern}/pyvenv.cfg"))
    return pointers_in(prefixes)


def is_installed(project: Path, files: Iterable[Path]) -> bool:
    """Whether an editable install leads into this folder."""
    return any(os.fsencode(project) in _read(path) for path in files if path.name != ORIGIN)


def move_installs(files: Iterable[Path], old: Path, new: Path) -> list[Path]:
    """Makes those of the files that name the folder `old` name `new`, and returns them."""
    moved = []
    for path in files:
        spell = Path.as_uri if path.name == ORIGIN else os.fspath
        before, after = os.fsencode(spell(old)), os.fsencode(spell(new))
        if before in (data := _read(path)):
            with contextlib.suppress(OSError):
                write_atomically(path, data.replace(before, after))
                moved.append(path)
    return moved


def move_after_kill() -> None:
    """What a janitor runs, with the copy and the project as its arguments."""
    move_installs(pointer_files(os.environ), *map(Path, sys.argv[1:3]))


def lost_folders(files: Iterable[Path], pattern: str) -> set[Path]:
    """The folders that the files name, that match the pattern, and that are gone."""
    named = {Path(found) for path in files for found in re.findall(pattern, os.fsdecode(_read(path)))}
    return {folder for folder in named if not folder.exists()}


def installed_from(files: Iterable[Path], folder: Path) -> Iterator[Path]:
    """The sources of the editable installs that lie in this folder, as paths within it."""
    for path in (path for path in files if path.name == ORIGIN):
        with contextlib.suppress(ValueError, KeyError, TypeError):
            origin = json.loads(_read(path))
            if origin["dir_info"]["editable"]:
                yield Path(unquote(origin["url"]).removeprefix("file://")).relative_to(folder)


def pointers_in(prefixes: Iterable[Path]) -> Iterator[Path]:
    for prefix in dict.fromkeys(prefixes):
        with contextlib.suppress(OSError):
            for site in (site for pattern in SITES for site in prefix.glob(pattern)):
                for name in os.listdir(site):  # noqa: PTH208 (a path for each of thousands would slow every run)
                    if name.endswith(".dist-info") and os.access(f"{site}/{name}/{ORIGIN}", os.R_OK):
                        yield site / name / ORIGIN
                    elif name.endswith(POINTERS) or name.startswith("_editable_impl_"):
                        yield site / name


def _read(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError:
        return b""
