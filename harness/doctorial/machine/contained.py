"""A machine in namespaces of its own."""

import contextlib
import dataclasses
import marshal
import os
import stat
import subprocess
import sys
import threading
from collections.abc import Sequence
from pathlib import Path

from doctorial import processes
from doctorial.files import remove_tree
from doctorial.machine import etc
from doctorial.machine.assembly import GUARDED, USUAL, Assembly
from doctorial.machine.host import ancestors
from doctorial.machine.layers import store
from doctorial.machine.layout import Layout, Machine, MachineError
from doctorial.machine.links import follow, is_within, link_at
from doctorial.machine.stack import is_real_folder, work_folder

HOLDER = str(Path(__file__).with_name("holder.py"))
MEMORY_DESCRIPTOR = 100  # the holder's
_OPEN: dict[str, Machine] = {}


def machine_of(identity: str) -> Machine | None:
    """The open, contained machine of a process, from the text of its link /proc/self/ns/mnt."""
    return _OPEN.get(identity)


class Contained:
    is_contained = True

    def __init__(self, layout: Layout) -> None:
        layers = [layer.resolve() for layer in layout.layers]
        self._layout = dataclasses.replace(layout, own=layout.own.resolve(), layers=layers)
        self._lock, self._is_open = threading.Lock(), True
        self._children: list[processes.Child] = []
        self._memory: int | None = None
        with contextlib.ExitStack() as self._held:
            self._assembly = Assembly(self._layout)
            self._prepare_folders()
            self._holders = self._start_holder()
            self._root = f"/proc/{self._holders[0]}/root"
            if self._assembly.stack.is_in_memory:
                self._memory = os.open(f"/proc/{self._holders[0]}/fd/{MEMORY_DESCRIPTOR}", os.O_RDONLY)
            identity = str(Path(f"/proc/{self._holders[0]}/ns/mnt").readlink())
            _OPEN[identity] = self
            self._held.callback(_OPEN.pop, identity)
            self._held = self._held.pop_all()

    def start(
        self, command: Sequence[str], launch: processes.Launcher, *, folder: str, linger: bool = False
    ) -> processes.Child:
        with self._lock:
            if not self._is_open:
                raise MachineError("the machine has been shut down")
            child = processes.Child(command, launch, linger=linger, folder=folder, holders=self._holders)
            self._children = [*(other for other in self._children if other.fileno() >= 0), child]
            return child

    def outside(self, path: str) -> Path:
        path = follow(path, lambda step: link_at(self._root + step))
        for at, real in sorted(self._assembly.given.items(), reverse=True) if not self._is_open else ():
            if is_within(path, at):
                return Path(f"{real}{path.removeprefix(at)}")
        return Path(self._root + path)

    def localise(self, text: str) -> str:
        return text

    def close(self) -> None:
        with self._lock:
            self._is_open, self._root = False, str(self._layout.own)
            self._held.close()

    def _prepare_folders(self) -> None:
        own, assembly = self._layout.own, self._assembly
        for upper in (own, *(view.upper for view in self._layout.views.values())):
            upper.mkdir(parents=True, exist_ok=True)
            remove_tree(work_folder(upper))
            self._held.callback(remove_tree, work_folder(upper))
        self._change_modes(GUARDED, USUAL)  # after a run that was killed
        for path in sorted({step for tree in assembly.trees for step in (tree, *ancestors(tree))}):
            folder = Path(f"{own}{path}")
            if not os.path.lexists(folder):
                folder.mkdir()
                folder.chmod(assembly.mode_of(path) | 0o200)
                self._held.callback(_remove_if_empty, own, path)
            elif not is_real_folder(own, path):
                raise MachineError(f"{path} must be a folder in a machine")
        self._held.callback(self._store_memory)
        self._held.callback(self._change_modes, GUARDED, USUAL)
        if not self._layout.is_root:
            self._change_modes(USUAL, GUARDED)

    def _store_memory(self) -> None:
        if self._memory is not None:
            try:
                store(Path(f"/proc/self/fd/{self._memory}"), self._layout.own)
            finally:
                os.close(self._memory)

    def _change_modes(self, old: int, new: int) -> None:
        """The system's folders are closed to an ordinary user only while the machine is open."""
        for path in self._assembly.guarded:
            folder = Path(f"{self._layout.own}{path}")
            if is_real_folder(self._layout.own, path):
                mode = stat.S_IMODE(folder.stat().st_mode)
                if mode == old or (new == GUARDED and not mode & 0o002):
                    folder.chmod(new)

    def _start_holder(self) -> tuple[int, int]:
        holder = subprocess.Popen(
            [sys.executable, "-I", "-S", "-X", f"utf8={int(sys.getfilesystemencoding() == 'utf-8')}", HOLDER],
            cwd="/",
            env={name: value for name, value in os.environ.items() if name in ("LD_LIBRARY_PATH", "LC_ALL", "LANG")},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )
        self._held.callback(self._end, holder)
        assert holder.stdin
        assert holder.stdout
        user = 0 if self._layout.is_root else etc.USER_ID
        parent = self._layout.parent._holders if isinstance(self._layout.parent, Contained) else ()
        with contextlib.suppress(BrokenPipeError):
            holder.stdin.write(marshal.dumps((etc.host_name(self._layout), user, parent, self._assembly.steps())))
            holder.stdin.flush()
        if not (answer := holder.stdout.readline()).strip().isdigit():
            raise MachineError(os.fsdecode(answer + holder.stdout.read()).strip() or "its first process was killed")
        return int(answer), holder.pid

    def _end(self, holder: subprocess.Popen[bytes]) -> None:
        """When the first process ends, the kernel kills all the others."""
        with contextlib.suppress(BrokenPipeError), holder:
            pass
        for child in self._children:
            child.stop(0)


def _remove_if_empty(own: Path, path: str) -> None:
    with contextlib.suppress(OSError):
        if is_real_folder(own, path):
            Path(f"{own}{path}").rmdir()
