"""No machine of its own: where the shell of `local` and of a real cluster runs."""

from collections.abc import Sequence
from pathlib import Path

from doctorial import processes


class ThisComputer:
    is_contained = False

    def start(
        self, command: Sequence[str], launch: processes.Launcher, *, folder: str, linger: bool = False
    ) -> processes.Child:
        return processes.Child(command, launch, linger=linger, folder=folder)

    def outside(self, path: str) -> Path:
        return Path(path)

    def localise(self, text: str) -> str:
        return text

    def close(self) -> None:
        """Whoever starts a command here stops it."""


THIS_COMPUTER = ThisComputer()
