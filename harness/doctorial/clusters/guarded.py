"""What the runner knows of a real cluster: a session that stands between the page and what it could spend."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Protocol, runtime_checkable

from doctorial.secrets import Secrets


@runtime_checkable
class Guarded(Protocol):
    before_statement: str  # bash that puts the wrappers first on PATH again, as after a page activates a venv
    secrets: Secrets  # its credentials, and all that is added, are masked in the logs that it writes
    keeps_ended: bool  # set for --keep: closing then deletes only the workloads that have not ended
    # These two hold once the session is closed.
    notes: list[str]
    has_left_running: bool

    def refusals(self) -> Sequence[tuple[str, str]]:
        """A message and a fix for each command that was not let through, oldest first."""
