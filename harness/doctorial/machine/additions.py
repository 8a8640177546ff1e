"""What the emulator adds to each Python environment that the page makes, so that it reaches no real cloud."""

import os
import shutil
from collections.abc import Iterable
from pathlib import Path

VARIABLE = "DOCTORIAL_ADDITIONS"
FOR_UV, STARTUP = "DOCTORIAL_FOR_UV", "_doctorial_uv.pth"


def offer(folder: Path, hooks: Iterable[Path], stand_ins: Path) -> dict[str, str]:
    """`hooks` are files for site-packages. Returns the variable by which the page's installers find them."""
    shutil.rmtree(folder, ignore_errors=True)
    (folder / "site").mkdir(parents=True)
    (folder / "bin").symlink_to(stand_ins)
    for hook in hooks:
        (folder / "site" / hook.name).symlink_to(hook)
    return {VARIABLE: str(folder)}


def offer_to_uv(folder: Path, module: Path, start: str) -> dict[str, str]:
    """A hook for the environments that `uv run` and `uv sync` make, which get no others. `start` is its one line."""
    folder.mkdir(exist_ok=True)
    shutil.copy(module, folder)
    (folder / "sitecustomize.py").write_text(start)
    (folder / STARTUP).write_text(f"{folder}\n{start}")
    return {FOR_UV: str(folder)}


def for_uv_run() -> dict[str, str]:
    """Variables, since its environment may not be there until the program starts."""
    if not (folder := os.environ.get(FOR_UV)):
        return {}
    return {"PYTHONPATH": os.pathsep.join(filter(None, [os.environ.get("PYTHONPATH"), folder]))}


def add_to_synced(venv: Path) -> None:
    if folder := os.environ.get(FOR_UV):
        for site in venv.glob("lib/python*/site-packages"):
            (site / STARTUP).unlink(missing_ok=True)
            (site / STARTUP).symlink_to(Path(folder, STARTUP))  # which Python ignores once the run is gone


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
