"""Folders that stand for another project's skipped clone. They are empty, so nothing in them can be judged."""

import contextlib
import posixpath
from collections.abc import Callable
from pathlib import Path, PurePosixPath

from doctorial.emulator.failures import NotModelled

# In place of `.git`, where it also keeps git from finding the repository around the folder.
MARK = "This folder stands for a clone that a rehearsal skipped.\n"
Find = Callable[[str], Path]


def make_clone(folder: Path) -> None:
    folder.mkdir()
    (folder / ".git").write_text(MARK)


def is_in_clone(find: Find, folder: str | Path, name: str = ".") -> bool:
    """Whether `name`, from the caller's `folder`, lies in one."""
    path = PurePosixPath(posixpath.normpath(posixpath.join(folder, name)))
    for above in (path, *path.parents):
        with contextlib.suppress(OSError, ValueError, NotModelled):
            if (mark := find(str(above / ".git"))).is_file() and mark.read_text() == MARK:
                return True
    return False
