"""Measures the memory of a run's commands, and ends the largest process just before the machine has none left."""

from __future__ import annotations

import contextlib
import re
import threading
import time
import weakref
from collections.abc import Callable, Iterable, Sequence
from posixpath import basename
from typing import TYPE_CHECKING, NamedTuple

from doctorial.processes import Child, capacity

if TYPE_CHECKING:
    from psutil import Process

RESERVE_BYTES, RESERVE_SHARE = 500 * 10**6, 0.1  # the smaller is kept free; the share is of what the run could have
SMALLEST_BYTES = 100 * 10**6  # to end a smaller process would not help
LONGEST_PAUSE, SHORTEST_PAUSE, BYTES_A_SECOND = 1.0, 0.05, 4 * 10**9  # the last is how fast memory may be taken
# Finds a shortage in a message. The group is its program, if that is known.
RAN_OUT = re.compile(r"(?:`([^`]+)`|a process) ran out of memory here")


class Shortage(NamedTuple):
    program: str  # its first words
    used: int
    free: int | None = None  # none if the kernel ended it

    def __str__(self) -> str:
        subject = f"`{self.program}`" if self.program else "a process"
        if self.free is None:
            seen = f", after it had been seen to use {gigabytes(self.used)}" if self.program else ""
            return f"{subject} ran out of memory here: the kernel ended it{seen}"
        figures = f"at {gigabytes(self.used)}, with {gigabytes(self.free)} left on this machine"
        return f"{subject} ran out of memory here: Doctorial ended it {figures}"


class Use(NamedTuple):
    size: int
    process: Process
    watch: MemoryWatch


class MemoryWatch:
    """The commands of one shell, pod, VM or container. They are measured for as long as this is kept."""

    def __init__(self, tell: Callable[[Shortage], None] | None = None) -> None:
        """`tell` is called, on another thread, just before one of their processes is ended."""
        self.tell = tell
        self.peak = 0  # of all their processes together
        self.shortage: Shortage | None = None
        self._children: list[Child] = []
        self._largest = Shortage("", 0)  # at the last look
        self._kernels_kills = capacity.oom_kills()

    def add(self, child: Child) -> None:
        self._children = [*(one for one in self._children if one.fileno() >= 0), child]
        GUARD.take_on(self)

    def ask_the_kernel(self) -> None:
        """Call it when a command has died of SIGKILL, which is how the kernel ends one for want of memory."""
        before, self._kernels_kills = self._kernels_kills, capacity.oom_kills()
        if self._kernels_kills > before and not self.shortage:
            self.note(self._largest)

    def note(self, shortage: Shortage) -> None:
        self.shortage = shortage
        if self.tell:
            self.tell(shortage)

    @property
    def keepers(self) -> list[int]:
        """The ids of those that still run. The id of one that was waited for may be another program's by now."""
        return [child.keeper.pid for child in self._children if child.fileno() >= 0]

    def measure(self, processes: Iterable[Process]) -> list[Use]:
        uses = [Use(_own_bytes(process), process, self) for process in processes]
        self.peak = max(self.peak, sum(use.size for use in uses))
        largest = max(uses, key=lambda use: use.size, default=None)
        is_large = largest and largest.size >= SMALLEST_BYTES
        self._largest = Shortage(_program_of(largest.process), largest.size) if largest and is_large else self._largest
        return uses


class Guard:
    """One for all the pages of a run, since they share the machine. Its thread ends when nothing is left to watch."""

    def __init__(self) -> None:
        self._watches: weakref.WeakSet[MemoryWatch] = weakref.WeakSet()
        self._lock, self._is_running = threading.Lock(), False

    def take_on(self, watch: MemoryWatch) -> None:
        with self._lock:
            self._watches.add(watch)
            if not self._is_running:
                self._is_running = True
                threading.Thread(target=self._keep_watch, name="memory", daemon=True).start()

    def _keep_watch(self) -> None:
        pause, measured_at = LONGEST_PAUSE / 2, 0.0
        while True:
            time.sleep(pause)
            with self._lock:
                if not (watches := [watch for watch in self._watches if watch.keepers]):
                    self._is_running = False
                    return
            free = capacity.free_bytes()  # a few small files, where measuring reads one for each process
            if free < RESERVE_BYTES or time.monotonic() - measured_at >= LONGEST_PAUSE:
                uses, measured_at = _measure(watches), time.monotonic()
                if doomed := choose(uses, free):
                    _end(doomed, free)
            pause = min(max((free - RESERVE_BYTES) / BYTES_A_SECOND, SHORTEST_PAUSE), LONGEST_PAUSE)


GUARD = Guard()


def choose(uses: Sequence[Use], free: int) -> Use | None:
    """The process to end, if any. A machine that other programs have filled is not the run's to save."""
    reserve = min(RESERVE_BYTES, RESERVE_SHARE * (free + sum(use.size for use in uses)))
    largest = max(uses, key=lambda use: use.size, default=None)
    return largest if largest and free < reserve and largest.size >= SMALLEST_BYTES else None


def first_words(command: Sequence[str]) -> str:
    """What names a program in a profile, such as `python3 -m trainer.sft` or `python3 train.py`."""
    program, *words = command or [""]
    if not (program := basename(program)).startswith("python"):
        return program
    for at, word in enumerate(words):
        if word == "-c":
            break
        if word == "-m" or word.endswith(".py"):
            return " ".join([program, *words[at : at + 1 + (word == "-m")]])
    return program


def gigabytes(size: int) -> str:
    return f"{max(size, 0) / 1e9:.1f} GB"


def _measure(watches: Sequence[MemoryWatch]) -> list[Use]:
    import psutil

    below: dict[int, list[Process]] = {}
    for pid in psutil.pids():
        with contextlib.suppress(psutil.Error):
            process = psutil.Process(pid)
            below.setdefault(process.ppid(), []).append(process)
    uses = []
    for watch in watches:
        family = [process for keeper in watch.keepers for process in below.pop(keeper, ())]
        for process in family:
            family += below.pop(process.pid, ())
        uses += watch.measure(family)
    return uses


def _own_bytes(process: Process) -> int:
    """Without the libraries and files that it maps, which the kernel can drop."""
    import psutil

    with contextlib.suppress(psutil.Error):
        memory = process.memory_info()
        return int(memory.rss - getattr(memory, "shared", 0))
    return 0


def _program_of(process: Process) -> str:
    import psutil

    with contextlib.suppress(psutil.Error):
        return first_words(process.cmdline())
    return ""


def _end(use: Use, free: int) -> None:
    """Returns once its memory is free, so that no second process is ended for it."""
    import psutil

    use.watch.note(Shortage(_program_of(use.process), use.size, free))
    with contextlib.suppress(psutil.Error):
        use.process.kill()
        deadline = time.monotonic() + 5 * LONGEST_PAUSE
        while use.process.status() != psutil.STATUS_ZOMBIE and time.monotonic() < deadline:
            time.sleep(SHORTEST_PAUSE)
