"""The cores and memory that this process may use: the machine's, or less under a container's or a cgroup's limits."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

CGROUPS, MEMBERSHIP = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")
# The controller, the files of a limit and of its use, and the lines of memory.stat for what can be dropped.
MEMORY_FILES = (
    ("", "memory.max", "memory.current", ("inactive_file", "active_file")),  # version 2
    ("memory", "memory.limit_in_bytes", "memory.usage_in_bytes", ("total_inactive_file", "total_active_file")),
)
OOM_FILES, MACHINES_COUNTS = (("", "memory.events"), ("memory", "memory.oom_control")), Path("/proc/vmstat")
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
            with contextlib.suppress(OSError, ValueError):  # no such file, or "max"
                room = int((group / limit).read_text()) - int((group / used).read_text())
                counts = _counts(group / "memory.stat")
                free = min(free, room + sum(int(counts.get(name, 0)) for name in droppable))
    return free


def oom_kills() -> int:
    """How many processes the kernel has ended for want of memory: in the nearest cgroup that counts, or else in all."""
    files = [group / name for controller, name in OOM_FILES for group in reversed(list(_groups(controller)))]
    for file in (*files, MACHINES_COUNTS):
        with contextlib.suppress(OSError, ValueError, KeyError):
            return int(_counts(file)["oom_kill"])
    return 0


def _counts(file: Path) -> dict[str, str]:
    return dict(map(str.split, file.read_text().splitlines()))


def _groups(controller: str) -> Iterator[Path]:
    """The folders of this process's cgroup and of those above it, any of which may have a limit."""
    yield (group := CGROUPS / controller)
    with contextlib.suppress(OSError, ValueError):
        for _, controllers, path in (line.split(":", 2) for line in MEMBERSHIP.read_text().splitlines()):
            for name in filter(None, path.split("/")) if controller in controllers.split(",") else ():
                yield (group := group / name)
