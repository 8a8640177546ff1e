"""Matches paths with the globs of `watch`."""

from __future__ import annotations

import os
from collections.abc import Iterable
from fnmatch import fnmatchcase
from pathlib import Path


def matching(pattern: str, folder: Path, paths: Iterable[Path]) -> Path | None:
    """The first of `paths` that `pattern`, read from `folder`, names or holds. `**` stands for any folders."""
    parts = [part for part in os.path.normpath(pattern.lstrip("/") or ".").split("/") if part != "."]
    while parts[:1] == [".."]:
        folder, parts = folder.parent, parts[1:]
    depth = len(folder.parts)
    return next((path for path in paths if path.parts[:depth] == folder.parts and _fits(parts, path, depth)), None)


def _fits(pattern: list[str], path: Path, depth: int) -> bool:
    reached = {0}  # how many parts of the pattern the names so far can have used up
    for name in path.parts[depth:]:
        for index, part in enumerate(pattern):
            if index in reached and part == "**":
                reached.add(index + 1)
        if len(pattern) in reached:
            return True
        stay = {index for index in reached if pattern[index] == "**"}
        reached = stay | {index + 1 for index in reached if name == pattern[index] or fnmatchcase(name, pattern[index])}
        if not reached:
            return False
    # git names a submodule, and not the files that changed in it.
    return len(pattern) in reached or (0 not in reached and path.is_dir())
