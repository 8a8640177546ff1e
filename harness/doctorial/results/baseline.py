"""The baseline's file, which holds the findings that `check` accepts and the failures that `run` knows.

No entry has a line number, so edits elsewhere on a page leave it valid.
"""

import json
import os
import unicodedata
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from doctorial.errors import Refusal
from doctorial.text import read_file

VERSION = 1
DEFAULT_NAME = "doctorial-baseline.json"
AGAIN = "Mend it, or delete it and run `doctorial check --write-baseline` and `doctorial run --write-baseline`."


class AcceptedFinding(NamedTuple):
    path: str
    rule: str
    text: str


class KnownFailure(NamedTuple):
    path: str  # of the page that was run
    variant: str
    cluster: str  # the profile
    text: str  # the command, as the page has it
    place: str  # the file that holds it, and which of several equal commands it is
    message: str
    output: str  # a hash of the error that it printed, since output may hold secrets that nobody declared


class Baseline(NamedTuple):
    accepted: Sequence[AcceptedFinding] = ()
    known: Sequence[KnownFailure] = ()

    def to_bytes(self) -> bytes:
        known = f', "known": {_listed(self.known)}' if self.known else ""
        return f'{{"version": {VERSION}, "accepted": {_listed(self.accepted)}{known}}}\n'.encode()


Entry = TypeVar("Entry", AcceptedFinding, KnownFailure)


def read(path: Path) -> Baseline:
    return parse(read_file(path).text, path)


def parse(text: str, path: Path) -> Baseline:
    try:
        data = json.loads(text)
    except json.JSONDecodeError as error:
        raise Refusal(f"invalid JSON: {error.msg}", path=path, line=error.lineno, fix=AGAIN) from None
    except (RecursionError, ValueError):
        raise Refusal("invalid JSON: a value is too large or too deep", path=path, fix=AGAIN) from None
    if not isinstance(data, dict) or "version" not in data or not isinstance(data.get("accepted"), list):
        raise Refusal('a baseline needs a "version" and a list named "accepted"', path=path, fix=AGAIN)
    if data["version"] not in (VERSION, str(VERSION)):
        message = f"version {json.dumps(data['version'])} of this file is not known"
        raise Refusal(message, path=path, fix=f'Upgrade doctorial, or write "version": {VERSION}.')
    if not isinstance(known := data.get("known", []), list):
        raise Refusal('"known" must be a list', path=path, fix=AGAIN)
    return Baseline(
        list(_entries(AcceptedFinding, data["accepted"], "entry", path)),
        list(_entries(KnownFailure, known, "known failure", path)),
    )


def from_root(path: Path, root: Path) -> str:
    return _composed(Path(os.path.relpath(path.resolve(), root.resolve())).as_posix())


def squeeze(text: str) -> str:
    return _composed(" ".join(text.split()))


def _entries(kind: type[Entry], found: list[Any], noun: str, path: Path) -> Iterator[Entry]:
    for number, entry in enumerate(found, 1):
        for name in kind._fields:
            if not isinstance(entry, dict) or not isinstance(entry.get(name), str):
                raise Refusal(f'{noun} {number} needs "{name}", as text', path=path, fix=AGAIN)
        yield kind(_composed(entry["path"].strip()), *(squeeze(entry[name]) for name in kind._fields[1:]))


def _listed(entries: Sequence[Entry]) -> str:
    """One entry a line, in order, so that diffs and merges stay small."""
    return "[" + ",".join(f"\n  {json.dumps(entry._asdict())}" for entry in sorted(entries)) + "\n]"


def _composed(text: str) -> str:
    """macOS may store an accented letter as two characters."""
    return unicodedata.normalize("NFC", text)
