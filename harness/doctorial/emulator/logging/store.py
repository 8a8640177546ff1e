"""The project's log entries, kept in a journal on disk so that they outlast pods, workloads and sessions.

A container's output is not copied. The journal says which bytes of its log file came when and on which stream, and
they become entries only when someone asks.
"""

import json
import os
import secrets
import threading
import time
import zlib
from collections.abc import Iterator
from pathlib import Path

from doctorial.emulator.logging.entries import Entry, format_time, from_line
from doctorial.emulator.logging.filters import compile_filter
from doctorial.results.ledger import Ledger

JOURNAL = "logging-v1.jsonl"
DELAY_VARIABLE = "DOCTORIAL_LOG_DELAY"
LONGEST_LINE = 256 << 10


def position(entry: Entry) -> tuple[str, str]:
    return entry["timestamp"], entry["insertId"]


class LogStore:
    """Each entry can be read between half of `delay` and `delay` seconds after it was written, so not in order."""

    def __init__(self, folder: Path, ledger: Ledger, delay: float = 0.0) -> None:
        self.delay = delay
        self._folder, self._ledger = folder, ledger
        self._lock = threading.Lock()
        (folder / JOURNAL).touch()

    def write(self, entry: Entry) -> None:
        """Add an entry that has its `logName`, `resource` and payload."""
        self._append(entry={"timestamp": format_time(time.time()), "insertId": f"{time.time_ns():x}"} | entry)

    def print(self, source: Entry, line: str) -> None:
        """Add a line as if the container had printed it. `source` comes from `container_source`."""
        self.write(source | from_line(line, "stdout"))

    def open_container(self, source: Entry, log: Path, root: str) -> str:
        """Returns its key. `root` is an uncontained host's folder, which is left out of the paths that it prints."""
        key = secrets.token_hex(4)
        self._append(opened=key, source=source, log=str(log.relative_to(self._folder)), root=root)
        return key

    def note_output(self, key: str, stream: str, start: int, size: int) -> None:
        """A `size` of 0 ends the stream."""
        self._append(container=key, stream=stream, start=start, size=size)

    def query(self, text: str, *, newest_first: bool = False) -> list[Entry]:
        """The entries that have arrived and match. Raises InvalidFilter or NotModelled."""
        matches, now = compile_filter(text), format_time(time.time())
        self._ledger.note("emulated", "Cloud Logging", "containers' output, and what clients write")
        if not self.delay:
            self._ledger.note("not checked", "log entries that arrive late", f"set {DELAY_VARIABLE} to try them")
        found = (entry for entry in self._entries() if entry["receiveTimestamp"] <= now and matches(entry))
        unique = {position(entry): entry for entry in found}  # as in the service, a write that is repeated counts once
        return sorted(unique.values(), key=position, reverse=newest_first)

    def _append(self, **record: object) -> None:
        with self._lock, (self._folder / JOURNAL).open("a") as journal:
            journal.write(json.dumps({"time": time.time(), "delay": self.delay, **record}) + "\n")

    def _entries(self) -> Iterator[Entry]:
        containers: dict[str, dict] = {}
        unfinished: dict[tuple[str, str], bytes] = {}
        with self._lock:
            lines = (self._folder / JOURNAL).read_bytes().splitlines()
        for number, record in enumerate(map(json.loads, lines)):
            if "opened" in record:
                containers[record["opened"]] = record
            elif "entry" in record:
                yield self._received(record["entry"], record)
            else:
                container, stream = containers[record["container"]], (record["container"], record["stream"])
                with (self._folder / container["log"]).open("rb") as log:
                    log.seek(record["start"])
                    *whole, rest = (unfinished.pop(stream, b"") + log.read(record["size"])).split(b"\n")
                if record["size"] and len(rest) < LONGEST_LINE:
                    unfinished[stream], rest = rest, b""
                shared = container["source"] | {"timestamp": format_time(record["time"])}
                for index, line in enumerate(filter(None, [*whole, rest])):
                    text = line.replace(os.fsencode(container["root"]), b"").decode(errors="replace")
                    entry = shared | from_line(text, record["stream"]) | {"insertId": f"{number:08x}{index:06x}"}
                    yield self._received(entry, record)

    @staticmethod
    def _received(entry: Entry, record: dict) -> Entry:
        share = 0.5 + zlib.crc32(entry["insertId"].encode()) / (1 << 33)
        return entry | {"receiveTimestamp": format_time(record["time"] + share * record["delay"])}
