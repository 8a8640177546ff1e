"""Shows a contained page what a copy of the project would hold, without copying it."""

import os
import stat
from pathlib import Path

from doctorial.machine import View
from doctorial.machine.host import mounts
from doctorial.machine.stack import can_take_writes
from doctorial.workspace.copy import bring
from doctorial.workspace.listing import Listing, Original, entries_of, folders_of

# So few are copied as quickly as a view is mounted, and in a copy a folder can be renamed.
FEW_FILES, FEW_BYTES = 200, 8 << 20
WRITTEN_DURING_A_RUN = (".doctorial", ".git")


def is_small(listing: Listing) -> bool:
    return len(listing.files) <= FEW_FILES and listing.size <= FEW_BYTES


def make_view(project: Path, upper: Path, listing: Listing) -> View | None:
    """None where only a copy will do. What a copy would hold in another form, such as a link out, goes in `upper`."""
    if upper.is_relative_to(project) or _holds_mount(project) or not can_take_writes(upper):
        return None
    top, owner = f"{project}/", (os.getuid(), os.getgid())
    changed = {name: one for name, one in listing.files.items() if not _is_as_copied(name, one, top, owner)}
    shown = listing.files.keys() - changed.keys()
    folders = folders_of(shown)
    try:
        if not all(_is_writable(os.lstat(f"{project}/{name}"), owner) for name in folders):
            return None
        entries = {name for folder in folders for name in entries_of(project, folder)}
    except OSError:
        return None
    upper.mkdir(parents=True, exist_ok=True)
    for name, original in changed.items():
        bring(original, f"{upper}/{name}")
    return View(project, upper, sorted(entries - shown - folders | {*WRITTEN_DURING_A_RUN}))


def _is_as_copied(name: str, original: Original, top: str, owner: tuple[int, int]) -> bool:
    path, info, link = original
    if path != top + name or not _is_writable(info, owner):
        return False
    if link:
        return link == os.readlink(path)  # noqa: PTH115 (pathlib drops a last slash)
    return stat.S_ISREG(info.st_mode) or stat.S_ISDIR(info.st_mode)


def _is_writable(info: os.stat_result, owner: tuple[int, int]) -> bool:
    """A machine knows one user and one group, and cannot change another's file even in its own layer."""
    return (info.st_uid, info.st_gid) == owner and bool(info.st_mode & stat.S_IWUSR)


def _holds_mount(project: Path) -> bool:
    """The kernel refuses to lay a view over such a folder, since that would uncover what the mount hides."""
    return any(point.startswith(f"{project}/") for point in mounts())
