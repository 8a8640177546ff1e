"""The files of a build context, under the rules of .dockerignore."""

import fnmatch
import posixpath
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from doctorial.emulator.failures import Failure
from doctorial.emulator.images.dockerfile import decode
from doctorial.emulator.images.image import Image
from doctorial.globs import Glob
from doctorial.machine import links


def absolute(path: str, start: str = "/") -> str:
    """A path in an image or context, which `..` cannot leave."""
    return "/" + posixpath.normpath(posixpath.join(start, path)).lstrip("/")


def inside(root: Path, path: str) -> Path:
    return root / absolute(path).lstrip("/")


class Context:
    """A folder, less what its ignore file leaves out. Paths in it are absolute, with the folder as their root."""

    image: Image | None = None  # if these are the files of one

    def __init__(self, root: Path, ignore_file: Path | None = None, ignored: Sequence[str] = ()) -> None:
        self.root = root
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
                    raise Failure(
                        f"{ignore_file or '--exclude'}: syntax error in pattern {line.strip()}", fix
                    ) from None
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
            found = [
                absolute(child.name, path)
                for path in found
                if self.real(path).is_dir()
                for child in sorted(self.real(path).iterdir())
                if child.name == part or fnmatch.fnmatchcase(child.name, part)
            ]
        return [path for path in found if self.real(path).exists() and next(self.walk(self.follow(path)), None)]

    def follow(self, path: str) -> str:
        """Links lead within the context, and never onto this machine."""
        return links.follow(path, lambda each: links.link_at(inside(self.root, each)))

    def real(self, path: str) -> Path:
        return inside(self.root, self.follow(path))
