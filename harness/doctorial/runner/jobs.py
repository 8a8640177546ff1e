"""`--jobs`: runs pages side by side, as many as were asked for or as the machine has room for."""

import re
import sysconfig
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple, TypeVar

from doctorial.config import Profile
from doctorial.machine.peaks import page_key, peak_of
from doctorial.plan import Plan
from doctorial.processes import capacity
from doctorial.runner.agenda import Entry
from doctorial.runner.options import RunContext
from doctorial.tools import TOOLS
from doctorial.tools.tpus import find_slice

T = TypeVar("T")
CORE_BYTES = 10**9  # what a page's shell or one host is taken to use, unless it was seen to use more
DEFAULT_HOSTS = 2
# Searched for in the text, so that a script which the page writes counts too.
STARTS_HOSTS = re.compile(
    "|".join(rf"\b{tool.name}\b" for tool in TOOLS.values() if tool.launcher) + r"|\b(ray|tpus)\b|trainer\.cluster"
)


class Need(NamedTuple):
    cores: int  # each with its share of memory
    pages: frozenset[Path] = frozenset()  # that must not run twice at once
    peak: int = 0  # the memory that it took when it last ran

    @property
    def memory(self) -> int:
        return max(self.cores * CORE_BYTES, self.peak)


def side_by_side(context: RunContext, entries: Sequence[Entry], run: Callable[[Entry], T]) -> list[T]:
    """The results are in the order of `entries`."""
    sysconfig.get_config_vars()  # on Python 3.11, a second thread may find these half read
    if context.options.jobs != "auto":
        with ThreadPoolExecutor(context.options.jobs) as pool:
            return list(pool.map(run, entries))
    room = Room(capacity.usable_cores(), capacity.free_bytes())

    def run_in_turn(entry: Entry) -> T:
        room.enter(need := need_of(entry.ready, context.profile) if entry.ready else Need(0))
        try:
            return run(entry)
        finally:
            room.leave(need)

    with ThreadPoolExecutor(room.cores) as pool:
        return list(pool.map(run_in_turn, entries))


def need_of(plan: Plan, profile: Profile) -> Need:
    return _assumed(plan, profile)._replace(peak=peak_of(page_key(plan.page.path, plan.variant, profile.name)))


def _assumed(plan: Plan, profile: Profile) -> Need:
    if profile.kind == "local":  # there, two runs of one page would use the same ports and the same home
        return Need(1, frozenset(page.path for page in plan.pages))
    texts = (statement.text for step in plan.steps for statement in step.statements)
    if (profile.rehearse and profile.rehearse.workloads) or not any(map(STARTS_HOSTS.search, texts)):
        return Need(1)
    shape = find_slice(profile.tpu_type or "")
    return Need((shape.hosts if shape else DEFAULT_HOSTS) * profile.num_slices)


class Room:
    """Lets pages in while they fit. One that is too large for the machine runs alone."""

    def __init__(self, cores: int, memory: int) -> None:
        self.cores, self.memory = cores, memory
        self._inside: list[Need] = []
        self._changed = threading.Condition()

    def fits(self, need: Need) -> bool:
        has_cores = sum(other.cores for other in self._inside) + min(need.cores, self.cores) <= self.cores
        has_memory = not self._inside or sum(other.memory for other in self._inside) + need.memory <= self.memory
        return has_cores and has_memory and not any(need.pages & other.pages for other in self._inside)

    def enter(self, need: Need) -> None:
        with self._changed:
            self._changed.wait_for(lambda: self.fits(need))
            self._inside.append(need)

    def leave(self, need: Need) -> None:
        with self._changed:
            self._inside.remove(need)
            self._changed.notify_all()
