"""Follows symbolic links as a machine with another root would."""

import errno
import os
from collections.abc import Callable, Iterable
from pathlib import Path

MOST_LINKS = 40


def is_within(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder.rstrip("/") + "/")


def spellings(paths: Iterable[str | Path]) -> set[str]:
    """Each absolute path as written, and as it is with its links followed."""
    return {spell(path) for path in paths for spell in (os.path.abspath, os.path.realpath)}


def link_at(path: str | Path) -> str | None:
    try:
        return os.readlink(path)  # noqa: PTH115 (pathlib would tidy the text)
    except (OSError, ValueError):
        return None


def follow(path: str, read_link: Callable[[str], str | None]) -> str:
    """The absolute path with no link, `.` or `..` in it. It need not exist. Raises OSError for a loop."""
    done, left, links = "", path.split("/")[::-1], 0
    while left:
        name = left.pop()
        if name == "..":
            done = done.rpartition("/")[0]
        elif name in ("", "."):
            continue
        elif (target := read_link(f"{done}/{name}")) is None:
            done = f"{done}/{name}"
        elif (links := links + 1) > MOST_LINKS:
            raise OSError(errno.ELOOP, os.strerror(errno.ELOOP), path)
        else:
            done = "" if target.startswith("/") else done
            left += target.split("/")[::-1]
    return done or "/"
