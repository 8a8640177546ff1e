"""Refuses to run a workload whose hosts would not fit in this machine's memory."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from doctorial.emulator.failures import Gap
from doctorial.emulator.gke.controllers.placement import chips_of
from doctorial.emulator.gke.kinds import Json
from doctorial.machine.cache import key_of
from doctorial.machine.peaks import peak_of, remember_peak
from doctorial.processes.capacity import free_bytes
from doctorial.processes.memory import gigabytes

# What is assumed until a pod has been measured.
HOST_BYTES = 300 * 10**6  # a JAX process that trains a tiny model
SMALL_POD_BYTES = 50 * 10**6  # one with no chips, which is mostly a script or a server
ALWAYS_TRIED = 2  # the hosts of the default slice
DATE_OR_TIME = re.compile(r"\d{4}-\d\d-\d\d[-\d:T_]*|(?<=[-_/])\d{6,}")  # as in a run's name


def pod_key(scripts: Iterable[str]) -> str:
    """Under which the peak of a pod that runs these is remembered, for this project."""
    return key_of(Path.cwd(), [DATE_OR_TIME.sub("", script) for script in scripts])


def require_room(pods: Sequence[tuple[Json, str]]) -> None:
    """For those that are to start together, and that run a process. Each comes with its key."""
    if len(pods) <= ALWAYS_TRIED:
        return
    measured = [peak_of(key) for _, key in pods]
    assumed = [HOST_BYTES if chips_of(pod["spec"])[1] else SMALL_POD_BYTES for pod, _ in pods]
    wanted = sum(peak or guess for peak, guess in zip(measured, assumed, strict=True))
    if wanted > (free := free_bytes()):
        basis = f", since one took {gigabytes(max(measured))} when it last ran" if any(measured) else ""
        for _, key in pods:  # or a program that was made smaller would never be tried again
            remember_peak(key, 0, is_whole=True)
        raise Gap(
            f"it will not fit on this machine: its {len(pods)} hosts need about {gigabytes(wanted)} of memory{basis}, "
            f"and {gigabytes(free)} are free",
            f"Use at most {max(free * len(pods) // wanted, ALWAYS_TRIED)} hosts, or free some memory.",
        )
