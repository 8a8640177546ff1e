"""The cores and memory that this process may use: the machine's, or less under a container's or a cgroup's limits."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

CGROUPS, MEMBERSHIP = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")
# The controller, the files of a limit and of its use, and the line of memory.stat for what can be dropped.
MEMORY_FILES = (
    ("", "memory.max", "memory.current", "inactive_file"),  # version 2
    ("memory", "memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file"),
)
# The controller, and the files that hold a quota and then its period.
CPU_FILES = (("", ("cpu.max",)), ("cpu", ("cpu.cfs_quota_us", "cpu.cfs_period_us")))


def usable_cores() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    for controller, names in CPU_FILES:
        for group in _groups(controller):
            with contextlib.suppress(OSError, ValueError):  # no such file, or "max"
                quota, period = (int(word) for name in names for word in (group / name).read_text().split())
                cores = min(cores, quota // period) if quota > 0 else cores
    return max(cores, 1)


def free_bytes() -> int:
    import psutil

    free = psutil.virtual_memory().available
    for controller, limit, used, droppable in MEMORY_FILES:
        for group in _groups(controller):
            with contextlib.suppress(OSError, ValueError, KeyError):  # no such file, or "max"
                counts = dict(map(str.split, (group / "memory.stat").read_text().splitlines()))
                room = int((group / limit).read_text()) - int((group / used).read_text()) + int(counts[droppable])
                free = min(free, room)
    return free


def _groups(controller: str) -> Iterator[Path]:
    """The folders of this process's cgroup and of those above it, any of which may have a limit."""
    yield (group := CGROUPS / controller)
    with contextlib.suppress(OSError, ValueError):
        for _, controllers, path in (line.split(":", 2) for line in MEMBERSHIP.read_text().splitlines()):
            for name in filter(None, path.split("/")) if controller in controllers.split(",") else ():
                yield (group := group / name)
