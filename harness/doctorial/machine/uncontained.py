"""A machine where namespaces are not to be had: ordinary processes, with a folder in place of a root."""

import contextlib
import re
import tempfile
import threading
from collections.abc import Sequence
from pathlib import Path

from doctorial import processes
from doctorial.machine.layers import WHOLE, flatten, is_folder, remove
from doctorial.machine.layout import SYSTEM_FOLDERS, Layout, MachineError
from doctorial.machine.links import follow, is_within, link_at
from doctorial.machine.paths import Paths


class Uncontained:
    is_contained = False

    def __init__(self, layout: Layout) -> None:
        if layout.views:
            raise ValueError("only a contained machine has views")
        self._layout, self._root = layout, layout.own
        self._paths: Paths | None = None
        self._held = contextlib.ExitStack()
        self._lock, self._is_open = threading.Lock(), True
        layout.own.mkdir(parents=True, exist_ok=True)
        if layout.sees == "system":
            self._furnish()

    def start(
        self, command: Sequence[str], launch: processes.Launcher, *, folder: str, linger: bool = False
    ) -> processes.Child:
        with self._lock:
            if not self._is_open:
                raise MachineError("the machine has been shut down")
            child = processes.Child(command, launch, linger=linger, folder=str(self.outside(folder)))
            self._held.callback(child.stop, 0)
            return child

    def outside(self, path: str) -> Path:
        for root in (self._root, self._layout.own) if self._paths else ():
            if is_within(path, str(root)):  # as a process of the machine spells it
                return self._reach(follow(path.removeprefix(str(root)), self._read_link))
        return self._reach(follow(path, self._read_link) if self._paths else path)

    def localise(self, text: str) -> str:
        return self._paths.localise(text) if self._paths else text

    def close(self) -> None:
        with self._lock:
            self._is_open = False
            self._held.close()

    def _reach(self, path: str) -> Path:
        for inside in sorted(self._layout.shared, reverse=True):
            if is_within(path, inside):
                return Path(f"{self._layout.shared[inside]}{path.removeprefix(inside)}")
        visible = (folder for folder in map(str, self._layout.visible) if folder not in SYSTEM_FOLDERS)
        if not self._paths or any(is_within(path, folder) for folder in visible):
            return Path(path)
        return Path(f"{self._root}{path}")

    def _read_link(self, path: str) -> str | None:
        target = link_at(self._reach(path))
        return target and target.removeprefix(str(self._root))

    def _furnish(self) -> None:
        layout, own = self._layout, self._layout.own
        if not (own / WHOLE).exists():
            with tempfile.TemporaryDirectory(dir=own.parent) as draft:
                flatten(layout.layers, Path(draft))
                _move_under(Path(draft), own)
            (own / WHOLE).touch()
        for name in ("tmp", "root"):
            (own / name).mkdir(exist_ok=True)
        if not re.fullmatch(r"[\w/.+-]+", str(own)):  # it is put into commands, where it cannot be quoted
            alias = self._held.enter_context(tempfile.TemporaryDirectory(dir="/tmp", prefix="doctorial-"))
            self._root = Path(alias, "root")
            self._root.symlink_to(own)
        for inside, real in sorted(layout.shared.items()):
            if inside != str(real):
                parent, _, name = inside.rpartition("/")
                link = Path(f"{own}{follow(parent, lambda path: link_at(f'{own}{path}'))}", name)
                link.parent.mkdir(parents=True, exist_ok=True)
                remove(link)
                link.symlink_to(real)
                self._held.callback(remove, link)
        in_place = [real for inside, real in layout.shared.items() if inside == str(real)]
        self._paths = Paths(self._root, layout.hidden, [*layout.visible, *in_place])
        self._paths.localise_scripts()
        self._held.callback(self._paths.restore_scripts)


def _move_under(lower: Path, upper: Path) -> None:
    """Move into `upper` all that it does not have already."""
    for source in lower.iterdir():
        target = upper / source.name
        if is_folder(source) and is_folder(target):
            _move_under(source, target)
        elif not target.is_symlink() and not target.exists():
            source.rename(target)
