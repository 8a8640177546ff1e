"""Writes a file in one step, removes a folder, and reads the state files that the harness keeps for itself."""

import contextlib
import json
import os
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from doctorial.errors import Refusal

T = TypeVar("T")


def write_atomically(path: Path, data: bytes) -> None:
    """Writes beside the file and renames, so that a full disk, Ctrl-C or a crash leaves the old one whole.

    The file keeps its mode, its owner and its links.
    """
    import tempfile

    path = path.resolve()
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".doctorial-") as folder:
        with (draft := Path(folder, path.name)).open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        if path.exists():
            old = path.stat()
            if old.st_nlink > 1:  # a rename would part it from its other names; the draft has shown that there is room
                with path.open("r+b") as file:
                    file.truncate(file.write(data))
                return
            with contextlib.suppress(OSError):
                os.chown(draft, old.st_uid, old.st_gid)
            shutil.copymode(path, draft)
        draft.replace(path)


def remove_tree(folder: Path) -> None:
    """Also where a program has left folders without write permission."""
    shutil.rmtree(folder, ignore_errors=True)
    if folder.exists():
        with contextlib.suppress(OSError):
            folder.chmod(0o700)
        for parent, names, _ in os.walk(folder):
            for path in (Path(parent, name) for name in names):
                with contextlib.suppress(OSError):
                    if not path.is_symlink():
                        path.chmod(0o700)
        shutil.rmtree(folder, ignore_errors=True)


def read_state(path: Path, version: int, build: Callable[..., T], problem: str, fix: str) -> T:
    """Calls `build` with the keys of a JSON file. Refuses a file that is damaged or has another version."""
    try:
        state = json.loads(path.read_bytes())
        if state["version"] == version:
            return build(**state)
    except (OSError, ValueError, TypeError, KeyError):
        pass
    raise Refusal(problem, path=path, fix=fix)
