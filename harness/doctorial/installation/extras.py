"""Which extra the bundled tutorials lack, and the command that installs it.

Doctorial is not on PyPI, where its name may be a stranger's. So the command never asks an index for that name.
"""

from __future__ import annotations

import json
import re
import shlex
import shutil
import sys
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import unquote, urlsplit

from doctorial.config import Profile
from doctorial.plan import Plan

if TYPE_CHECKING:
    from importlib.metadata import Distribution

NAME = "doctorial"
# What in a command needs each extra. The first holds the second.
USES = {
    "ray": re.compile(r"-m trainer\.(cluster|ray_run)\b"),
    "trainer": re.compile(r"-m trainer\.|--no-build-isolation"),
}
REQUIREMENT = re.compile(r"(?P<requirement>(?P<name>[\w.-]+)[^;]*);\s*extra == ['\"](?P<extra>[\w-]+)['\"]")


def require_extras(root: Path, profile: Profile, plans: Sequence[Plan]) -> None:
    """Another project's `trainer` is its own, and its pages may install what they need."""
    is_ours = (root / "harness/doctorial/installation/extras.py").is_file()  # a clone, or the bundled copy
    if not is_ours or profile.rehearse or profile.python or (profile.kind == "local" and not _is_python_on_path()):
        return
    from importlib import metadata

    try:
        installed = metadata.distribution(NAME)
    except metadata.PackageNotFoundError:
        return
    lines = [line for plan in plans for step in plan.steps if not step.skipped for line in step.block.lines]
    for extra, use in USES.items():
        line = next((line for line in lines if use.search(line.text)), None)
        needed = requirements(installed, extra) if line else ()
        if line and (missing := [name for name in needed if not list(metadata.distributions(name=name))]):
            some = ", ".join(missing[:3]) + (f" and {len(missing) - 3} more" if missing[3:] else "")
            message = f"this needs the {extra} extra, which is not installed (missing: {some})"
            raise line.refuse(message, f"Install it with: {install_command(installed, extra)}")


def requirements(installed: Distribution, extra: str) -> Mapping[str, str]:
    """By package name. The build has already spelled out the extras that this one holds."""
    found = filter(None, map(REQUIREMENT.fullmatch, installed.requires or ()))
    return {each["name"]: each["requirement"].strip() for each in found if each["extra"] == extra}


def install_command(installed: Distribution, extra: str) -> str:
    """From where this copy came. If that is unknown or gone, it names the extra's own packages."""
    by_uv = (installed.read_text("INSTALLER") or "").strip() == "uv"
    pip = ["uv", "pip", "install", "--python", sys.executable] if by_uv else [sys.executable, "-m", "pip", "install"]
    return shlex.join([*pip, *(list(_origin(installed, extra)) or requirements(installed, extra).values())])


def _origin(installed: Distribution, extra: str) -> Iterator[str]:
    try:
        record = json.loads(installed.read_text("direct_url.json") or "{}")
        url, vcs, inside = str(record["url"]), record.get("vcs_info"), record.get("subdirectory", "")
        address = urlsplit(url)
        if vcs:
            with_host = re.sub("^file:///", "file://localhost/", url)  # older pips take none without
            url = f"{vcs['vcs']}+{with_host}@{vcs['commit_id']}"
    except (ValueError, KeyError, TypeError):
        return
    if not address.scheme or (address.scheme == "file" and not Path(unquote(address.path)).exists()):
        return
    if vcs or address.scheme != "file":
        yield f"{NAME}[{extra}] @ {url}" + (f"#subdirectory={inside}" if inside else "")
        return
    if record.get("dir_info", {}).get("editable"):
        yield "--editable"
    yield f"{Path(unquote(address.path), inside)}[{extra}]"


def _is_python_on_path() -> bool:
    """On the local cluster, a page's `python3` may be another environment's."""
    return Path(shutil.which("python3") or "").parent == Path(sys.executable).parent
