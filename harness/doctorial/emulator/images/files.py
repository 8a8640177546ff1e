"""Copying from a build context into an image, under the rules of .dockerignore."""

import fnmatch
import os
import posixpath
import re
import shutil
import stat
from collections.abc import Iterator, Sequence
from pathlib import Path

from doctorial.emulator.failures import Failure
from doctorial.emulator.images.dockerfile import decode
from doctorial.globs import Glob


def absolute(path: str, start: str = "/") -> str:
    """A path in an image or context, which `..` cannot leave."""
    return "/" + posixpath.normpath(posixpath.join(start, path)).lstrip("/")


def inside(root: Path, path: str) -> Path:
    return root / absolute(path).lstrip("/")


class Context:
    """A folder, less what its ignore file leaves out. Paths in it are absolute, with the folder as their root."""

    def __init__(self, root: Path, ignore_file: Path | None = None, ignored: Sequence[str] = ()) -> None:
        self.root = root.resolve()
        self._rules: list[tuple[bool, Glob]] = []
        text = decode(ignore_file.read_bytes(), ignore_file) if ignore_file and ignore_file.is_file() else ""
        for line in [*ignored, *text.splitlines()]:
            if line.strip() and not line.startswith("#"):
                # Unlike git, Docker reads every rule from the root, and takes `**.log` for `**/*.log`.
                pattern = re.sub(r"^/\*\*(?=[^/])", "/**/*", absolute(line.strip().removeprefix("!").strip()))
                try:
                    if pattern != "/":
                        self._rules.append((not line.strip().startswith("!"), Glob(pattern)))
                except ValueError:
                    fix = "Close each [, and put a backslash only before a character that is meant as it is."
                    raise Failure(f"{ignore_file}: syntax error in pattern {line.strip()}", fix) from None
        self._has_exceptions = not all(ignores for ignores, _ in self._rules)

    def ignores(self, path: str) -> bool:
        verdicts = (ignores for ignores, rule in reversed(self._rules) if rule.covers(path[1:]))
        return path != "/" and next(verdicts, False)

    def walk(self, path: str) -> Iterator[str]:
        """The path and all below it that is not ignored."""
        if not (ignored := self.ignores(path)):
            yield path
        real = inside(self.root, path)
        if real.is_dir() and not real.is_symlink() and (self._has_exceptions or not ignored):
            for child in sorted(real.iterdir()):
                yield from self.walk(absolute(child.name, path))

    def match(self, pattern: str) -> list[str]:
        """What a source of COPY names. Unlike a shell's, its `*` matches a leading dot."""
        found = ["/"]
        for part in filter(None, absolute(pattern).split("/")):
            folders = [(path, inside(self.root, path)) for path in found if inside(self.root, path).is_dir()]
            found = [
                absolute(child.name, path)
                for path, folder in folders
                for child in sorted(folder.iterdir())
                if (child.name == part or fnmatch.fnmatchcase(child.name, part)) and self._holds(child)
            ]
        return [path for path in found if next(self.walk(path), None)]

    def copy(self, source: str, image: Path, destination: str) -> None:
        """A folder's contents go into `destination`. A file becomes it."""
        start = absolute(inside(self.root, source).resolve().relative_to(self.root).as_posix())
        for path in self.walk(start):
            real, name = inside(self.root, path), absolute(posixpath.relpath(path, start), destination)
            target = inside(image, name)
            target.parent.mkdir(parents=True, exist_ok=True)
            if real.is_dir() and not real.is_symlink():
                target.mkdir(exist_ok=True)
                continue
            target.unlink(missing_ok=True)
            if real.is_symlink():  # made relative, so that it leads into the image and never onto this machine
                end = inside(image.resolve(), absolute(str(real.readlink()), posixpath.dirname(name)))
                target.symlink_to(os.path.relpath(end, target.parent.resolve()))
            elif real.is_file():
                shutil.copyfile(real, target)
                target.chmod(stat.S_IMODE(real.stat().st_mode) | stat.S_IWUSR)

    def _holds(self, real: Path) -> bool:
        return real.exists() and real.resolve().is_relative_to(self.root)
