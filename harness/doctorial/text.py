"""Reads text files as people save them: any line ending, with a BOM, or as UTF-16."""

import codecs
import json
import os
import re
from pathlib import Path
from typing import NamedTuple

from doctorial import limits
from doctorial.errors import Refusal

NOT_TEXT = "\0\u0a00"  # NUL, and a line break of UTF-16 that was read in the wrong byte order
URL_LOGIN = re.compile(r"(?<=://)(?!git@)[^/\s]*@")  # a name alone may be a token
LINE_END = re.compile(r"\r\n|\r|\n")


class TextFile(NamedTuple):
    """A file's text, with what it takes to write the same bytes back."""

    raw: str
    encoding: str
    data: bytes

    @property
    def text(self) -> str:
        return LINE_END.sub("\n", self.raw) if "\r" in self.raw else self.raw

    def raw_lines(self) -> list[str]:
        """The lines, each with its own ending."""
        return re.findall(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+", self.raw)

    def encode(self, raw: str) -> bytes:
        if self.data.startswith(codecs.BOM_UTF16_BE):  # Python would write this machine's byte order
            return codecs.BOM_UTF16_BE + raw.encode("utf-16-be")
        return raw.encode(self.encoding)


def shown(path: Path) -> str:
    """A path as short as it can be given from the current folder without `..`."""
    try:
        here = os.getcwd()  # noqa: PTH109 (this runs for every step, and pathlib takes ten times as long)
    except OSError:
        return str(path)
    return "." if str(path) == here else str(path).removeprefix(f"{here.rstrip('/')}/")


def clock(seconds: float) -> str:
    return f"{seconds:.1f}s" if seconds < 60 else f"{int(seconds // 60)}m{int(seconds % 60):02}s"


def plural(number: int, noun: str) -> str:
    return f"{number} {noun}" if number == 1 else f"{number} {noun}s"


def file_name(text: str) -> str:
    """A name that is safe on any disk and in any bucket."""
    return re.sub(r"[^\w.-]+", "-", text).strip(".-").encode()[:80].decode(errors="ignore") or "page"


def read_file(path: Path, limit: int = limits.FILE_BYTES) -> TextFile:
    try:
        with path.open("rb") as stream:
            size = os.fstat(stream.fileno()).st_size  # which is 0 for a pipe
            data = b"" if size > limit else stream.read(-1 if size else limit + 1)
    except OSError as error:
        raise Refusal(f"cannot be read: {error.strerror}", path=shown(path), fix="Check the path.") from None
    if max(size, len(data)) > limit:
        raise Refusal(f"is over the limit of {limit >> 20} MiB", path=shown(path), fix="Split the file.")

    try:
        file = decode(data)
    except UnicodeDecodeError as error:
        line = error.object[: error.start].decode(error.encoding, "replace").count("\n") + 1
        message = f"byte 0x{error.object[error.start]:02x} is not {error.encoding.upper()} text"
        raise Refusal(message, path=shown(path), line=line, fix="Save the file as UTF-8.") from None
    if any(mark in file.raw for mark in NOT_TEXT):
        message = "holds a NUL byte, so it is not text, or is UTF-16 that needs a byte order mark"
        line = re.split(f"[{NOT_TEXT}]", file.raw, maxsplit=1)[0].count("\n") + 1
        raise Refusal(message, path=shown(path), line=line, fix="Save the file as UTF-8.")
    return file


def decode(data: bytes, errors: str = "strict") -> TextFile:
    encoding = json.detect_encoding(data)
    return TextFile(data.decode(encoding, errors), encoding, data)
