"""What the author has left in this computer's temporary folders, which no reader has."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from doctorial.machine.host import ancestors
from doctorial.machine.links import spellings
from doctorial.machine.private import entries

FOLDERS = ("/tmp", "/var/tmp")


def leftovers(given: Iterable[Path], variables: Iterable[str]) -> list[str]:
    """Each entry there that holds none of the given paths, and none that a variable's value names."""
    paths = [*given, *(path for value in variables for path in _paths_in(value))]
    needed = {step for path in spellings(paths) for step in (path, *ancestors(path))}
    found = (f"{folder}/{name}" for folder in map(os.path.realpath, FOLDERS) for name in entries(folder))
    return [entry for entry in found if entry not in needed]


def _paths_in(value: str) -> Iterator[Path]:
    return (Path(part) for part in value.split(os.pathsep) if part.startswith("/"))
