"""Reads a stored log of any size in bounded time and memory."""

import os
from collections.abc import Iterator
from typing import IO

from doctorial.shell.screen import visible

WINDOW_BYTES, WINDOWS = 1 << 16, 256


def excerpt(log: IO[bytes], limit: int) -> str:
    """The log as a terminal showed it. Of one over `limit` bytes, its start and, at more length, its end."""
    data = log.read(limit + 1)
    if len(data) <= limit:
        return _as_seen(data)
    size = log.seek(0, os.SEEK_END)
    log.seek(size - limit * 3 // 4)
    head, tail = data[: limit // 4], log.read(limit * 3 // 4)
    head, tail = head.rpartition(b"\n")[0] or head, tail.partition(b"\n")[2] or tail
    return f"{_as_seen(head)}\n\n[... {size - len(head) - len(tail):,} bytes are left out ...]\n\n{_as_seen(tail)}"


def windows(log: IO[bytes], size: int) -> Iterator[bytes]:
    """Runs of whole lines. They cover a log of up to 16 MiB, and are spread evenly over a longer one."""
    count = min(WINDOWS, -(-size // WINDOW_BYTES))
    for index in range(count):
        start = max(0, size - WINDOW_BYTES) * index // max(1, count - 1)
        log.seek(start)
        data = log.read(WINDOW_BYTES) + log.readline(1 << 12)
        data = data if log.tell() >= size else data.rpartition(b"\n")[0]
        yield data.partition(b"\n")[2] if start else data


def _as_seen(data: bytes) -> str:
    text = data.decode(errors="replace")
    if "\r" in text or "\x08" in text:
        text = "\n".join(map(visible, text.split("\n")))
    return text.strip("\n")
