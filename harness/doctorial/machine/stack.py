"""A machine's own folder and its layers, as an overlay can take them.

Some file systems cannot take an overlay's writes, nor hold its marks of deletion. A container's own root is one. There
the writes go to memory until the machine closes, and a deletion is stored as a `.wh.` file.
"""

import os
from collections.abc import Iterator
from pathlib import Path

from doctorial.machine.host import ancestors, mounts
from doctorial.machine.layers import DELETED, in_effect, is_folder
from doctorial.machine.layout import Layout
from doctorial.machine.stage import Stage, Step

MEMORY = "memory"
UNFIT = frozenset(["9p", "cifs", "ecryptfs", "fuse", "nfs", "nfs4", "overlay", "smb3", "vboxsf", "virtiofs"])


def can_take_writes(folder: Path, kinds: dict[str, str] | None = None) -> bool:
    """Whether an overlay can write in a folder there."""
    kinds, path = kinds or mounts(), os.path.realpath(folder)
    kind = next((kinds[point] for point in (path, *ancestors(path), "/") if point in kinds), "")
    return kind.partition(".")[0] not in UNFIT


def work_folder(upper: Path) -> Path:
    """An overlay needs one on the same file system."""
    return upper.with_name(f"{upper.name}.work")


def is_real_folder(tree: Path, path: str) -> bool:
    """Whether the tree has a folder at that absolute path, with no link on the way."""
    return all(is_folder(Path(f"{tree}{step}")) for step in [path, *ancestors(path)])


class Stack:
    def __init__(self, layout: Layout, stage: Stage, kinds: dict[str, str]) -> None:
        self._own, self._stage = layout.own, stage
        self.layers = list(reversed(in_effect(layout.layers)))
        self.is_in_memory = not can_take_writes(layout.own, kinds)
        self._marked: set[Path] = set()
        for place, layer in enumerate(self.layers):
            if not can_take_writes(layer, kinds) and (marks := dict(_marks(layer))):
                self._marked.add(layer)
                stage.hide(f"over{place}", marks)
                stage.hide(f"under{place}", marks.values())

    def lowers(self, path: str = "") -> Iterator[str]:
        """The layers' parts at that path, highest first."""
        for place, layer in enumerate(self.layers):
            if path and not is_real_folder(layer, path):
                continue
            if layer in self._marked:
                yield from (self._stage.folder(f"over{place}", path), f"{layer}{path}")
                yield self._stage.folder(f"under{place}", path)
            else:
                yield f"{layer}{path}"

    def upper(self, path: str = "") -> str:
        return f"{MEMORY if self.is_in_memory else self._own}{path}"

    @property
    def work(self) -> Path:
        return work_folder(Path(self.upper()))

    def loading(self) -> list[Step]:
        if not self.is_in_memory:
            return []
        marks = [(MEMORY + mark, MEMORY + deleted) for mark, deleted in _marks(self._own)]
        return [("load", str(self._own), MEMORY, marks)]


def _marks(layer: Path) -> Iterator[tuple[str, str]]:
    """The absolute path of each `.wh.` file, and of what it deletes."""
    for parent, _, names in os.walk(layer):
        folder = parent.removeprefix(str(layer))
        for name in names:
            if name.startswith(DELETED):
                yield f"{folder}/{name}", f"{folder}/{name.removeprefix(DELETED)}"
