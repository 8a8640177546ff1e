"""Finds the files of a kept run that hold a secret."""

import contextlib
import csv
import os
import re
import stat
import zlib
from collections.abc import Iterator
from pathlib import Path

from doctorial.secrets import Secrets

CHUNK_BYTES, OVERLAP_BYTES = 1 << 22, 1 << 14
GIT_OBJECT = re.compile(r"/\.git/objects/[0-9a-f]{2}/[0-9a-f]+$")
BYTECODE = re.compile(r"/__pycache__(/[^/.]+)\.[^/]+\.pyc$")


def plain_files(folder: Path, passed_over: Path) -> Iterator[str]:
    """Never one with another name elsewhere, as in a package cache, which sealing would empty too.

    Nor one that is as an index's package brought it: there are tens of thousands, and the run wrote none of them.
    """
    published: set[str] = set()
    for parent, folders, names in os.walk(folder):
        if parent.endswith("/.git/objects/pack") or parent == str(passed_over):
            continue
        if parent.endswith("/site-packages"):
            published.update(path for name in folders for path in _as_published(Path(parent), name))
        for path in (f"{parent}/{name}" for name in names):
            with contextlib.suppress(OSError):
                if BYTECODE.sub(r"\1.py", path) not in published:
                    info = os.lstat(path)
                    if stat.S_ISREG(info.st_mode) and info.st_size and info.st_nlink == 1:
                        yield str(Path(path).relative_to(folder))


def holds_secret(path: Path, secrets: Secrets) -> bool:
    """Checkpoints and other big files that are not text are passed over, since they would take minutes."""
    with contextlib.suppress(OSError, zlib.error), path.open("rb") as file:
        if GIT_OBJECT.search(str(path)):
            return _has_secret(zlib.decompressobj().decompress(file.read(CHUNK_BYTES), CHUNK_BYTES), secrets)
        data = file.read(OVERLAP_BYTES * 4)
        if b"\0" in data and file.peek(1):
            return False
        while not _has_secret(data, secrets):
            if not (more := file.read(CHUNK_BYTES)):
                return False
            data = data[-OVERLAP_BYTES:] + more
        return True
    return False


def _has_secret(data: bytes, secrets: Secrets) -> bool:
    return any(secrets.spans(data.decode(errors="surrogateescape")))


def _as_published(site: Path, name: str) -> Iterator[str]:
    """The files that still have the size in this package's record. None if it was built from a folder or a URL."""
    if not name.endswith(".dist-info") or os.path.lexists(site / name / "direct_url.json"):
        return
    with contextlib.suppress(OSError, csv.Error):
        for row in csv.reader(os.fsdecode((site / name / "RECORD").read_bytes()).splitlines()):
            with contextlib.suppress(OSError, ValueError):
                path, _, size = row
                if int(size) == os.lstat(f"{site}/{path}").st_size:
                    yield f"{site}/{path}"
