"""Keeps the user's cloud tools on a page's PATH, though they may lie in a Python environment that the page lacks."""

import os
import shutil
from collections.abc import Mapping
from pathlib import Path

from doctorial.emulator.names import CLOUD_TOOLS
from doctorial.files import remove_tree

PLUGINS = ("kubectl-*", "docker-credential-*")


def with_cloud_tools(pages: Mapping[str, str], users: Mapping[str, str], folder: Path) -> dict[str, str]:
    """The page's environment, in which each tool is the user's, unless the page's own Python has one of that name."""
    own, _, rest = pages["PATH"].partition(os.pathsep)
    users_path = users.get("PATH") or os.defpath
    lost = [Path(entry) for entry in users_path.split(os.pathsep) if entry not in rest.split(os.pathsep)]
    plugins = {path.name for entry in lost for pattern in PLUGINS for path in entry.glob(pattern)}
    remove_tree(folder)
    folder.mkdir()
    for name in {*CLOUD_TOOLS, *plugins}:
        if (tool := shutil.which(name, path=users_path)) and Path(tool).parent in lost:
            (folder / name).symlink_to(Path(tool).absolute())
    return {**pages, "PATH": os.pathsep.join([own, str(folder), rest])}
