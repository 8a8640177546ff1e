"""The tree that the pages describe. Files are read as text, once, and only when a rule asks. None is ever run."""

import fnmatch
import os
import re
import stat
import tomllib
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from posixpath import basename, dirname, join
from typing import Any

from doctorial import limits
from doctorial.checks.reading import gitignore
from doctorial.pages import NOT_DOCS, TAGGED_SUFFIXES
from doctorial.text import decode

CODE = (".py", ".sh", ".bash", ".yml", ".yaml", ".toml", ".cfg", ".go", ".rs", ".js", ".ts", ".cc", ".cpp", ".tf")
PROJECT_ADDRESS = re.compile(r"git(?:hub|lab)\.com[:/][\w.-]+/([\w.-]+)[^\s)>]*")
ENTRY_POINT = re.compile(r"""([\w.-]+) *= *([\w.]+:[\w.]+)""")


def canonical(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()


class Repository:
    """Paths are text, from the root, with `/`. The root itself is the empty string."""

    def __init__(self, root: Path) -> None:
        self.root = root.resolve()
        self._top = str(self.root)
        self._data: dict[str | Path, bytes] = {}
        self._texts: dict[str | Path, str] = {}
        self.memo: dict[Any, Any] = {}  # what other readers work out from the tree, shared by all pages

    def data(self, path: str | Path) -> bytes:
        """A file's bytes, or nothing if it is absent, too large, or not a plain file."""
        if path not in self._data:
            self._data[path] = b""
            with suppress(OSError, ValueError):
                descriptor = os.open(join(self._top, path), os.O_RDONLY | os.O_NONBLOCK)  # a pipe must not hang it
                try:
                    status = os.fstat(descriptor)
                    if stat.S_ISREG(status.st_mode) and status.st_size <= limits.FILE_BYTES:
                        self._data[path] = os.read(descriptor, status.st_size)
                finally:
                    os.close(descriptor)
        return self._data[path]

    def text(self, path: str | Path) -> str:
        if path not in self._texts:
            self._texts[path] = decode(self.data(path), errors="replace").raw.replace("\r\n", "\n")
        return self._texts[path]

    def holding(self, word: str, paths: Iterable[str]) -> Iterator[str]:
        """The text of each of these files that holds `word`. The others are never decoded."""
        wanted = word.encode()
        return (self.text(path) for path in paths if wanted in self.data(path))

    def lines_holding(self, word: str, paths: Iterable[str]) -> Iterator[str]:
        """Each line of these files that holds `word`."""
        wanted = word.encode()
        for data in map(self.data, paths):
            end = 0
            while (at := data.find(wanted, end)) >= 0:
                end = found + 1 if (found := data.find(b"\n", at)) >= 0 else len(data)
                yield data[data.rfind(b"\n", 0, at) + 1 : end].decode(errors="replace").rstrip("\r\n")

    def has(self, path: str) -> bool:
        if any(mark in path for mark in "*?["):
            return bool(fnmatch.filter((*self.files, *self.folders), path))
        return self.holds(path)

    def holds(self, path: str) -> bool:
        """As `has`, for a path that is no glob."""
        return path in self.files or path in self.folders or self._is_unlisted(path)

    def is_folder(self, path: str) -> bool:
        return path in self.folders

    def _is_unlisted(self, path: str) -> bool:
        """Whether it lies in a folder that was not listed. The listing decides the rest, so case matters on macOS."""
        return any(path == folder or path.startswith(f"{folder}/") for folder in self.unlisted)

    @cached_property
    def _listing(self) -> tuple[dict[str, None], set[str], list[str]]:
        files, folders, unlisted = {}, set(), []
        for parent, children, names in os.walk(self.root):
            here = parent[len(str(self.root)) :].lstrip("/")
            if here and ("pyvenv.cfg" in names or "conda-meta" in children):
                unlisted.append(here)
                children.clear()
                continue
            folders.add(here)
            prefix = f"{here}/" if here else ""
            files.update(dict.fromkeys(prefix + name for name in sorted(names)))
            closed = [name for name in children if _is_closed(parent, name)]
            unlisted += [join(here, name) for name in closed]
            children[:] = sorted(set(children) - set(closed))
        return files, folders, unlisted + self.submodules  # one that is not checked out is an empty folder

    @cached_property
    def submodules(self) -> list[str]:
        return re.findall(r"^\s*path *= *(.+)", self.text(".gitmodules"), re.MULTILINE)

    @property
    def files(self) -> dict[str, None]:
        return self._listing[0]

    @property
    def folders(self) -> set[str]:
        return self._listing[1]

    @property
    def unlisted(self) -> list[str]:
        """The folders whose files are not known: hidden ones, links, environments and submodules."""
        return self._listing[2]

    @cached_property
    def by_name(self) -> dict[str, list[str]]:
        found = defaultdict(list)
        for path in self.files:
            found[path.rpartition("/")[2]].append(path)
        return dict(found)

    def names_in(self, folder: str) -> list[str]:
        try:
            return sorted(path.name for path in (self.root / folder).iterdir()) if folder in self.folders else []
        except OSError:
            return []

    def under(self, folder: str, endings: tuple[str, ...]) -> list[str]:
        prefix = f"{folder}/" if folder else ""
        return [path for path in self.files if path.endswith(endings) and path.startswith(prefix)]

    def is_ignored(self, path: str) -> bool:
        """Whether a .gitignore covers it, which means that a build or the reader makes it."""
        # A path that is not there may be either.
        return any(gitignore.is_ignored(path, self.text, is_folder=kind) for kind in {False, path not in self.files})

    def code_mentions(self, name: str) -> bool:
        names = (path for path in self.files if path.endswith(CODE) or "Dockerfile" in path or "Makefile" in path)
        return any(self.holding(name, names))

    @cached_property
    def pages(self) -> list[str]:
        return self.under("", TAGGED_SUFFIXES)

    @cached_property
    def yaml_files(self) -> list[str]:
        return [path for path in self.under("", (".yml", ".yaml")) if not path.startswith(".")]

    @cached_property
    def labels(self) -> dict[str, Path]:
        """The page that holds each target of MyST or reStructuredText."""
        label = re.compile(rb"\n(?:\(([\w-]+)\)=|\.\. _([\w .-]+):(?=[ \r]*\n))")
        found = ((names, path) for path in self.pages for names in label.findall(b"\n" + self.data(path)))
        return {b"".join(names).decode(): self.root / path for names, path in found}

    def pages_at_address(self, address: str) -> Iterator[Path]:
        """The pages that an address on the project's own site or repository may stand for."""
        for path in (path for end in TAGGED_SUFFIXES for path in self.by_name.get(basename(address) + end, [])):
            is_ours = "://" not in address or any(name in canonical(address) for name in self.names)
            if is_ours and address.endswith(re.sub(r"^docs(?:/source(?=/))?", "", path.rpartition(".")[0])):
                yield self.root / path

    @cached_property
    def manifests(self) -> dict[str, dict[str, Any]]:
        """Each pyproject.toml's `project` table, with Poetry's beside it."""
        found = {}
        for path in self.by_name.get("pyproject.toml", []):
            try:
                data = tomllib.loads(self.text(path))
                found[path] = {**data.get("tool", {}).get("poetry", {}), **data.get("project", {})}
            except (ValueError, AttributeError, TypeError, RecursionError):
                found[path] = {}
        return found

    @cached_property
    def names(self) -> set[str]:
        """What a clone of this repository may be called, in canonical form."""
        remotes = re.findall(r"url *= *.*?([\w.-]+?)(?:\.git)?/?$", self.text(".git/config"), re.MULTILINE)
        project = self.manifests.get("pyproject.toml", {}).get("name", "")
        site = re.findall(r"^repo_url:.*/([\w.-]+)", self.text("mkdocs.yml"), re.MULTILINE)
        return {canonical(str(name)) for name in (self.root.name, project, *remotes, *site) if name}

    def works_on(self, branch: str) -> bool:
        """Whether this branch is checked out, or is the default one of its origin."""
        heads = (self.text(f".git/{name}").strip() for name in ("HEAD", "refs/remotes/origin/HEAD"))
        return any(head.endswith(f"/{branch}") for head in heads)

    def is_named(self, name: str) -> bool:
        """Whether a name, or an address to clone, is this project's."""
        return canonical(basename(name.rstrip("/")).removesuffix(".git")) in self.names

    def other_projects_in(self, text: str) -> list[str]:
        """The addresses that a text gives in other repositories on GitHub and GitLab."""
        return [found[0] for found in PROJECT_ADDRESS.finditer(text) if not self.is_named(found[1].rstrip("."))]

    @cached_property
    def console_scripts(self) -> dict[str, str]:
        """The module behind each command that installing the project makes."""
        return {name: target.partition(":")[0] for name, target in self.entry_points.items()}

    @cached_property
    def entry_points(self) -> dict[str, str]:
        """The `module:function` that each of those commands calls."""
        found: dict[str, str] = {}
        for manifest in self.manifests.values():
            if isinstance(scripts := manifest.get("scripts"), dict):
                found |= {name: str(target).replace(" ", "") for name, target in scripts.items()}
        for path in ("setup.py", "setup.cfg"):
            found |= dict(ENTRY_POINT.findall(self.text(path).partition("console_scripts")[2]))
        return found

    @cached_property
    def requirements(self) -> str:
        """The text of the files that name the project's dependencies."""
        names = ("pyproject.toml", "setup.py", "setup.cfg")
        paths = [
            path for path in self.files if path.endswith(names) or ("requirements" in path and path.endswith(".txt"))
        ]
        return "\n".join(self.text(path) for path in paths)

    @cached_property
    def import_roots(self) -> list[str]:
        """The folders that installing the project puts on Python's path."""
        homes = ["", *(dirname(path) for name in ("pyproject.toml", "setup.py") for path in self.by_name.get(name, []))]
        roots = (join(home, inner).rstrip("/") for home in homes for inner in ("", "src", "python"))
        return [root for root in dict.fromkeys(roots) if root in self.folders]

    def module_paths(self, module: str, folders: tuple[str, ...] = ()) -> Iterator[str]:
        """Where a module may lie, in the order in which `module_file` looks."""
        stems = [f"{root}/{module.replace('.', '/')}".lstrip("/") for root in (*folders, *self.import_roots)]
        return (stem + ending for ending in ("/__main__.py", ".py", "/__init__.py") for stem in stems)

    def module_file(self, module: str, folders: tuple[str, ...] = ()) -> str | None:
        """The file that `python -m` would run, or a package's __init__.py if it has no such file."""
        return next((path for path in self.module_paths(module, folders) if path in self.files), None)


def _is_closed(parent: str, name: str) -> bool:
    is_hidden = name.startswith(".") and name not in (".github", ".ci")
    return is_hidden or name in NOT_DOCS or os.path.islink(f"{parent}/{name}")  # noqa: PTH114 - quicker
