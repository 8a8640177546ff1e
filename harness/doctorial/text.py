"""Reads text files as people save them: any line ending, with a BOM, or as UTF-16."""

from __future__ import annotations

import json
import os
import re
from pathlib import Path
from typing import NamedTuple

from doctorial import limits
from doctorial.errors import Refusal

BOM = "\ufeff"
PADDED_WORD = re.compile(rb"\0(?:[A-Za-z]\0){3}")  # three ASCII letters in UTF-16
LINE_END = re.compile(r"\r\n|\r|\n")


class TextFile(NamedTuple):
    """A file's text, with what it takes to write the same bytes back."""

    raw: str
    mark: str
    encoding: str

    @property
    def text(self) -> str:
        return LINE_END.sub("\n", self.raw) if "\r" in self.raw else self.raw

    def raw_lines(self) -> list[str]:
        """The lines, each with its own ending."""
        return re.findall(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+", self.raw)

    def encode(self, raw: str) -> bytes:
        return (self.mark + raw).encode(self.encoding)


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
        with path.open("rb") as stream:
            data = stream.read(limits.FILE_BYTES + 1)
    except OSError as error:
        raise Refusal(f"cannot be read: {error.strerror}", path=shown(path), fix="Check the path.") from None
    if len(data) > limits.FILE_BYTES:
        raise Refusal(f"is over the limit of {limits.FILE_BYTES >> 20} MiB", path=shown(path), fix="Split the file.")

    try:
        file = decode(data)
    except UnicodeDecodeError as error:
        line = error.object[: error.start].decode(error.encoding, "replace").count("\n") + 1
        message = f"byte 0x{error.object[error.start]:02x} is not {error.encoding.upper()} text"
        raise Refusal(message, path=shown(path), line=line, fix="Save the file as UTF-8.") from None
    if "\0" in file.raw:
        line = file.raw.count("\n", 0, file.raw.index("\0")) + 1
        raise Refusal("holds a NUL byte, so it is not text", path=shown(path), line=line, fix="Save the file as UTF-8.")
    return file


def decode(data: bytes, errors: str = "strict") -> TextFile:
    # The library takes the first character that it is shown to be ASCII, as in JSON. A page's may not be.
    word = PADDED_WORD.search(data)
    encoding = json.detect_encoding(data[(word.start() + 1) // 2 * 2 :] if word else data)
    text = data.decode(encoding, errors)
    return TextFile(text.removeprefix(BOM), BOM if text.startswith(BOM) else "", encoding)
