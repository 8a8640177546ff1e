"""What the runner knows of a rehearsal: the places where the cluster could not give a true answer."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal, NamedTuple, Protocol, runtime_checkable

# A skipped command becomes `doctorial-skip USE RULE WORD...`, so that bash still expands its words.
SKIP_PROGRAM = "doctorial-skip"
# USE holds these letters, or a dash.
IS_PIPED_INTO, IS_CAPTURED, IS_POLLED = "p", "c", "w"
FOLLOWER = "-"  # as RULE, for a command that only takes what a skipped one prints; else the index of the prefix
CLONES_VARIABLE = "__doctorial_clones"  # a folder of links, for a clone whose name the project's copy already uses
STAND_IN_VALUE = "rehearsed"  # what `$(skipped command)` gives

# "not run": a command or a workload was left out, so what it would print is missing.
# "stood in": one of the profile's own stand-ins ran.
# "state": a command reported on a workload that was never run, with true names and a made-up state.
# "unknown": a command was asked for something that only running could have made, such as a log or a checkpoint.
# "refused": a stand-in found a fault, which nothing excuses.
GapKind = Literal["not run", "stood in", "state", "unknown", "refused"]


class Gap(NamedTuple):
    kind: GapKind
    subject: str
    program: str  # whose call met it


@runtime_checkable
class Rehearsing(Protocol):
    """A session that rehearses."""

    @property
    def is_rehearsed(self) -> bool:
        """Whether anything has been left out so far, in this run or in the kept one that it goes on from."""

    def gaps(self) -> Sequence[Gap]:
        """Oldest first."""

    def promised(self, text: str) -> str:
        """A path in `text` that something which was not run might have made, or the empty string."""
