"""Reads the cluster's address from a kubeconfig, and keeps a page's kubeconfigs leading to the gateway."""

import contextlib
import os
from base64 import b64decode
from collections.abc import Callable
from pathlib import Path

import psutil
import yaml

from doctorial.clusters.real.kinds import Json
from doctorial.files import write_atomically

AUTHORITY = "certificate-authority-data"


def server_in(path: Path) -> tuple[str, str]:
    """The address of the one cluster that the file names, and its certificate in PEM, which a DNS endpoint lacks."""
    cluster = yaml.safe_load(path.read_bytes())["clusters"][0]["cluster"]
    return cluster["server"], b64decode(cluster.get(AUTHORITY, "")).decode()


def in_use() -> set[Path]:
    """The files that this process's descendants name in KUBECONFIG, such as that of `xpk --sandbox-kubeconfig`."""
    found = set()
    for process in psutil.Process().children(recursive=True):
        with contextlib.suppress(psutil.Error):
            names = process.environ().get("KUBECONFIG", "").split(os.pathsep)
            found |= {Path(process.cwd(), name) for name in names if name}
    return found


def repoint(path: Path, is_meant: Callable[[Json], bool], server: str, authority: str) -> None:
    """Gives the file's clusters that are meant this address and certificate. A file that is not sound is left."""
    with contextlib.suppress(OSError, yaml.YAMLError, LookupError, TypeError):
        config = yaml.safe_load(path.read_bytes())
        wanted = {"server": server, AUTHORITY: authority}
        stale = [one for one in config["clusters"] if is_meant(one) and not wanted.items() <= one["cluster"].items()]
        for entry in stale:
            entry["cluster"] |= wanted
        if stale:
            write_atomically(path.resolve(), yaml.safe_dump(config).encode())
