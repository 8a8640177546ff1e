"""What a command's processes are doing."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Iterable
from typing import TYPE_CHECKING

from doctorial.processes import Child

if TYPE_CHECKING:
    from psutil import Process


def family(child: Child) -> list[Process]:
    """The command, and then all that run below it. Empty once it has ended."""
    import psutil

    with contextlib.suppress(psutil.Error):
        if (pid := child.pid) and child.poll() is None:
            first = psutil.Process(pid)
            return [first, *first.children(recursive=True)]
    return []


def is_idle(child: Child) -> bool:
    """Whether the command has ended and left nothing running. Only Linux can tell."""
    import psutil

    with contextlib.suppress(psutil.Error):
        if sys.platform == "linux" and child.poll() is not None:
            inner_keepers = int(child.is_contained)
            return len(psutil.Process(child.keeper.pid).children(recursive=True)) <= inner_keepers
    return False


def cpu_seconds(processes: Iterable[Process]) -> float:
    """Theirs, and that of the children that they have waited for."""
    import psutil

    total = 0.0
    for process in processes:
        with contextlib.suppress(psutil.Error):
            total += sum(process.cpu_times()[:4])
    return total
