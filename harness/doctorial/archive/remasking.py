"""Masks a secret in text files that were written before it was known. It needs no free space and makes no copy."""

import contextlib
import os
import time
from collections.abc import Callable, Collection
from io import FileIO
from pathlib import Path

from doctorial.secrets import MASK, Secrets

CHUNK_BYTES = 1 << 20
# A new secret was nearly always printed just now, so this much of each file's end never waits.
RECENT_BYTES = 1 << 18
# After reading the files whole, rest this many times as long. Or a page with many secrets and big logs would crawl.
REST = 4
LONGEST_ENCODING = 6  # in bytes for each of a secret's own, as in JSON's \u0001


class Remasker:
    """Overwrites each byte of a secret with `*` at once, and shortens those rows to the usual mask at the end.

    Not safe to use from several threads. `failed` is told of a file that had to be emptied.
    """

    def __init__(self, folder: Path, secrets: Secrets, failed: Callable[[str, OSError], None]) -> None:
        self.folder, self.secrets, self._failed = folder, secrets, failed
        self._known = secrets.values
        self._rows: dict[str, list[tuple[int, int]]] = {}  # by file: the bytes that were overwritten
        self._seams: dict[str, int] = {}  # by file: where it ended when a secret came, perhaps in the middle of it
        self._owed: set[str] = set()  # secrets that only the files' ends have been searched for
        self._reach, self._rested_at = 0, 0.0

    def add_file(self, name: str) -> None:
        self._rows.setdefault(name, [])

    def take_new_secrets(self) -> None:
        known, self._known = self._known, self.secrets.values
        if not (new := self._known - known):
            return
        self._reach = max(self._reach, _reach(new))
        finder = Secrets(new, self.secrets.settings)
        for name in self._rows:
            self._seams[name] = self._blot(name, finder, -RECENT_BYTES - self._reach)
            if self._seams[name] > RECENT_BYTES:
                self._owed |= new
        self.catch_up()

    def catch_up(self, *, now: bool = False) -> None:
        """Search the older parts of big files, unless that was done a moment ago."""
        if self._owed and (now or time.monotonic() >= self._rested_at):
            started, finder = time.monotonic(), Secrets(self._owed, self.secrets.settings)
            for name in [name for name, size in self._sizes().items() if size > RECENT_BYTES]:
                self._blot(name, finder, 0)
            self._owed, self._rested_at = set(), time.monotonic() + REST * (time.monotonic() - started)

    def append(self, name: str, text: str, write: Callable[[str], None]) -> None:
        """`text` may have been masked just before a secret came, or may hold the rest of one that the file starts."""
        is_new = name not in self._rows
        self.add_file(name)
        if name not in self._seams and not (is_new and self._reach):
            write(text)
            return
        seam = self._seams.setdefault(name, 0)
        write(self.secrets.mask_known(text))
        if self._blot(name, self.secrets, max(0, seam - self._reach)) > seam + self._reach:
            del self._seams[name]

    def settle(self) -> None:
        """Call it when no file is open for writing. Where there is no room for a copy, the rows of `*` stay."""
        self.catch_up(now=True)
        draft = self.folder / ".draft"
        for name, rows in self._rows.items():
            if not rows:
                continue
            try:
                _shorten(self.folder / name, draft, rows)
                draft.replace(self.folder / name)
                rows.clear()
            except OSError:
                with contextlib.suppress(OSError):
                    draft.unlink()

    def _sizes(self) -> dict[str, int]:
        paths = {name: self.folder / name for name in self._rows}
        return {name: path.stat().st_size for name, path in paths.items() if path.exists()}

    def _blot(self, name: str, finder: Secrets, start: int) -> int:
        """From `start` on, which counts from the end if it is negative. Returns the file's size."""
        try:
            with FileIO(self.folder / name, "r+") as file:
                size = file.seek(0, os.SEEK_END)
                for at in range(max(0, size + start) if start < 0 else start, size, CHUNK_BYTES):
                    self._blot_chunk(file, self._rows[name], finder, at)
                return size
        except FileNotFoundError:
            return 0
        except OSError as error:  # a full disk that copies on writing, as btrfs and APFS do
            with contextlib.suppress(OSError):
                os.truncate(self.folder / name, 0)
            self._rows[name].clear()
            self._failed(name, error)
            return 0

    def _blot_chunk(self, file: FileIO, rows: list[tuple[int, int]], finder: Secrets, at: int) -> None:
        """The secrets that start in it. What stands on both sides tells a short one from a part of a word."""
        offset = max(0, at - self._reach)
        text = os.pread(file.fileno(), at - offset + CHUNK_BYTES + self._reach, offset).decode(errors="surrogateescape")
        done = 0
        for start, end in finder.spans(text) if finder.mask_known(text) != text else ():  # which is quicker
            first = offset + _size(text[done:start])
            offset, done = first + _size(text[start:end]), end
            if at <= first < at + CHUNK_BYTES:
                os.pwrite(file.fileno(), b"*" * (offset - first), first)
                rows.append((first, offset))


def overwrite(path: Path, text: str) -> None:
    """For JSON, which may end in spaces. It is never half old and half new, and is emptied if it cannot be written."""
    data = text.encode(errors="replace")
    with FileIO(path, "r+") as file:
        padded = data.ljust(os.fstat(file.fileno()).st_size)
        try:
            while file.tell() < len(padded):
                file.write(padded[file.tell() :])
        except OSError:
            file.truncate(0)
            raise
        file.truncate(len(data))


def _shorten(path: Path, draft: Path, rows: Collection[tuple[int, int]]) -> None:
    with path.open("rb") as old, draft.open("wb") as new:
        for start, end in sorted(rows):
            if start >= old.tell():  # or else it overlaps the row before
                while chunk := old.read(min(CHUNK_BYTES, start - old.tell())):
                    new.write(chunk)
                new.write(MASK.encode())
            old.seek(max(end, old.tell()))
        while chunk := old.read(CHUNK_BYTES):
            new.write(chunk)


def _reach(values: Collection[str]) -> int:
    """How many bytes a secret may take up in any encoding."""
    return LONGEST_ENCODING * max(map(_size, values)) + 16


def _size(text: str) -> int:
    return len(text.encode(errors="surrogateescape"))
