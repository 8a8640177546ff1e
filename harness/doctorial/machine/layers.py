"""Layers: trees of files that lie over one another, with deletions marked as Linux's overlay file system marks them."""

import os
import shutil
import stat
import sys
from collections.abc import Sequence
from pathlib import Path

WHOLE = ".doctorial-whole"  # at the top of a layer that already holds all that lay below it
DELETED = ".wh."  # as in a container image, `.wh.NAME` deletes the NAME of lower layers


def in_effect(layers: Sequence[Path]) -> Sequence[Path]:
    """Those that no later one replaces."""
    return layers[max((place for place, layer in enumerate(layers) if (layer / WHOLE).exists()), default=0) :]


def flatten(layers: Sequence[Path], into: Path) -> None:
    """Copy the layers, lowest first, into one plain tree. No link is followed."""
    into.mkdir(parents=True, exist_ok=True)
    for layer in in_effect(layers):
        _apply(layer, into)
    (into / WHOLE).unlink(missing_ok=True)


def store(layer: Path, into: Path) -> None:
    """Put a copy of the layer in place of what `into` holds, with its deletions as plain files."""
    for entry in into.iterdir():
        remove(entry)
    _apply(layer, into, keep_deletions=True)


def is_deletion(info: os.stat_result) -> bool:
    return stat.S_ISCHR(info.st_mode) and info.st_rdev == 0


def is_opaque(folder: Path) -> bool:
    """Whether it was deleted and made again, so that it hides what lower layers have in it."""
    if sys.platform == "linux":
        try:
            return os.getxattr(folder, "user.overlay.opaque", follow_symlinks=False) == b"y"
        except OSError:
            return False
    else:
        return False


def is_folder(path: Path) -> bool:
    return not os.path.islink(path) and os.path.isdir(path)  # noqa: PTH112, PTH114 (pathlib may raise)


def remove(path: Path) -> None:
    """Whatever is there, if anything, even with folders that lack permissions."""
    if is_folder(path):
        path.chmod(0o700)
        for entry in path.iterdir():
            remove(entry)
        path.rmdir()
    else:
        path.unlink(missing_ok=True)


def _apply(layer: Path, into: Path, *, keep_deletions: bool = False) -> None:
    for source in sorted(layer.iterdir(), key=lambda path: not path.name.startswith(DELETED)):
        info, target = source.lstat(), into / source.name
        if source.name.startswith(DELETED):
            if (name := source.name.removeprefix(DELETED)) not in ("", ".", ".."):
                remove(into / name)
            continue
        if keep_deletions and (is_deletion(info) or is_opaque(source)):
            (into / f"{DELETED}{source.name}").touch()
        if stat.S_ISDIR(info.st_mode):
            if not is_folder(target) or is_opaque(source):
                remove(target)
                target.mkdir()
            target.chmod(stat.S_IMODE(info.st_mode) | 0o700)
            _apply(source, target, keep_deletions=keep_deletions)
            continue
        remove(target)
        if stat.S_ISLNK(info.st_mode):
            shutil.copyfile(source, target, follow_symlinks=False)
        elif stat.S_ISREG(info.st_mode):
            shutil.copy(source, target)
            os.utime(target, ns=(info.st_atime_ns, info.st_mtime_ns))  # bytecode is valid by its source's time
