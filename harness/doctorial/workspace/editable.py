"""Moves editable installs, or `pip install -e .` in a copy would leave the author's Python with a lost folder."""

import contextlib
import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from doctorial.files import write_atomically

SITES = ("lib/python*/site-packages", "lib/python*/dist-packages")
# Where setuptools, Hatch, Flit, Poetry, PDM, maturin, meson-python and scikit-build write the project's path.
POINTERS = (".pth", ".egg-link", "_finder.py", "_editable.py", "_editable_loader.py")


def pointer_files(environment: Mapping[str, str]) -> Iterator[Path]:
    """Those of the Pythons that a shell with these variables finds, and of the user's own packages."""
    prefixes = [Path(folder).parent for folder in environment.get("PATH", "").split(os.pathsep) if folder]
    named = ("VIRTUAL_ENV", "CONDA_PREFIX", "UV_PROJECT_ENVIRONMENT")
    prefixes += [Path(environment[name]) for name in named if environment.get(name)]
    home = Path(environment.get("HOME") or Path.home())
    prefixes += [home / ".local", *Path(environment.get("PYENV_ROOT") or home / ".pyenv").glob("versions/*")]
    for prefix in dict.fromkeys(prefixes):
        with contextlib.suppress(OSError):
            for path in (path for pattern in SITES for site in prefix.glob(pattern) for path in site.iterdir()):
                if path.name.endswith(".dist-info"):
                    yield path / "direct_url.json"
                elif path.name.endswith(POINTERS) or path.name.startswith("_editable_impl_"):
                    yield path


def move_installs(files: Iterable[Path], old: Path, new: Path) -> list[Path]:
    """Makes those of the files that name the folder `old` name `new`, and returns them."""
    moved = []
    for path in files:
        spell = Path.as_uri if path.name == "direct_url.json" else os.fspath
        before, after = os.fsencode(spell(old)), os.fsencode(spell(new))
        with contextlib.suppress(OSError):
            if before in (data := path.read_bytes()):
                write_atomically(path, data.replace(before, after))
                moved.append(path)
    return moved
