"""A RUN that is not contained. Its absolute paths are led into the image's folder, and led back afterwards."""

import os
import posixpath
import re
import shlex
import shutil
import stat
from collections.abc import Iterator
from pathlib import Path

from doctorial.emulator.images.files import absolute, inside
from doctorial.emulator.programs import write_script
from doctorial.machine import links
from doctorial.machine.layers import DELETED, is_folder
from doctorial.machine.paths import ABSOLUTE_PATH, LARGEST_SCRIPT

KERNELS = ("/dev", "/proc", "/sys")
SYSTEM = re.compile(r"/(bin|sbin|lib\w*|etc|usr(?!/local))(/|$)")
# Where a slash starts no path: the program of sed, awk or grep, and a `#!` line.
NOT_PATHS = re.compile(r"""\b(?:sed|awk|e?grep)(?: +-\S+)* +('[^']*'|"[^"]*")|(#! ?/\S+)""")
TAKES_ROOT = re.compile(r"(?:^|[;&|(\n])\s*(?:cd|cp|mv|rm|ln|ls|tar|find|unzip|rsync|chmod)\b[^;&|\n]*$")
FAILED_PATH = re.compile(
    r"(?<![\w.])(/[^\s:'\u2019]+)['\u2019]?: (?:Permission denied|No such file|Directory nonexistent|\[Errno)"
    r"|(?:Permission denied|No such file or directory): '(/[^']+)'"
)
BESIDE_ITSELF = """#!/bin/sh\n'''exec' "$(dirname "$0")/{}" "$0" "$@"\n' '''\n"""


class InFolder:
    def __init__(self, tree: Path, root: Path) -> None:
        """Commands call the `tree` by the name `root`."""
        self._tree, self._root = tree, str(root)
        self._before = dict(_stamps(tree))
        self._lent: dict[Path, tuple[int, ...]] = {}
        self._scripts = {path for path in self._before if path.suffix == ".sh"}

    def rewrite(self, text: str) -> str:
        """Also the shell scripts that the text names."""
        self._scripts -= (named := {script for script in self._scripts if script.name in text})
        for script in named:
            if content := _text_of(script):
                _replace(script, self.rewrite(content))
        skipped = [found.span(found.lastindex or 0) for found in NOT_PATHS.finditer(text)]

        def lead(found: re.Match[str]) -> str:
            path, at = found[0], found.start()
            if any(start <= at < end for start, end in skipped):
                return path
            return path if path == "/" and not TAKES_ROOT.search(text, 0, at) else self._lead(path)

        return ABSOLUTE_PATH.sub(lead, text)

    def search_path(self, text: str) -> str:
        folders = []
        for folder in text.split(":"):
            folders += [self._root + folder] if folder.startswith("/") else [folder]
            folders += [folder] if SYSTEM.match(folder) else []
        return ":".join(folders)

    def missed_path(self, output: str) -> str:
        """A path that a failed command could not use, and that had not been led into the folder."""
        paths = (found[1] or found[2] for found in FAILED_PATH.finditer(output))
        roots = (self._root, str(self._tree.resolve()))
        return next((path for path in paths if not path.startswith(roots)), "")

    def finish(self) -> None:
        """Leaves a layer that holds only what changed, and works in any folder."""
        for path, stamp in self._lent.items():
            if os.path.lexists(path) and _stamp(path) == stamp:
                path.unlink()
        after = dict(_stamps(self._tree))
        for path, stamp in after.items():
            if stamp != self._before.get(path) or path.suffix == ".sh":
                self._relocate(path)
        for path in self._before.keys() - after.keys():
            if path.parent == self._tree or stat.S_ISDIR(after.get(path.parent, (0,))[0]):
                path.with_name(DELETED + path.name).touch()
        for path in (path for path in reversed(after) if after[path] == self._before.get(path)):
            if not is_folder(path):  # the mark of a whole tree goes too
                path.unlink()
            elif not any(path.iterdir()):
                path.rmdir()

    def _lead(self, path: str) -> str:
        if any(links.is_within(absolute(path), folder) for folder in (*KERNELS, self._root)):
            return path
        ours = inside(self._tree, path)
        if not os.path.lexists(ours):
            self._lend(Path(absolute(path)), ours)
        return self._root + (absolute(path) if ".." in path else path)

    def _lend(self, real: Path, ours: Path) -> None:
        """Gives the image what this machine's system has at a path, so that it can be both read and written."""
        is_system = SYSTEM.match(str(real))
        folder = next(one for one in (real, *real.parents) if os.path.isdir(one))  # noqa: PTH112 (pathlib may raise)
        if is_system or len(folder.parts) == 2:
            inside(self._tree, str(folder)).mkdir(parents=True, exist_ok=True)
        if is_system and os.access(real, os.R_OK) and real.is_file():
            if os.access(real, os.X_OK):
                write_script(ours, f'exec {shlex.quote(str(real))} "$@"')
            else:
                shutil.copyfile(real, ours)
            self._lent[ours] = _stamp(ours)

    def _relocate(self, path: Path) -> None:
        roots = re.compile("|".join(map(re.escape, {self._root, str(self._tree), str(self._tree.resolve())})))
        folder = absolute(path.parent.relative_to(self._tree).as_posix())

        def relative(end: str) -> str:
            return posixpath.relpath(roots.sub("", end) or "/", folder)

        if end := links.link_at(path):
            if roots.match(end):
                path.unlink()
                is_lent = inside(self._tree, name := roots.sub("", end)) in self._lent
                path.symlink_to(name if is_lent else relative(end))
        elif (text := _text_of(path)) and roots.search(text):
            first, _, rest = text.partition("\n")
            if path.suffix == ".pth":
                text = "\n".join(relative(line) if roots.match(line) else line for line in text.split("\n"))
            elif path.name.startswith("__editable__"):
                here = "__import__('os').path.dirname(__file__)"
                text = re.sub(f"'((?:{roots.pattern})[^']*)'", lambda end: f"{here} + '/{relative(end[1])}'", text)
            elif roots.match(first, 2) and "python" in posixpath.basename(first):
                text = BESIDE_ITSELF.format(relative(first[2:])) + rest
            _replace(path, roots.sub("", text))


def _stamp(path: Path) -> tuple[int, ...]:
    info = path.lstat()
    return (
        (info.st_mode,) if stat.S_ISDIR(info.st_mode) else (info.st_mode, info.st_ino, info.st_ctime_ns, info.st_size)
    )


def _stamps(tree: Path) -> Iterator[tuple[Path, tuple[int, ...]]]:
    """Each folder comes before what it holds."""
    for parent, folders, files in os.walk(tree):
        for path in (Path(parent, name) for name in (*folders, *files)):
            yield path, _stamp(path)


def _text_of(path: Path) -> str:
    info = path.lstat()
    if not stat.S_ISREG(info.st_mode) or info.st_size > LARGEST_SCRIPT or path.suffix == ".pyc":
        return ""
    data = path.read_bytes() if os.access(path, os.R_OK) else b""
    return "" if b"\0" in data else os.fsdecode(data)


def _replace(path: Path, text: str) -> None:
    """It may be read-only, or a hard link into a cache."""
    mode = path.stat().st_mode
    path.unlink()
    path.write_bytes(os.fsencode(text))
    path.chmod(mode)
