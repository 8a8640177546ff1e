"""What the installers did in place of what a reader's would."""

import contextlib
import json
from dataclasses import asdict, dataclass, field
from pathlib import Path

from doctorial.results.ledger import Ledger


class InstallError(Exception):
    """Requirements that could not be installed. `requirement` is the one to blame, if that is known.

    `gap_fix` says what to do if this computer is at fault, and not the requirement.
    """

    def __init__(self, reason: str, requirement: str = "", *, gap_fix: str = "") -> None:
        super().__init__(reason)
        self.reason, self.requirement, self.gap_fix = reason, requirement, gap_fix


@dataclass
class Installs:
    taken: list[str] = field(default_factory=list)  # names of packages from Doctorial's environment
    left_out: list[str] = field(default_factory=list)  # names of accelerator packages that were asked for
    network_failure: str = ""  # why the last install failed, if no index was within reach

    def note(self, ledger: Ledger) -> None:
        if self.taken:
            detail = "taken from Doctorial's environment, so a reader may get newer versions"
            ledger.note("replaced", "downloads of Python packages", detail)
        if self.left_out:
            ledger.note("not checked", f"the accelerator packages {', '.join(self.left_out)}", "left out")

    def add_to(self, log: Path) -> None:
        with log.open("a") as file:
            file.write(json.dumps(asdict(self)) + "\n")


def read_installs(log: Path) -> Installs:
    """All that the log holds. One that was never written holds nothing."""
    total = Installs()
    for line in log.read_bytes().splitlines() if log.is_file() else ():
        with contextlib.suppress(ValueError, TypeError):  # a killed installer may leave half a line
            one = Installs(**json.loads(line))
            taken, left_out = sorted({*total.taken, *one.taken}), sorted({*total.left_out, *one.left_out})
            total = Installs(taken, left_out, one.network_failure)
    return total
