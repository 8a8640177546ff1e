"""Which of this computer's files a machine sees, in parts that an overlay can take."""

import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path

from doctorial.machine import private
from doctorial.machine.layout import SYSTEM_FOLDERS, Layout
from doctorial.machine.links import is_within, link_at, spellings

SYSTEM = re.compile(r"usr|etc|s?bin|lib\w*")
MADE_ANEW = ("/proc", "/sys", "/dev", "/run", "/lost+found")
NOT_FILES = frozenset(["autofs", "cgroup", "cgroup2", "devpts", "devtmpfs", "nsfs", "proc", "rpc_pipefs", "sysfs"])


def mounts() -> dict[str, str]:
    """The kind of file system at each mount point."""
    found = {}
    for line in Path("/proc/self/mountinfo").read_bytes().splitlines():
        point = re.sub(rb"\\([0-7]{3})", lambda code: bytes([int(code[1], 8)]), line.split(b" ")[4])
        found[os.fsdecode(point)] = os.fsdecode(line.partition(b" - ")[2].split()[0])
    return found


def ancestors(path: str) -> Iterator[str]:
    """Nearest first, without the root."""
    while path := path.rpartition("/")[0]:
        yield path


class Host:
    def __init__(self, layout: Layout) -> None:
        self.mounts = mounts()
        self._hold_mounts = {folder for point in self.mounts for folder in ancestors(point)}
        hidden = [*private.credentials(), *map(os.path.realpath, layout.hidden)]
        wanted = [*_harness(), *layout.visible]
        self._tops = {f"/{name}" for name in private.entries("/")}
        if layout.sees == "everything":
            hidden += private.around(private.personal(), layout.spared)
            wanted += private.programs_among(hidden)
        else:
            self._tops = {top for top in self._tops if SYSTEM.fullmatch(top[1:])}
        paths = spellings(wanted)
        self.private = tuple(hidden)  # hidden even within a folder that the machine is given
        hidden += layout.absent
        if layout.sees == "system" and "/usr/local" not in paths:
            hidden.append("/usr/local")
        # Were a Python's prefix /usr and read-only, nothing could be installed.
        self.visible = sorted(filter(os.path.exists, paths - SYSTEM_FOLDERS))
        self.hidden = {*hidden, *MADE_ANEW, *(point for point, kind in self.mounts.items() if kind in NOT_FILES)}

    def shows(self, path: str) -> bool:
        line = [path, *ancestors(path)]
        return line[-1] in self._tops and self.hidden.isdisjoint(line)

    def hidden_in(self, folder: str) -> list[str]:
        return [path for path in self.hidden if is_within(path, folder)]

    def parts(self, folder: str = "") -> Iterator[tuple[str, str]]:
        """Paths, each a "tree", "link", "file" or "split": a folder that holds mounts, which no overlay may take."""
        for path in sorted(f"{folder}/{name}" for name in private.entries(folder or "/")):
            if not self.shows(path):
                continue
            if link_at(path) is not None:
                yield "link", path
            elif path in self._hold_mounts:
                yield "split", path
                yield from self.parts(path)
            elif os.path.isdir(path):  # noqa: PTH112 (pathlib may raise)
                yield "tree" if os.access(path, os.X_OK) else "split", path
            elif os.path.isfile(path) and os.access(path, os.R_OK):  # noqa: PTH113
                yield "file", path


def _harness() -> list[Path]:
    """Its Python, with each folder that the links to it pass through, and its code."""
    found = [Path(sys.prefix), Path(sys.base_prefix), Path(__file__).parents[1]]
    program = Path(sys.executable)
    while (target := link_at(program)) is not None:
        program = program.parent / target
        found.append(program.parent)
    return found
