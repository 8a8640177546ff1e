"""A run's step lines, and its files of metrics."""

from __future__ import annotations

import json

from etils import epath

from trainer import files, hosts

VERSION = 1
_FORMATS = {"total_weights": ".0f", "learning_rate": ".2e"}
_FIRST = ("seconds", "total_weights", "loss")


def say(line: str) -> None:
    print(f"{line}\n", end="", flush=True)  # one write, so that a library's own output cannot split the line


class Progress:
    def __init__(self, run_folder: epath.Path) -> None:
        self._folder = run_folder / "metrics"
        self._pending: list[dict[str, float]] = []

    def record(self, step: int, metrics: dict[str, float]) -> None:
        names = dict.fromkeys([*_FIRST, *metrics])
        say(f"completed step: {step}, " + ", ".join(f"{n}: {metrics[n]:{_FORMATS.get(n, '.3f')}}" for n in names))
        self._pending.append({"version": VERSION, "step": step, **metrics})

    def write(self) -> None:
        """Put the steps since the last call in a file of their own, because GCS cannot append."""
        if self._pending and hosts.is_first():
            lines = "".join(json.dumps(record) + "\n" for record in self._pending)
            files.write_text(self._folder / f"from_step_{self._pending[0]['step']:08}.jsonl", lines)
        self._pending = []
