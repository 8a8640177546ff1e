"""Refuses a slice whose hosts would not fit in this machine's memory."""

import contextlib
from pathlib import Path

from doctorial.emulator.gke.pool import Pool
from doctorial.errors import Refusal
from doctorial.tools.tpus import CHIPS_PER_HOST, slices

HOST_BYTES = 500 * 10**6  # a JAX process that trains a tiny model
CGROUPS = Path("/sys/fs/cgroup")
# The files of a limit and of its use, and the line of memory.stat for what can be dropped: in version 2, and in 1.
CGROUP_FILES = (
    ("memory.max", "memory.current", "inactive_file"),
    ("memory/memory.limit_in_bytes", "memory/memory.usage_in_bytes", "total_inactive_file"),
)


def free_bytes() -> int:
    """What the machine has to spare, or less if this is a container with a limit."""
    import psutil

    free = psutil.virtual_memory().available
    for limit, used, droppable in CGROUP_FILES:
        with contextlib.suppress(OSError, ValueError, KeyError):  # no such file, or "max"
            counts = dict(map(str.split, (CGROUPS / used).with_name("memory.stat").read_text().splitlines()))
            room = int((CGROUPS / limit).read_text()) - int((CGROUPS / used).read_text()) + int(counts[droppable])
            free = min(free, room)
    return free


def require_room(pool: Pool) -> None:
    if pool == Pool():
        return  # most pages on the default cluster start no host at all
    wanted, free = pool.slice, free_bytes()
    if wanted.hosts * HOST_BYTES <= free:
        return
    shapes = (shape for shape in slices(wanted.family).values() if shape.chips >= CHIPS_PER_HOST)
    fitting = max((shape for shape in shapes if shape.hosts * HOST_BYTES <= free), key=lambda s: s.hosts, default=None)
    smaller = f"Write tpu_type: {fitting.name} in the profile, free" if fitting else "Free"
    raise Refusal(
        f"the slice {pool.name} will not fit: its {wanted.hosts} hosts need about "
        f"{wanted.hosts * HOST_BYTES / 1e9:.1f} GB of memory, and {free / 1e9:.1f} GB are free",
        fix=f"{smaller} some memory, or only admit workloads, with rehearse: {{workloads: true}}.",
    )
