"""Remembers in the cache how much memory something took when it last ran."""

import contextlib
import time
from pathlib import Path

from doctorial.machine.cache import cache_root, is_off, key_of

FOLDER, KEPT_SECONDS = "peaks-1", 30 * 24 * 3600
SMALLEST_BYTES = 100 * 10**6  # below which no estimate would change


def page_key(page: Path, variant: str | None, profile: str) -> str:
    return key_of(page, variant, profile)


def peak_of(key: str) -> int:
    """In bytes, or 0 if it is not known."""
    with contextlib.suppress(OSError, ValueError):
        return 0 if is_off() else int((_folder() / key).read_bytes())
    return 0


def remember_peak(key: str, size: int, *, is_whole: bool) -> None:
    """A run that was not whole may have stopped before its peak, so it never lowers the figure."""
    known = peak_of(key)
    if is_off() or max(size, known) < SMALLEST_BYTES or (size <= known and not is_whole):
        return
    with contextlib.suppress(OSError):
        _folder().mkdir(mode=0o700, parents=True, exist_ok=True)
        (_folder() / key).write_text(str(size))
        for old in (one for one in _folder().iterdir() if time.time() - one.stat().st_mtime > KEPT_SECONDS):
            old.unlink()


def _folder() -> Path:
    return cache_root() / FOLDER
