"""Lets the emulated cluster's Pythons keep compiled programs between runs."""

import os
import shutil
from pathlib import Path

from doctorial.config import find_project
from doctorial.emulator import venvs

VARIABLE = "DOCTORIAL_CACHE"
COMPILE_CACHE = Path(__file__).parents[1] / "pod" / "_compile_cache.py"


def cache_folder(project: Path) -> Path | None:
    """None if the user has switched caching off."""
    chosen = os.environ.get(VARIABLE, "")
    if chosen.lower() in ("off", "0", "false", "no"):
        return None
    return Path(chosen).expanduser().absolute() if chosen else find_project(project).state / "cache"


def use_cache(venv: Path, folder: Path | None) -> None:
    """For an environment that `GoogleApis.connect` is given too, whose import hook this shares."""
    site = venvs.site_packages(venv)
    startup = site / COMPILE_CACHE.with_suffix(".pth").name
    if folder is None:
        startup.unlink(missing_ok=True)
        return
    shutil.copy(COMPILE_CACHE, site)
    install = f"lambda compiler: __import__({COMPILE_CACHE.stem!r}).install(compiler, {str(folder)!a})"
    startup.write_text(f"import _google_cloud; _google_cloud.PATCHES.setdefault('jax._src.compiler', {install})\n")
