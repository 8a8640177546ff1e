"""How faithfully each thing was exercised, and what was refused as not modelled."""

from __future__ import annotations

from dataclasses import dataclass, field

from harness.clusters.protocol import Fidelity, LedgerEntry


@dataclass
class Ledger:
    entries: list[LedgerEntry] = field(default_factory=list)
    unmodelled: list[str] = field(default_factory=list)

    def note(self, fidelity: Fidelity, subject: str, detail: str = "") -> None:
        if (entry := LedgerEntry(fidelity, subject, detail)) not in self.entries:
            self.entries.append(entry)
