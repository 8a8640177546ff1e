"""Leads Ray's cluster launcher to the forwarders. No setting moves its requests, so the page's Python gets a hook."""

import json
import os
import shlex
import shutil
from collections.abc import Mapping
from pathlib import Path

TEARDOWN_PATH = "/doctorial/ray-down"


def write_hook(folder: Path, urls: Mapping[str, str]) -> str:
    """`urls` are the forwarders', by API. Returns the page's PYTHONPATH."""
    folder.mkdir(exist_ok=True)
    shutil.copyfile(Path(__file__).with_name("page_hook.py"), folder / "sitecustomize.py")
    teardown = urls["compute"].rstrip("/") + TEARDOWN_PATH
    (folder / "forwarders.json").write_text(json.dumps({**urls, "teardown": teardown}))
    return str(folder)


def restoring_hook(folder: Path) -> str:
    """Bash that puts it first on PYTHONPATH again, since pages often set that."""
    own = shlex.quote(str(folder))
    rest = f"${{PYTHONPATH:+{os.pathsep}$PYTHONPATH}}"
    return f"[[ ${{PYTHONPATH-}} == {own}* ]] || export PYTHONPATH={own}{rest}"
