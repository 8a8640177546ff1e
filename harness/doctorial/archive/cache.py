"""What has been fetched from a bucket, kept on disk. A key names an object's generation, so no entry goes stale."""

import contextlib
import hashlib
import os
from collections.abc import Callable
from pathlib import Path

VERSION = 1  # a part of each key, so that no release reads what another one wrote differently
MOST_BYTES = 256 << 20
DIGEST_BYTES = hashlib.sha256().digest_size


class Cache:
    """Several processes may share it. One that is damaged, full or read-only costs only requests."""

    def __init__(self, folder: Path) -> None:
        self.folder, self._has_grown = folder, False

    def get(self, key: str, fetch: Callable[[], bytes | None]) -> bytes | None:
        entry = self.folder / hashlib.sha256(f"{VERSION} {key}".encode()).hexdigest()
        with contextlib.suppress(OSError):
            stored = entry.read_bytes()
            if stored[:DIGEST_BYTES] == hashlib.sha256(whole := stored[DIGEST_BYTES:]).digest():
                with contextlib.suppress(OSError):
                    os.utime(entry)
                return whole
        if (data := fetch()) is not None:
            self._put(entry, data)
        return data

    def prune(self) -> None:
        """Remove the entries that were used longest ago, until the rest fit."""
        if not self._has_grown:
            return
        entries = []
        for entry in self.folder.glob("*"):
            with contextlib.suppress(OSError):
                entries.append(((found := entry.stat()).st_mtime_ns, found.st_size, entry))
        total = 0
        for _, size, entry in sorted(entries, reverse=True):
            if (total := total + size) > MOST_BYTES:
                with contextlib.suppress(OSError):
                    entry.unlink()

    def _put(self, entry: Path, data: bytes) -> None:
        # Nothing is synced: an entry that a crash leaves cut short fails its digest.
        draft = entry.with_suffix(f".{os.urandom(4).hex()}")
        with contextlib.suppress(OSError):
            self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._has_grown = True
            try:
                draft.write_bytes(hashlib.sha256(data).digest() + data)
                draft.replace(entry)
            finally:
                draft.unlink(missing_ok=True)
