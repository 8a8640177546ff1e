"""Puts the front in an environment, and says what a machine needs for it to work."""

import contextlib
import json
import os
import re
import sysconfig
from dataclasses import asdict, dataclass
from pathlib import Path

from doctorial.machine.cache import CacheError, cache_root, hold
from doctorial.machine.pythons import take
from doctorial.machine.pythons.environments import pip_folder, python_script, replace, site_packages
from doctorial.machine.pythons.indexes import index_files, index_variables
from doctorial.machine.pythons.interpreters import OWN, uv_program
from doctorial.machine.pythons.ours import editable_packages, harness_sites
from doctorial.machine.pythons.own_index import own_index

LOG = "DOCTORIAL_INSTALLS"
HOOK = "_installers"
STARTS_HOOK = f'import sys; getattr(sys, "argv", [""])[0] == "-m" and __import__("{HOOK}").watch()\n'


@dataclass(frozen=True)
class Settings:
    """All that the front knows of the harness. They lie in the environment, because `sudo` resets variables."""

    python: str
    path: list[str]
    pip: str
    uv: str
    index: str
    downloads: str


def add_installers(venv: Path) -> None:
    """Makes `pip`, `python -m pip` and, once it is installed, `uv` go through the front, wherever `venv` is seen."""
    path = [pip := pip_folder(), Path(__file__).parents[3], *harness_sites()]
    folders = str(own_index()), str(_downloads())
    connect(venv, Settings(str(OWN.path), list(map(str, path)), str(pip), uv_program(), *folders))


def connect(venv: Path, settings: Settings) -> None:
    site = site_packages(venv)
    replace(site / f"{HOOK}.py", Path(__file__).with_name("hook.py").read_text())
    replace(site / f"{HOOK}.json", json.dumps(asdict(settings)))
    replace(site / f"{HOOK}.pth", STARTS_HOOK)
    restore_scripts(venv)


def restore_scripts(venv: Path) -> None:
    """Installing pip or uv writes scripts that would go round the front."""
    for script in (venv / "bin").glob("pip*"):
        if re.fullmatch(r"pip[\d.]*", script.name):
            python_script(script, "-m", "pip")
    if os.path.lexists(venv / "bin" / "uv"):
        add_uv(venv)


def add_uv(venv: Path) -> None:
    python_script(venv / "bin" / "uv", "-I", "-m", HOOK, "uv")


def installer_variables(log: Path) -> dict[str, str]:
    """The front adds what it does to `log`, which is a path as the machine sees it."""
    variables = index_variables() | {LOG: str(log), "PIP_DISABLE_PIP_VERSION_CHECK": "1"}
    with contextlib.suppress(OSError):
        variables[take.OUTSIDE] = str(Path("/proc/self/ns/mnt").readlink())
    return variables


def installer_folders() -> tuple[list[Path], dict[str, Path]]:
    """What must be visible in a machine, and what it must share. Call this once its environments are made."""
    pips = [folder for folder in pip_folder().parent.glob("pip-*") if not folder.suffix and hold(folder)]
    scripts = Path(sysconfig.get_path("scripts"))
    ours = [*harness_sites(), *editable_packages(), scripts, Path(uv_program()), own_index()]
    visible = [path for path in dict.fromkeys([*ours, *pips, *index_files()]) if path.exists()]
    return visible, {str(_downloads()): _downloads()}


def _downloads() -> Path:
    """uv's cache. It is not the user's own, since every machine may write to it."""
    try:
        (folder := cache_root() / "downloads").mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise CacheError(error) from None
    return folder
