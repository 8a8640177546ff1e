"""A new layer of copied files, as COPY, WORKDIR, xpk and gcluster make."""

import functools
import os
import posixpath
import shutil
import stat
from collections.abc import Sequence
from pathlib import Path

from doctorial.emulator.failures import Failure
from doctorial.emulator.images import layers
from doctorial.emulator.images.files import Context, absolute, inside
from doctorial.emulator.images.image import Image
from doctorial.emulator.images.registry import Images
from doctorial.machine import SYSTEM_FOLDERS, links
from doctorial.machine.layers import is_folder

MERGED_INTO_USR = ("/bin", "/sbin", "/lib", "/lib64")


class Destination:
    """A tree that will lie over `below`, whose links it follows."""

    def __init__(self, tree: Path, below: Sequence[Path] = (), *, is_contained: bool = False) -> None:
        self.tree, self._below, self._is_contained = tree, below, is_contained
        self._link_below = functools.cache(self._find_link)

    @classmethod
    def on(cls, images: Images, image: Image) -> "Destination":
        below = images.layers(image)
        return cls(images.store.add_to(image), below, is_contained=images.contain)

    def is_folder(self, path: str) -> bool:
        entry = layers.find([*self._below, self.tree], path := self._follow(path))
        return is_folder(entry) if entry else path in SYSTEM_FOLDERS

    def make_folder(self, path: str) -> Path:
        (folder := inside(self.tree, self._follow(path))).mkdir(parents=True, exist_ok=True)
        return folder

    def place_for(self, path: str) -> Path:
        """Where to write a file."""
        (target := self.make_folder(posixpath.dirname(path)) / posixpath.basename(path)).unlink(missing_ok=True)
        return target

    def copy(
        self, context: Context, source: str, destination: str, exclude: Sequence[str] = (), mode: int | None = None
    ) -> None:
        """A folder's contents go into `destination`. A file becomes it. `exclude` is read from the source."""
        start, excluded = context.follow(source), Context(context.root, ignored=exclude)
        for path in context.walk(start):
            real, below = inside(context.root, path), posixpath.relpath(path, start)
            if excluded.ignores(absolute(below if path != start or is_folder(real) else posixpath.basename(source))):
                continue
            name = absolute(below, destination)
            if real.is_symlink():
                self._link(self.place_for(name), real, context)
            elif real.is_dir():
                self.make_folder(name)
            elif real.is_file():
                info, target = real.stat(), self.place_for(name)
                shutil.copyfile(real, target)
                target.chmod(stat.S_IMODE(info.st_mode) | stat.S_IWUSR if mode is None else mode | 0o600)
                os.utime(target, ns=(info.st_atime_ns, info.st_mtime_ns))  # bytecode is valid by its source's time

    def _link(self, target: Path, original: Path, context: Context) -> None:
        """It is made relative, so that it leads into the image even where that is only a folder."""
        end = str(original.readlink())
        if not any(links.is_within(end, str(real)) for real in (context.image.visible if context.image else ())):
            folder = absolute(target.parent.relative_to(self.tree).as_posix())
            end = posixpath.relpath(absolute(end, folder), folder)
        target.symlink_to(end)

    def _follow(self, path: str) -> str:
        return links.follow(path, lambda each: links.link_at(inside(self.tree, each)) or self._link_below(each))

    def _find_link(self, path: str) -> str | None:
        if self._is_contained and path in MERGED_INTO_USR:
            return links.link_at(path)
        entry = layers.find(self._below, path)
        return links.link_at(entry) if entry else None


def pull_base(images: Images, name: str) -> Image:
    """As crane does for xpk and gcluster. It never asks Docker, so no build anywhere makes a bare name work."""
    try:
        return images.pull(name)
    except Failure as failure:
        if "/" in name:
            raise
        message = f"pulling {name}: UNAUTHORIZED: crane looks for it on Docker Hub, and cannot read a local image"
        raise Failure(message, f"Push it, and give its full name. {failure.fix}") from None


def add_folder(images: Images, base: Image, context: Context, destination: str) -> Image:
    """A new image: `base`, and all of a context."""
    image = base.copy()
    Destination.on(images, image).copy(context, "/", destination)
    return images.add(image)
