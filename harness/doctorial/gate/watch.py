"""Matches paths with the globs of `watch`."""

import os
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from doctorial.globs import Glob


def folder_of(pattern: str, page: Path, root: Path) -> Path:
    """The folder from which a page's glob is read."""
    return page.parent if pattern.startswith("../") else root


def matching(pattern: str, folder: Path, paths: Iterable[Path]) -> Path | None:
    """The first of `paths` that `pattern`, read from `folder`, names or holds."""
    parts = [part for part in os.path.normpath(pattern.lstrip("/") or ".").split("/") if part != "."]
    while parts[:1] == [".."]:
        folder, parts = folder.parent, parts[1:]
    whole = _readings(parts or ["**"])
    # git names a submodule, and not the files that changed in it.
    on_the_way = [glob for end in range(1, len(parts)) if parts[0] != "**" for glob in _readings(parts[:end])]
    depth = len(folder.parts)
    for path in (path for path in paths if path.parts[:depth] == folder.parts):
        name = "/".join(path.parts[depth:])
        if any(glob.covers(name) for glob in whole) or (any(glob.names(name) for glob in on_the_way) and path.is_dir()):
            return path
    return None


def _readings(parts: list[str]) -> list[Glob]:
    """Brackets may be a set of characters, or part of a name such as `[id].py`."""
    pattern = "/".join(parts).replace("\\", r"\\")
    globs = [Glob(re.sub(r"([\[\s])", r"\\\1", pattern))]
    if "[" in pattern:
        with suppress(ValueError):
            globs.append(Glob(pattern))
    return globs
