"""Writes changes as a diff that `git apply` takes, byte for byte."""

import base64
import difflib
import hashlib
import os
import re
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

LINE = re.compile(rb"[^\n]*\n|[^\n]+")  # as git counts lines
LENGTHS = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"


class FileChange(NamedTuple):
    path: Path
    old: bytes | None  # None for a new file
    new: bytes


def to_diff(change: FileChange, top: Path) -> bytes:
    name = os.fsencode(change.path.relative_to(top).as_posix())
    before, after = _quoted(b"a/" + name), _quoted(b"b/" + name)
    lines = [b"diff --git %s %s\n" % (before, after), b"new file mode 100644\n" if change.old is None else b""]
    if change.old and b"\0" in change.old:  # UTF-16
        return b"".join([*lines, *_binary(change.old, change.new)])
    old, new = LINE.findall(change.old or b""), LINE.findall(change.new)
    for line in difflib.diff_bytes(
        difflib.unified_diff, old, new, b"/dev/null" if change.old is None else before, after
    ):
        lines.append(line if line.endswith(b"\n") else line + b"\n\\ No newline at end of file\n")
    return b"".join(lines)


def _quoted(name: bytes) -> bytes:
    escaped = re.sub(rb'["\\]|[^ -~]', lambda match: b"\\%03o" % match[0][0], name)
    return name if escaped == name and b" " not in name else b'"%s"' % escaped


def _binary(old: bytes, new: bytes) -> Iterator[bytes]:
    ids = (hashlib.sha1(b"blob %d\0%s" % (len(data), data), usedforsecurity=False).hexdigest() for data in (old, new))
    yield f"index {'..'.join(ids)}\nGIT binary patch\nliteral {len(new)}\n".encode()
    packed = zlib.compress(new)
    for start in range(0, len(packed), len(LENGTHS)):
        piece = packed[start : start + len(LENGTHS)]
        yield b"%c%s\n" % (LENGTHS[len(piece) - 1], base64.b85encode(piece, pad=True))
    yield b"\n"
