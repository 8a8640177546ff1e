"""The packages of the environment that Doctorial runs in."""

import json
import os
import site
import sys
from pathlib import Path
from typing import Any

from doctorial.machine.cache import key_of
from doctorial.machine.pythons.interpreters import OWN

FORMAT = 4  # of what is cached under the fingerprint


def harness_sites() -> list[Path]:
    """The folders that packages are installed in, layers included."""
    known = set(site.getsitepackages())
    found = [entry for entry in sys.path if entry in known or entry.endswith(("site-packages", "dist-packages"))]
    return [Path(entry) for entry in dict.fromkeys(found) if Path(entry).is_dir()]


def distributions() -> dict[str, Path]:
    """The .dist-info folder of each, by its name as wheels spell it."""
    found: dict[str, Path] = {}
    for folder in harness_sites():
        for name in sorted(os.listdir(folder)):
            if name.endswith(".dist-info"):
                found.setdefault(name_of(folder / name), folder / name)
    return found


def name_of(info: Path) -> str:
    return info.name.partition("-")[0].lower().replace(".", "_")


def fingerprint() -> str:
    """Changes when a package is added, removed or installed again."""
    stamps = [(info, info.stat().st_mtime_ns) for info in distributions().values()]
    program = Path(sys.executable).with_name("python")  # a script's first line may say python3 or python3.12
    return key_of(FORMAT, OWN.path, OWN.release, program, stamps)


def origin(info: Path) -> dict[str, Any]:
    """Where a distribution came from, unless that was an index."""
    try:
        return json.loads((info / "direct_url.json").read_bytes())
    except (OSError, ValueError):
        return {}


def is_unreleased(info: Path) -> bool:
    """Whether it was built from a folder or a repository."""
    return bool({"dir_info", "vcs_info"} & origin(info).keys())


def editable_packages() -> list[Path]:
    """The folders of Doctorial's code, if they are not in site-packages."""
    code = Path(__file__).parents[2]
    if code.parent in harness_sites():
        return []
    return [folder for folder in (code, code.parents[1] / "trainer") if folder.is_dir()]
