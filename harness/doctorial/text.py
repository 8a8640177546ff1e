"""Reads text files as people save them: any line ending, with a BOM, or as UTF-16."""

from __future__ import annotations

import codecs
import os
import re
from pathlib import Path
from typing import NamedTuple

from doctorial import limits
from doctorial.errors import Refusal

# UTF-32's little-endian mark starts with UTF-16's, so it goes first.
MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32-le"),
    (codecs.BOM_UTF32_BE, "utf-32-be"),
    (codecs.BOM_UTF8, "utf-8"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
)
LINE_END = re.compile(r"\r\n|\r|\n")


class TextFile(NamedTuple):
    """A file's text, with what it takes to write the same bytes back."""

    raw: str
    mark: bytes
    encoding: str

    @property
    def text(self) -> str:
        return LINE_END.sub("\n", self.raw) if "\r" in self.raw else self.raw

    def raw_lines(self) -> list[str]:
        """The lines, each with its own ending."""
        return re.findall(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+", self.raw)

    def encode(self, raw: str) -> bytes:
        return self.mark + raw.encode(self.encoding)


def shown(path: Path) -> str:
    """A path as short as it can be given from the current folder without `..`."""
    try:
        here = os.getcwd()  # noqa: PTH109 (this runs for every step, and pathlib takes ten times as long)
    except OSError:
        return str(path)
    return "." if str(path) == here else str(path).removeprefix(f"{here.rstrip('/')}/")


def clock(seconds: float) -> str:
    return f"{seconds:.1f}s" if seconds < 60 else f"{int(seconds // 60)}m{int(seconds % 60):02}s"


def file_name(text: str) -> str:
    """A name that is safe on any disk and in any bucket."""
    return re.sub(r"[^\w.-]+", "-", text).strip(".-").encode()[:80].decode(errors="ignore") or "page"


def read_file(path: Path) -> TextFile:
    try:
        with path.open("rb") as file:
            data = file.read(limits.FILE_BYTES + 1)
    except OSError as error:
        raise Refusal(f"cannot be read: {error.strerror}", path=shown(path), fix="Check the path.") from None
    if len(data) > limits.FILE_BYTES:
        raise Refusal(f"is over the limit of {limits.FILE_BYTES >> 20} MiB", path=shown(path), fix="Split the file.")

    mark, encoding = next((pair for pair in MARKS if data.startswith(pair[0])), (b"", _unmarked_encoding(data)))
    body = data[len(mark) :]
    try:
        raw = body.decode(encoding)
    except UnicodeDecodeError as error:
        line = body[: error.start].decode(encoding, "replace").count("\n") + 1
        message = f"byte 0x{body[error.start]:02x} is not {encoding.upper()} text"
        raise Refusal(message, path=shown(path), line=line, fix="Save the file as UTF-8.") from None
    if "\0" in raw:
        line = raw.count("\n", 0, raw.index("\0")) + 1
        raise Refusal("holds a NUL byte, so it is not text", path=shown(path), line=line, fix="Save the file as UTF-8.")
    return TextFile(raw, mark, encoding)


def _unmarked_encoding(data: bytes) -> str:
    """UTF-16 without a mark shows itself by the zero half of each ASCII character."""
    even, odd = data[:4096:2].count(0), data[1:4096:2].count(0)
    if len(data) % 2 or max(even, odd) * 8 <= len(data[:4096]):
        return "utf-8"
    return "utf-16-be" if even > odd else "utf-16-le"
