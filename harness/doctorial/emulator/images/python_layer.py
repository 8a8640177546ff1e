"""An image's lowest layer: its Python environment, and the folders that a Debian image has."""

import contextlib
import os
import zipfile
from pathlib import Path

from doctorial.emulator.images.files import inside
from doctorial.emulator.images.image import Python
from doctorial.machine import pythons
from doctorial.machine.pythons.environments import python_script
from doctorial.machine.pythons.interpreters import interpreter_at
from doctorial.machine.pythons.search_path import runs_python

# With these in a layer, an ordinary user's build may write in them.
FOLDERS = """/etc/apt/apt.conf.d /etc/apt/keyrings /etc/apt/sources.list.d /etc/apt/trusted.gpg.d /etc/profile.d
    /etc/sudoers.d /usr/bin /usr/local/bin /usr/local/share /usr/local/src /usr/share/keyrings /usr/src
    /var/cache/apt /var/lib/apt/lists /var/log /var/tmp"""


def make_python_layer(tree: Path, python: Python) -> None:
    for folder in FOLDERS.split():
        inside(tree, folder).mkdir(parents=True, exist_ok=True)
    inside(tree, "/etc/timezone").write_text("Etc/UTC\n")  # many a build writes it, and this machine's is root's
    venv, interpreter = inside(tree, python.prefix), interpreter_at(Path(python.interpreter)) or pythons.OWN
    pythons.make_environment(venv, interpreter, seen_at=python.prefix, layers=[Path(site) for site in python.sites])
    pythons.add_installers(venv)
    if python.has_setuptools:
        add_setuptools(venv, interpreter)
    if python.named != python.version:
        for name in ("bin/python", "bin/pip", "lib/python"):
            (venv / f"{name}{python.named}").symlink_to(Path(f"{name}{python.version}").name)
    for program in Path(python.scripts).iterdir() if python.scripts else ():
        if not os.path.lexists(venv / "bin" / program.name):
            with contextlib.suppress(OSError):
                adopt(program, venv / "bin" / program.name)


def add_setuptools(venv: Path, interpreter: pythons.Interpreter) -> None:
    """The one that the interpreter carries, if any. Its .pth file would slow each start of Python."""
    if wheel := interpreter.bundled_wheel("setuptools"):
        with zipfile.ZipFile(wheel) as archive:
            names = [name for name in archive.namelist() if not name.endswith((".pth", ".exe"))]
            archive.extractall(pythons.site_packages(venv), names)


def adopt(program: Path, path: Path) -> None:
    """A ready environment's program, which must run in the image's Python."""
    if runs_python(program):
        python_script(path, str(program))
    elif program.is_file() and os.access(program, os.X_OK) and (program.parents[1] / "pyvenv.cfg").exists():
        path.symlink_to(program)
