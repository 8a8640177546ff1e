"""The objects other than workloads that this checkout's runs have made, which its pages may therefore delete."""

import contextlib
from pathlib import Path

FILE = "objects-v1.txt"  # beside the journals; one uid a line


class MadeObjects:
    """They outlast a run, as a Secret does that a page deletes and makes anew each time."""

    def __init__(self, folder: Path) -> None:
        self._path, self._uids = folder / FILE, set[str]()
        with contextlib.suppress(OSError):
            self._uids.update(self._path.read_text(errors="replace").split())

    def __contains__(self, uid: str) -> bool:
        return uid in self._uids

    def add(self, uid: str) -> None:
        self._uids.add(uid)
        with contextlib.suppress(OSError), self._path.open("a") as file:
            print(uid, file=file)
