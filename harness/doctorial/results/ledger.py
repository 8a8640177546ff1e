"""How faithfully each thing was exercised, and what was refused as not modelled."""

from dataclasses import dataclass, field
from typing import Literal, get_args

Fidelity = Literal["real", "emulated", "replaced", "shrunk", "not checked"]
FIDELITIES: tuple[Fidelity, ...] = get_args(Fidelity)  # in the order in which reports list them


@dataclass(frozen=True)
class LedgerEntry:
    """How faithfully one thing was exercised."""

    fidelity: Fidelity
    subject: str
    detail: str = ""


@dataclass
class Ledger:
    entries: list[LedgerEntry] = field(default_factory=list)
    unmodelled: list[str] = field(default_factory=list)
    fixes: dict[str, str] = field(default_factory=dict)  # for those of `unmodelled` that the user can close

    def note_gap(self, message: str, fix: str) -> None:
        self.fixes[message] = fix
        self.unmodelled.append(message)

    def note(self, fidelity: Fidelity, subject: str, detail: str = "") -> None:
        if (entry := LedgerEntry(fidelity, subject, detail)) not in self.entries:
            self.entries.append(entry)
