"""What the emulator adds to each Python environment that the page makes, so that it reaches no real cloud."""

import os
import shutil
from collections.abc import Iterable
from pathlib import Path

VARIABLE = "DOCTORIAL_ADDITIONS"


def offer(folder: Path, hooks: Iterable[Path], stand_ins: Path) -> dict[str, str]:
    """`hooks` are files for site-packages. Returns the variable by which the page's installers find them."""
    shutil.rmtree(folder, ignore_errors=True)
    (folder / "site").mkdir(parents=True)
    (folder / "bin").symlink_to(stand_ins)
    for hook in hooks:
        (folder / "site" / hook.name).symlink_to(hook)
    return {VARIABLE: str(folder)}


def add_to(venv: Path, site: Path) -> None:
    """After an install, which may have brought a client, or a tool such as xpk that would hide its stand-in."""
    if not (folder := os.environ.get(VARIABLE)):
        return
    for hook in Path(folder, "site").glob("*"):
        if not os.path.lexists(site / hook.name):
            (site / hook.name).symlink_to(hook)
    for stand_in in Path(folder, "bin").glob("*"):
        if os.path.lexists(program := venv / "bin" / stand_in.name):
            program.unlink()
            shutil.copy(stand_in, program)
