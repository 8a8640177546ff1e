"""The names of a tool's commands and flags, as listed from the real tool. `nox -s catalogs` remakes the lists.

A list's first line is the tool's version. Each other line is a command, with three fields between tabs: its path, its
subcommands, and its own flags, with `=` after those that take a value. Nothing is known of a command that has no line.
gcloud's list is a zip file with one such list for each top-level group, on all of its release tracks.
"""

from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

FOLDER = Path(__file__).with_name("catalogs")
TRACKS = ("alpha", "beta", "preview")
TOP = "gcloud"  # the part of gcloud's list for itself and its tracks


class Entry(NamedTuple):
    commands: list[str]
    flags: dict[str, bool]  # whether each takes a value


def version_of(tool: str) -> str:
    return _text(tool, part_of(()) if tool == "gcloud" else "").partition("\n")[0]


@cache
def entry_for(tool: str, path: tuple[str, ...]) -> Entry | None:
    text = _text(tool, part_of(path) if tool == "gcloud" else "")
    start = text.find(f"\n{' '.join(path)}\t") + 1
    if not start:
        return None
    _, commands, flags = text[start : text.index("\n", start)].split("\t")
    return Entry(commands.split(), {flag.rstrip("="): flag.endswith("=") for flag in flags.split()})


def without_track(path: Sequence[str]) -> tuple[str, ...]:
    return tuple(path[1:] if path and path[0] in TRACKS else path)


def part_of(path: Sequence[str]) -> str:
    """The part of gcloud's list that holds a command."""
    return next(iter(without_track(path)), TOP)


@cache
def _text(tool: str, part: str) -> str:
    if not part:
        return (FOLDER / f"{tool}.txt").read_text(encoding="utf-8")
    from zipfile import ZipFile

    with ZipFile(FOLDER / f"{tool}.zip") as parts:
        return parts.read(part).decode() if part in parts.namelist() else ""
