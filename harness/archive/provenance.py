"""What a run ran: its pages, values, commit and versions."""

from __future__ import annotations

import os
import re
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from harness import __version__
from harness.archive import FORMAT_VERSION
from harness.plan import Plan
from harness.secrets import MASK
from harness.text import shown


def file_name(text: str) -> str:
    """A name that is safe on any disk and in any bucket."""
    return re.sub(r"[^\w.-]+", "-", text).strip(".-").encode()[:80].decode(errors="ignore") or "page"


def new_run_id(plan: Plan) -> str:
    return f"{time.strftime('%Y%m%d-%H%M%S', time.gmtime())}-{file_name(plan.page.path.stem)}-{os.urandom(3).hex()}"


def describe_run(plan: Plan, cluster: str, bash_version: str, mask: Callable[[str], str]) -> dict[str, Any]:
    """The fields of the manifest that are known before the first step."""
    now = time.time()
    return {
        "version": FORMAT_VERSION,
        "status": "running",
        "path": shown(plan.page.path),
        "variant": plan.variant,
        "cluster": cluster,
        "started": time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(now)) + f".{int(now % 1 * 1e6):06}Z",
        "page_hash": plan.hash,
        "commit": _commit(plan.page.path.parent),
        "pages": {shown(page.path): f"pages/{i}-{file_name(page.path.name)}" for i, page in enumerate(plan.pages, 1)},
        "values": {
            name: {"value": MASK if value.secret else mask(value.text or ""), "source": value.source}
            for name, value in plan.values.items()
        },
        "versions": {
            **_installed_packages(),
            "doctorial": __version__,
            "python": sys.version.split()[0],
            "bash": bash_version,
            "system": f"{os.uname().sysname} {os.uname().machine}",
        },
    }


def _commit(folder: Path) -> str | None:
    try:
        answer = subprocess.run(["git", "rev-parse", "HEAD"], cwd=folder, capture_output=True, text=True, check=True)
    except (OSError, subprocess.CalledProcessError):
        return None
    return answer.stdout.strip()


def _installed_packages() -> dict[str, str]:
    """From folder names, since importlib.metadata would read a file for each package before every run."""
    folders = (found for place in reversed(sys.path) if place for found in Path(place).glob("*-*.dist-info"))
    pairs = (folder.name.removesuffix(".dist-info").rpartition("-") for folder in folders)
    return dict(sorted({name.lower().replace("_", "-"): version for name, _, version in pairs}.items()))
