"""Shares many pages between two processes, where that is safe and there is a second core."""

import mmap
import os
import pickle
import signal
import sys
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")
FEWEST_ITEMS = 30  # with fewer, what both processes have to read outweighs what they share


def shared_map(work: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """`work` of each item, in order. Whatever the second process does not deliver is done by this one."""
    done: dict[int, Result] = {}
    if len(items) >= FEWEST_ITEMS and _can_fork():
        with suppress(OSError):  # no process or pipe to be had
            _from_both_ends(work, items, done)
    return [done[index] if index in done else work(item) for index, item in enumerate(items)]


def _can_fork() -> bool:
    """A fork is safe only with one thread, and only Linux says how many a library has started."""
    if sys.platform == "linux":
        with suppress(OSError):
            return len(os.sched_getaffinity(0)) > 1 and len(os.listdir("/proc/self/task")) == 1  # noqa: PTH208
    return False


def _from_both_ends(work: Callable[[Item], Result], items: Sequence[Item], done: dict[int, Result]) -> None:
    """The two work towards each other until they meet, so a busy core only moves the place where they do."""
    taken = mmap.mmap(-1, len(items))

    def take(indexes: Iterable[int]) -> None:
        for index in indexes:
            if taken[index]:
                break
            taken[index] = 1
            done[index] = work(items[index])

    reading, writing = os.pipe()
    with taken, os.fdopen(reading, "rb") as source, os.fdopen(writing, "wb") as sink:
        if not (child := os.fork()):
            try:
                source.close()
                take(reversed(range(len(items))))
                pickle.dump(done, sink)
                sink.close()
            finally:
                os._exit(0)
        try:
            sink.close()
            take(range(len(items)))
            with suppress(EOFError, pickle.UnpicklingError):
                done.update(pickle.load(source))
        finally:
            os.kill(child, signal.SIGKILL)
            os.waitpid(child, 0)
