"""A run's step lines, and its files of metrics."""

from __future__ import annotations

import json
import struct
import time
from collections.abc import Iterator

from etils import epath
from pydantic import BaseModel

from trainer import files, hosts

VERSION = 1
NOT_METRICS = ("version", "step", "time")
_FORMATS = {"total_weights": ".0f", "tokens_per_second": ".0f", "learning_rate": ".2e"}
_FIRST = ("seconds", "total_weights", "loss")


def say(line: str) -> None:
    print(f"{line}\n", end="", flush=True)  # one write, so that a library's own output cannot split the line


def given_numbers(config: BaseModel, prefix: str = "") -> Iterator[str]:
    """The numeric keys that were set, as `key=value`, so that a log says what its run was given."""
    for name in sorted(config.model_fields_set):
        if isinstance(value := getattr(config, name), BaseModel):
            yield from given_numbers(value, f"{prefix}{name}.")
        elif type(value) in (int, float):
            yield f"{prefix}{name}={value:.12g}"


class Progress:
    def __init__(self, run_folder: epath.Path) -> None:
        self._folder, self._events = run_folder / "metrics", run_folder / "tensorboard"
        self._pending: list[dict[str, float]] = []

    def record(self, step: int, metrics: dict[str, float]) -> None:
        names = dict.fromkeys([*_FIRST, *metrics])
        say(f"completed step: {step}, " + ", ".join(f"{n}: {metrics[n]:{_FORMATS.get(n, '.3f')}}" for n in names))
        self._pending.append({"version": VERSION, "step": step, "time": time.time(), **metrics})

    def write(self) -> None:
        """Put the steps since the last call in a file of their own, because GCS cannot append."""
        if self._pending and hosts.is_first():
            lines = "".join(json.dumps(record) + "\n" for record in self._pending)
            name = f"from_step_{self._pending[0]['step']:08}"
            files.write_text(self._folder / f"{name}.jsonl", lines)
            # TensorBoard reads files in the order of their names, so the time comes first.
            files.write_bytes(self._events / f"events.out.tfevents.{int(time.time())}.{name}", _events(self._pending))
        self._pending = []


def _events(records: list[dict[str, float]]) -> bytes:
    """A TensorBoard file. The library's own writer would upload all of a run again at each flush."""
    from tensorboardX.proto.event_pb2 import Event
    from tensorboardX.record_writer import masked_crc32c

    events = [Event(wall_time=records[0]["time"], file_version="brain.Event:2")]
    for record in records:
        values = [{"tag": name, "simple_value": value} for name, value in record.items() if name not in NOT_METRICS]
        events.append(Event(wall_time=record["time"], step=record["step"], summary={"value": values}))
    bodies = [event.SerializeToString() for event in events]
    parts = (part for body in bodies for part in (struct.pack("<Q", len(body)), body))
    return b"".join(part + struct.pack("<I", masked_crc32c(part)) for part in parts)
