"""Reads the cluster's address from a kubeconfig, and keeps a page's kubeconfigs leading to the gateway."""

import contextlib
import os
import threading
import time
from base64 import b64decode
from collections.abc import Callable, Collection
from pathlib import Path
from urllib.parse import urlsplit

import psutil
import yaml

from doctorial.clusters.real.kinds import Json, dig
from doctorial.clusters.real.token_guard import PLUGIN
from doctorial.files import write_atomically

AUTHORITY = "certificate-authority-data"
MOST_BYTES = 1 << 20  # a larger file is something else
WRITE_SECONDS, LOOK_SECONDS = 30.0, 0.01  # for gcloud to write a kubeconfig once it has the description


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


def add_authority_once_written(paths: Collection[Path], server: str, authority: str, closing: threading.Event) -> None:
    """With --dns-endpoint, gcloud writes no certificate, and some clients ignore SSL_CERT_FILE: Kubernetes' for
    Python, and kubectl on macOS. This adds it while gcloud is ending."""
    deadline, seen = time.monotonic() + WRITE_SECONDS, dict[Path, int]()
    while not closing.wait(LOOK_SECONDS) and time.monotonic() < deadline:
        for path in paths:
            with contextlib.suppress(OSError):
                if path.is_file() and seen.get(path) != (changed := path.stat().st_mtime_ns) and not _is_open(path):
                    seen[path] = changed
                    repoint(path, lambda entry: entry["cluster"]["server"] == server, server, authority)


def _is_open(path: Path) -> bool:
    """By a descendant. gcloud writes the file in place, and half of it may look whole."""
    for process in psutil.Process().children(recursive=True):
        with contextlib.suppress(psutil.Error):
            if any(file.path == str(path.resolve()) for file in process.open_files()):
                return True
    return False


def carries_credentials(path: Path) -> bool:
    """Whether it leads to another machine, and signs in there without the program that `TokenGuard` stands before."""
    with contextlib.suppress(OSError, ValueError, yaml.YAMLError, LookupError, TypeError, AttributeError):
        config = yaml.safe_load(path.read_bytes() if path.is_file() and path.stat().st_size < MOST_BYTES else b"")

        def entry(section: str, name: str) -> Json:
            return {one["name"]: one[section] for one in config[f"{section}s"]}[name]

        context = entry("context", config["current-context"])
        is_local = urlsplit(entry("cluster", context["cluster"])["server"]).hostname in ("127.0.0.1", "localhost")
        return not is_local and dig(entry("user", context["user"]), "exec", "command") != PLUGIN
    return False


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
