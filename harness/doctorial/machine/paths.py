"""Absolute paths for a host that has a folder and no root of its own.

Where a command, a variable or a shell script names a path that belongs to the container, the host's folder is put in
front of it. Paths written inside other programs are out of reach.
"""

import os
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from doctorial.machine.layout import SYSTEM_FOLDERS

# Where a path may begin: not within a word, a URL or a longer path, nor straight after an expansion.
ABSOLUTE_PATH = re.compile(r"""(?:(?<![\w./~*})\]$-])(?<![\w})]["'])|(?<=:-))/(?!/)[\w.@+/-]*""")
LARGEST_SCRIPT = 1 << 20


def own_paths(root: Path, folder: str = "") -> Iterator[str]:
    """The topmost paths that the image adds to a system's usual folders."""
    for entry in Path(f"{root}{folder}").iterdir():
        path = f"{folder}/{entry.name}"
        yield from own_paths(root, path) if path in SYSTEM_FOLDERS and entry.is_dir() else [path]


class Paths:
    def __init__(self, root: Path, hidden: Sequence[Path], real: Sequence[Path] = ()) -> None:
        """`hidden` are folders of the reader's machine, which a real pod would not find. `real` ones it would."""
        self.root = root
        self._real = tuple(f"{path}/" for path in [root, *real] if str(path) not in SYSTEM_FOLDERS)
        self._own = tuple(f"{path}/" for path in [*own_paths(root), *hidden])

    def localise(self, text: str) -> str:
        return ABSOLUTE_PATH.sub(lambda path: f"{self.root}{path[0]}" if self._is_own(path[0]) else path[0], text)

    def localise_scripts(self) -> None:
        self._rewrite_scripts(self.localise)

    def restore_scripts(self) -> None:
        self._rewrite_scripts(lambda text: text.replace(f"{self.root}/", "/"))

    def _rewrite_scripts(self, change: Callable[[str], str]) -> None:
        for script in [*self.root.rglob("*.sh"), *self.root.rglob("bin/activate")]:
            if script.is_file() and not script.is_symlink() and script.stat().st_size < LARGEST_SCRIPT:
                text = os.fsdecode(script.read_bytes())
                if (changed := change(text)) != text:
                    mode = script.stat().st_mode
                    script.unlink()  # it may be read-only, or a hard link into a cache
                    script.write_bytes(os.fsencode(changed))
                    script.chmod(mode)

    def _is_own(self, path: str) -> bool:
        if f"{path}/".startswith(self._real):
            return False
        if f"{path}/".startswith(self._own):
            return True
        _, top, name, *_ = [*path.split("/"), ""]
        return top == "tmp" and not (name and _stays_in_reach(Path("/tmp", name)))


def _stays_in_reach(folder: Path) -> bool:
    """Each host has a /tmp of its own, so a folder that a page makes there is not found.

    A private one, as from mktemp, is a way to look in. Others hold the harness's Python, certificates or caches.
    """
    if not folder.is_dir():
        return False
    settings = (value for name, value in os.environ.items() if name not in ("PWD", "OLDPWD"))
    is_needed = any(f"{folder}/" in f"{value}/" for value in (sys.prefix, sys.base_prefix, __file__, *settings))
    return is_needed or folder.stat().st_mode & 0o077 == 0
