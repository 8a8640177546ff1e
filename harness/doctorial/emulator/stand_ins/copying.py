"""Copies a folder between two machines, asking each where every entry lies, so that no link leads out of it."""

import posixpath
import shutil
from collections.abc import Callable
from pathlib import Path

Find = Callable[[str], Path]  # `Call.path`, or `Machine.outside`


def copy_tree(
    find_source: Find, source: str, find_target: Find, target: str, left_out: Callable[[str], bool] = lambda _: False
) -> None:
    """Links are followed, as by scp, and those that lead nowhere or back up are skipped. `left_out` is given names."""

    def copy(source: str, target: str, above: tuple[Path, ...]) -> None:
        real = find_source(source)
        if real.is_file():
            shutil.copy(real, find_target(target))
        elif real.is_dir() and not any(map(real.samefile, above)):
            names = sorted(entry.name for entry in real.iterdir() if not left_out(entry.name))
            find_target(target).mkdir(parents=True, exist_ok=True)
            for name in names:
                copy(posixpath.join(source, name), posixpath.join(target, name), (*above, real))

    copy(source, target, ())
