"""Says what git would ignore, without starting it.

pathspec's GitIgnoreSpec reads one file, and lets `!data/keep.sh` undo `data/`, which git does not.
"""

import functools
import re
from collections.abc import Callable
from fnmatch import fnmatchcase

from doctorial.globs import Glob

PLAIN_NAME = re.compile(r"(?:[\w.*?~$-]|\[[a-z]+\])+")


def is_ignored(path: str, read: Callable[[str], str], *, is_folder: bool) -> bool:
    """`read` gives the text of a file in the repository. Nothing in an ignored folder can be brought back."""
    parts = path.split("/")
    return any(_excludes(parts[:end], read, is_folder or end < len(parts)) for end in range(1, len(parts) + 1))


def _excludes(parts: list[str], read: Callable[[str], str], is_folder: bool) -> bool:
    """The last rule that matches decides, in the nearest .gitignore that has one."""
    for depth in reversed(range(len(parts))):
        path = "/".join(parts[depth:])
        for line in reversed(read("/".join([*parts[:depth], ".gitignore"])).split("\n")):
            if not line.startswith("#") and _matches(line.removeprefix("!"), path, is_folder):
                return not line.startswith("!")
    return False


def _matches(pattern: str, path: str, is_folder: bool) -> bool:
    if pattern.rstrip().endswith("/"):
        pattern = pattern.rstrip()[:-1] if is_folder else ""
    # Globs are slow to compile, and most rules fail on their plain parts.
    if not pattern.strip() or not all(part in path for part in _plain_parts(pattern)):
        return False
    if PLAIN_NAME.fullmatch(pattern):  # git and fnmatch agree on these, and most runs then need no pathspec
        return fnmatchcase(path.rpartition("/")[2], pattern)
    try:
        return _compiled(pattern if "/" in pattern else f"**/{pattern}").names(path)
    except ValueError:  # git passes over a malformed rule
        return False


@functools.cache
def _plain_parts(pattern: str) -> list[str]:
    return re.findall(r"[^*?/\s]+", re.split(r"[\[\\]", pattern)[0])


_compiled = functools.cache(Glob)
