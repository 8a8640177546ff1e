"""Finds the config file. One under a near name or in a near place is refused, since its settings would be lost."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from doctorial.errors import Refusal, nearest
from doctorial.pages.settings import CONFIG_NAMES
from doctorial.text import read_file, shown

CONFIG_PLACES = tuple(folder + name for name in CONFIG_NAMES for folder in ("", "docs/"))
NEAR_FOLDERS = ("", "docs", "doc", "docs/source", ".github", ".config", "config", "configs", "ci", ".ci", ".doctorial")
NEAR_NAME = re.compile(r"[._]?(d[a-z]{5,11}?)(?:[._-]?(?:config|conf|rc))?(?:\.(?:ya?ml|toml|json|ini|cfg|txt))*", re.I)
# A file of such a name may be a CI job instead, and GitLab has one named `pages`.
# Or it is a report of `--json doctorial.json`, whose "pages" is a list or a count.
OUR_KEY = re.compile(r"""^[\s{\["']*(?:clusters|exclude|pages(?!": *[\[\d]))\b""", re.MULTILINE)
CI_KEY = re.compile(r"^\s*(?:jobs|script|steps):", re.MULTILINE)
PYPROJECT_TABLE = re.compile(rb"^[ \t]*\[tool\.doctorial[.\]]", re.MULTILINE)


def find_config(root: Path) -> Path | None:
    found = [root / place for place in CONFIG_PLACES if (root / place).is_file()]
    if others := [path for path in found[1:] if not path.samefile(found[0])]:
        fix = "Move its settings there, and delete it."
        raise Refusal(f"is a second config file, beside {shown(found[0])}", path=shown(others[0]), fix=fix)
    for path, line in _misplaced(root):
        if not found or not path.samefile(found[0]):
            fix = f"Put them in {shown(found[0] if found else root / CONFIG_PLACES[0])}, as YAML."
            raise Refusal("settings are not read from here", path=shown(path), line=line, fix=fix)
    return next(iter(found), None)


def _misplaced(root: Path) -> Iterator[tuple[Path, int | None]]:
    for folder in NEAR_FOLDERS:
        try:
            names = sorted(os.listdir(root / folder))  # noqa: PTH208 (most names need no Path)
        except OSError:
            continue
        for name in names:
            if (near := NEAR_NAME.fullmatch(name)) and _is_our_name(near[1]) and _has_settings(root / folder / name):
                yield root / folder / name, None
    try:
        text = (root / "pyproject.toml").read_bytes()
    except OSError:
        return
    if table := PYPROJECT_TABLE.search(text):
        yield root / "pyproject.toml", text.count(b"\n", 0, table.start()) + 1


def _is_our_name(stem: str) -> bool:
    return stem == "doctorial" or (8 <= len(stem) <= 10 and bool(nearest(stem, ["doctorial"], cutoff=0.85)))


def _has_settings(path: Path) -> bool:
    try:
        text = read_file(path).text
    except Refusal:
        return False
    return bool(OUR_KEY.search(text)) and not CI_KEY.search(text)
