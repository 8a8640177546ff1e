"""Gives as many expected lines as possible an output line of their own, as the output streams by."""

from collections import deque
from collections.abc import Sequence
from typing import NamedTuple


class Output(NamedTuple):
    fits: Sequence[int]  # the expected lines that it matches
    number: int


class Pairing:
    """A maximum bipartite matching, by augmenting paths.

    An output line that cannot be paired when it comes is never needed later, so only paired ones are remembered.
    """

    def __init__(self) -> None:
        self.paired: dict[int, Output] = {}
        self._settled: set[int] = set()  # no path to an unpaired line leads through these

    def add(self, fits: Sequence[int], number: int = 0) -> bool:
        """Whether one more expected line is now paired."""
        output = Output(fits, number)
        for expected in (path := self._path(fits)):
            output, self.paired[expected] = self.paired.get(expected, output), output
        return bool(path)

    def can_add(self, fits: Sequence[int]) -> bool:
        return bool(self._path(fits))

    def is_wanted(self, expected: int) -> bool:
        """Whether an output line that would do for it went to another."""
        return any(expected in output.fits for output in self.paired.values())

    def _path(self, fits: Sequence[int]) -> list[int]:
        """Expected lines, of which the first takes the new output and each hands its own to the next."""
        came_from: dict[int, int | None] = {one: None for one in fits if one not in self._settled}
        queue = deque(came_from)
        free = next((one for one in came_from if one not in self.paired), None)
        while queue and free is None:
            current = queue.popleft()
            for other in self.paired[current].fits:
                if other not in came_from and other not in self._settled:
                    came_from[other] = current
                    queue.append(other)
                    if other not in self.paired:
                        free = other
                        break
        if free is None:
            self._settled.update(came_from)
        path = []
        while free is not None:
            path.append(free)
            free = came_from[free]
        return path[::-1]
