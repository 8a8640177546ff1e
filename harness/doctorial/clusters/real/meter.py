"""Counts chip-hours against the profile's cap, for all the pages of one command."""

import math
import threading
import time
from collections.abc import Callable
from typing import NamedTuple

CAP_FIX = "Shorten the run, or raise max_chip_hours in the profile."


class Hold(NamedTuple):
    chips: int
    since: float


class Reserve(NamedTuple):
    chips: int
    stop_seconds: float


class Meter:
    def __init__(self, cap_hours: float, clock: Callable[[], float] = time.time) -> None:
        """`clock` is the wall clock, since a monotonic one stands still while a laptop sleeps, and the chips do not."""
        self.cap_hours, self.clock = cap_hours, clock
        self._chip_seconds = 0.0
        self._holds: dict[object, Hold] = {}
        self._reserves: dict[object, Reserve] = {}
        self._lock = threading.RLock()
        self._is_spent = False

    def reserve(self, holder: object, chips: int, stop_seconds: float) -> None:
        """Keep back what it would use between the decision to stop it and its end. A queued one may start any time."""
        with self._lock:
            self._reserves[holder] = Reserve(chips, stop_seconds)

    def hold(self, holder: object, chips: int, since: float) -> None:
        """If the holder's size has changed, the time from `since` until now counts at the larger one."""
        with self._lock:
            held = self._holds.setdefault(holder, Hold(chips, since))
            if held.chips != chips:
                changed = max(since, held.since) if chips > held.chips else self.clock()
                self._chip_seconds += held.chips * (changed - held.since)
                self._holds[holder] = Hold(chips, changed)

    def release(self, holder: object, *, after: float = 0) -> None:
        """`after` is how many more seconds its pods may take to end."""
        with self._lock:
            self._reserves.pop(holder, None)
            if hold := self._holds.pop(holder, None):
                self._chip_seconds += hold.chips * (self.clock() + after - hold.since)

    @property
    def hours(self) -> float:
        with self._lock:
            now = self.clock()
            return (self._chip_seconds + sum(hold.chips * (now - hold.since) for hold in self._holds.values())) / 3600

    @property
    def chip_seconds_left(self) -> float:
        """Below 0 once the cap has been passed."""
        return (self.cap_hours - self.hours) * 3600

    def has_room(self, chips: int = 0, stop_seconds: float = 0) -> bool:
        """Whether what runs, with this much more, could still be stopped within the cap."""
        with self._lock:
            stopping = chips * stop_seconds + sum(one.chips * one.stop_seconds for one in self._reserves.values())
            return not self._is_spent and self.hours + stopping / 3600 < self.cap_hours

    def seconds_left(self, chips: int = 0) -> float:
        """How long all that is reserved, with this much more, could run before the cap. Infinite with no chips."""
        with self._lock:
            chips += sum(one.chips for one in self._reserves.values())
            return max(0.0, self.chip_seconds_left) / chips if chips else math.inf

    def is_spent(self) -> bool:
        """Whether the run has reached its cap on chip-hours. That is final, since the cap ends the whole command."""
        with self._lock:
            self._is_spent = not self.has_room()
            return self._is_spent

    def __str__(self) -> str:
        return f"{self.hours:.3g} of the {self.cap_hours:g} chip-hours that max_chip_hours allows"
