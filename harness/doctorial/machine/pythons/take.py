"""Fills in the packages that uv chose from our own index, whose wheels hold only metadata.

Each such wheel carries a .pth file that names its source and runs this, so that packages also arrive in the
environments that uv makes for a build. So this must run alone, on any Python from 3.9.
"""

from __future__ import annotations

import contextlib
import csv
import fcntl
import json
import os
import re
import shutil
from collections.abc import Iterator
from pathlib import Path

MARKER = "_take_"
OUTSIDE = "DOCTORIAL_OUTSIDE"  # the harness's mount namespace
LARGE = 256 << 10
BINARY = (b"\x7fELF", b"\xcf\xfa\xed\xfe", b"\xca\xfe\xba\xbe", b"!<ar")
NAMES_PYTHON = re.compile(rb"\A#!(?:/bin/sh\n'''exec' .*python.*\n' '''|.*python.*)\n")
FINDS_PYTHON = b"""#!/bin/sh\n'''exec' "$(dirname -- "$(realpath -- "$0")")"/python "$0" "$@"\n' '''\n"""
OF_THE_INSTALL = ("RECORD", "INSTALLER", "REQUESTED", "direct_url.json", "uv_cache.json", "uv_build.json")


def may_link() -> bool:
    """Only inside a machine, where no write through a link reaches the original."""
    with contextlib.suppress(OSError, KeyError):
        return str(Path("/proc/self/ns/mnt").readlink()) != os.environ[OUTSIDE]
    return False


def is_large_binary(path: str) -> bool:
    if os.stat(path).st_size < LARGE:
        return False
    with open(path, "rb") as file:
        return file.read(4) in BINARY


def place(source: str, target: str, link: bool) -> None:
    """A copy keeps its time, by which Python knows that its bytecode is good."""
    with contextlib.suppress(FileNotFoundError):
        os.unlink(target)
    if link and is_large_binary(source):
        os.symlink(source, target)
    else:
        shutil.copy(source, target)
        info = os.stat(source)
        os.utime(target, ns=(info.st_atime_ns, info.st_mtime_ns))


def fill(folder: str, link: bool | None = None) -> list[str]:
    """Fills every package that waits in this site-packages or --target folder, and returns their names."""
    site = Path(folder)
    if not any(site.glob(f"{MARKER}*.pth")):
        return []
    descriptor = os.open(site, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        markers = sorted(site.glob(f"{MARKER}*.pth"))
        for marker in markers:
            source = json.loads(marker.read_text().splitlines()[0].removeprefix("#"))
            _fill_one(site, marker.name, source, may_link() if link is None else link)
            marker.unlink()
        return [marker.stem.removeprefix(MARKER).replace("_", "-") for marker in markers]
    finally:
        os.close(descriptor)


def recorded(info: Path) -> list[str]:
    """The files of a distribution, from its site-packages."""
    with (info / "RECORD").open(encoding="utf-8", newline="") as file:
        return [row[0] for row in csv.reader(file) if row]


def record(info: Path, names: list[str]) -> None:
    (info / "RECORD").unlink(missing_ok=True)
    with (info / "RECORD").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows((name, "", "") for name in dict.fromkeys(names))


def _fill_one(site: Path, marker: str, source: dict, link: bool) -> None:
    prefix = site.parents[2] if site.name == "site-packages" else site
    is_same_python = site.name != "site-packages" or site.parent.name == f"python{source['python']}"
    tag = f".cpython-{source['python'].replace('.', '')}.pyc"
    names = [name for name in recorded(site / source["name"]) if name != marker]
    present, made = set(names), set()
    for name, origin in _files(source):
        if name.startswith("../"):
            name = os.path.relpath(prefix / re.sub(r"^(\.\./)+", "", name), site)
        if name in present or not os.path.isfile(origin):
            continue
        target = os.path.normpath(f"{site}/{name}")
        pairs = [(origin, target)]
        if is_same_python and name.endswith(".py") and os.path.isfile(_bytecode(origin, tag)):
            pairs.append((_bytecode(origin, tag), _bytecode(target, tag)))
        for old, new in pairs:
            if (parent := os.path.dirname(new)) not in made:
                os.makedirs(parent, exist_ok=True)
                made.add(parent)
            place(old, new, link)
        if os.path.dirname(target) == f"{prefix}/bin" and not is_large_binary(target):
            Path(target).write_bytes(NAMES_PYTHON.sub(lambda _: FINDS_PYTHON, Path(target).read_bytes()))
        names.append(name)
    record(site / source["name"], names)


def _files(source: dict) -> Iterator[tuple[str, str]]:
    """Each file's name in the new site-packages, and where it is now. `packages` are those of an editable install."""
    info = Path(source["info"])
    for name in recorded(info):
        top, _, rest = name.partition("/")
        if top == info.name:
            if rest not in OF_THE_INSTALL:
                yield f"{source['name']}/{rest}", f"{info}/{rest}"
        elif "__pycache__/" not in name and not (source["packages"] and name.endswith(".pth")):
            yield name, f"{info.parent}/{name}"
    for package in map(Path, source["packages"]):
        for path in package.rglob("*"):
            if "__pycache__" not in path.parts:
                yield str(path.relative_to(package.parent)), str(path)


def _bytecode(path: str, tag: str) -> str:
    folder, name = os.path.split(path)
    return f"{folder}/__pycache__/{name[:-3]}{tag}"
