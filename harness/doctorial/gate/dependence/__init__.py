"""Whether a change can reach a page: through what its commands name, import, copy into images or install.

Nothing is run or imported. Where what a command reads cannot be told, any file but prose reaches the page.
"""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path
from posixpath import dirname, relpath

from doctorial.gate.changes import PICTURES, Change, known_files
from doctorial.gate.dependence.commands import text_needs
from doctorial.gate.dependence.needs import File, Folder, Need, Unknown
from doctorial.gate.dependence.page import page_needs
from doctorial.gate.dependence.tree import CI_FILE, Tree, ancestors
from doctorial.pages import Page
from doctorial.text import shown

LARGEST_CONFIG = 200_000  # a larger file is data, and names no other
LONGEST_SEARCH = 500  # for a better reason, once a page is sure to be selected
# Only a test runner imports these, and what it reads is unknown anyway.
TEST_FILE = re.compile(r"(?:^|/)(?:test_[^/]*|[^/]*_test|conftest|noxfile)\.py$")
PYTHON_CODE = (".py", ".pyx", ".pxd", ".so")
MOST_SHOWN = 3  # of the files between a page and the one that changed


class Dependence:
    """`files` are the repository's. `is_inert` says which changed ones, such as prose, count only if they are named."""

    def __init__(
        self,
        root: Path,
        change: Change,
        files: Iterable[Path],
        is_inert: Callable[[Path], bool],
        given: Mapping[str, str],
    ) -> None:
        self.top, self.given = change.top, given
        changed = [file for path in sorted(change.paths) if path.is_relative_to(self.top) for file in _files_of(path)]
        known = (file for path in files for file in _files_of(path))
        self.tree = Tree(self.top, root, map(self._name, (*known, *changed)))
        self.changed = set(map(self._name, changed))
        self.active = dict.fromkeys(self._name(path) for path in changed if not is_inert(path))
        self.added = {self._name(path) for path in change.added}
        self.gone = {name for name in self.changed if not os.path.lexists(self.top / name)}
        self._unreached: set[Need] = set()
        self._needs_of = cache(lambda need: list(dict.fromkeys(self._expand(need))))
        self._change_in = cache(self._find_change)

    def _name(self, path: Path) -> str:
        return str(path)[len(str(self.top).rstrip("/")) + 1 :]

    def why(self, chain: Sequence[Page]) -> str:
        """How the change reaches the last of these pages, which requires the others. Empty if it does not."""
        came_from: dict[Need, Need | None] = {}
        doubt = ""
        for need in self._walk(page_needs(self.tree, chain, self.given), came_from):
            if (name := self._change_in(need)) is not None:
                if not (guess := _guess_behind(need, came_from)):
                    return f"depends on {self._describe(name)}{self._route(need, came_from)}"
                doubt = doubt or f"may depend on {self._describe(name)}, since {guess.why}"
            if doubt and len(came_from) > LONGEST_SEARCH:
                break
        if not doubt:
            self._unreached.update(came_from)
        return doubt

    def _walk(self, first: Iterable[Need], came_from: dict[Need, Need | None]) -> Iterator[Need]:
        """These needs and all that they lead to, nearest first. Each is put in `came_from` as it is found."""
        queue: list[Need | None] = [None]
        for source in queue:
            for need in self._needs_of(source) if source else first:
                if need not in came_from and need not in self._unreached:
                    came_from[need] = source
                    queue.append(need)
                    yield need

    def _describe(self, name: str) -> str:
        return f"{shown(self.top / name)}, which {'was moved or deleted' if name in self.gone else 'changed'}"

    def _route(self, need: Need, came_from: Mapping[Need, Need | None]) -> str:
        route = [f"{shown(self.top / need.path)}/"] if isinstance(need, Folder) else []
        while isinstance(before := came_from[need], File | Folder):
            route.insert(0, shown(self.top / before.path))
            need = before
        route = [*route[: MOST_SHOWN - 1], "...", route[-1]] if len(route) > MOST_SHOWN else route
        return f", through {' > '.join(route)}" if route else ""

    def _expand(self, need: Need) -> Iterator[Need]:
        tree = self.tree
        if isinstance(need, Folder) and need.part == "all" and need.path != tree.root and not need.ignore_file:
            yield from (File(path) for path in tree.files_under(need.path) if path.endswith((".yaml", ".yml", ".gin")))
        if isinstance(need, Unknown) and need.is_python:
            modules = (path for path in sorted(tree.files) if path.endswith(".py") and not TEST_FILE.search(path))
            yield from (File(path, (), "module") for path in modules)
        if not isinstance(need, File) or need.path in self.gone:
            return
        if (real := tree.real(need.path)) != need.path:
            yield Folder(real) if real in tree.folders else File(real, need.folders, need.use)
        elif need.use not in ("bytes", "presence") and self._may_name_files(need):
            yield from text_needs(tree, tree.text(need.path), need.folders, need.path, need.use)

    def _may_name_files(self, file: File) -> bool:
        if file.use != "by-name" or file.path.endswith((".py", ".sh", ".bash", ".sbatch", ".slurm")):
            return True
        try:
            return (self.top / file.path).stat().st_size <= LARGEST_CONFIG
        except OSError:
            return False

    def _find_change(self, need: Need) -> str | None:
        """A changed file that `need` stands for."""
        if isinstance(need, Unknown):
            return next((name for name in self.active if not need.is_python or name.endswith(PYTHON_CODE)), None)
        if isinstance(need, File):
            if need.use == "presence" or (need.use in ("bytes", "requirements") and need.path not in self.active):
                return need.path if need.path in self.gone or need.path in self.added else None
            return need.path if need.path in self.changed else None
        if need.part in ("names", "presence"):
            return next((name for name in sorted(self.gone | self.added) if self._changes_names(need, name)), None)
        # A picture in the docs is prose, unless a command names the very folder that holds it.
        pictures = (name for name in sorted(self.changed) if name.endswith(PICTURES) and dirname(name) == need.path)
        held: Iterable[str] = [*(name for name in self.active if need.path in ancestors(name)), *pictures]
        if need.part == "data":
            held = (name for name in held if not name.endswith(".py") and not CI_FILE.search(name))
        return next((name for name in held if not self._is_left_out(need, name)), None)

    def _changes_names(self, folder: Folder, name: str) -> bool:
        if folder.path not in ancestors(name):
            return False
        if folder.part == "presence":
            return not (self.top / folder.path).exists()
        entry = next(path for path in ancestors(name) if path.rpartition("/")[0] == folder.path)
        return entry == name or not (self.top / entry).exists() or set(self.tree.files_under(entry)) <= self.added

    def _is_left_out(self, folder: Folder, name: str) -> bool:
        if folder.ignore_file not in self.tree.files:
            return False
        from doctorial.emulator.failures import Failure
        from doctorial.emulator.images.files import Context

        try:
            context = Context(self.top / folder.context, self.top / folder.ignore_file)
        except Failure:
            return False
        return context.ignores(f"/{relpath(name, folder.context or '.')}")


def _guess_behind(need: Need | None, came_from: Mapping[Need, Need | None]) -> Unknown | None:
    """The first thing on the way from the page to `need` that could not be followed."""
    guess = None
    while need:
        guess, need = need if isinstance(need, Unknown) else guess, came_from[need]
    return guess


def _files_of(path: Path) -> Iterator[Path]:
    """git names a submodule, and not the files in it."""
    if not os.path.lexists(f"{path}/.git"):
        yield path
    else:
        yield from (file for inner in known_files(path) for file in _files_of(inner))
