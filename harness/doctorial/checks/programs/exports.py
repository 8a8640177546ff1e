"""Whether a module of the repository still has a name, and where the name went if it has not."""

import re
import sys
from collections.abc import Iterator
from posixpath import dirname, join
from typing import NamedTuple

from doctorial.checks.programs.modules import Module, module_at, module_named
from doctorial.checks.reading.repository import Repository, canonical
from doctorial.errors import nearest

# Ways in which a module gets names that no statement of its own binds.
MAKES_NAMES = re.compile(
    r"^ +def __getattr__\((?!self|cls|\s)"
    r"|^def __getattr__|^__getattr__|\b(?:globals|locals|vars)\(\)|\bsys\.modules\b|\b(?:setattr|exec)\(|\b__path__\b"
    r"|\b__dict__\b|\blazy_?\w*\.",
    re.MULTILINE,
)
BUILT = re.compile(r"_|.*_(?:pb2|grpc|cuda|cpp|ext)$|(?:lib\w*|version)$")


class Absence(NamedTuple):
    owner: str  # the dotted name of the module that lacks it
    name: str
    is_sure: bool
    module: Module


def absence(repository: Repository, dotted: str, *, is_module: int) -> Absence | None:
    """The first part of a dotted name that the repository lacks. Its first `is_module` parts must be modules."""
    parts = dotted.split(".")
    start = _own_package(repository, parts)
    if not start:
        return None
    module, depth = start
    for index, name in enumerate(parts[depth:], depth):
        inner = module.submodule(name)
        if index >= is_module and _may_bind(module, name):
            meaning = module.lookup(name) if index + 1 < len(parts) else None
            inner = meaning if isinstance(meaning, Module) else None
        elif not inner and not _may_be_built(module, name) and not _is_aliased(module, name, index < is_module):
            is_ours = index > depth or _is_named_like_project(repository, parts[:depth])
            return Absence(".".join(parts[:index]), name, is_ours and _is_closed(module), module)
        if not inner:
            return None
        module = inner
    return None


def homes_of(name: str, lacking: Absence) -> list[str]:
    """The modules that have a name, in the package that lacks something, nearest first."""
    repository, parts = lacking.module.repository, lacking.owner.split(".")
    start = _own_package(repository, parts)
    if not start:
        return []
    folder, prefix = dirname(start[0].path), parts[: start[1]]
    defines = re.compile(rf"^(?:class|def|async def) {name}\b|^{name} *[:=]", re.MULTILINE)
    homes = []
    for path in repository.under(folder, (".py",)):
        inner = path.removeprefix(f"{folder}/").removesuffix(".py").removesuffix("__init__").rstrip("/").split("/")
        if inner[-1] == name:
            homes.append(".".join([*prefix, *inner[:-1]]))
        elif any(map(defines.search, repository.holding(name, [path]))):
            homes.append(".".join(filter(None, [*prefix, *inner])))
    return sorted(set(homes), key=lambda home: (-len(set(parts).intersection(home.split("."))), len(home), home))


def near_name(lacking: Absence) -> str | None:
    module = lacking.module
    files = module.repository.names_in(dirname(module.path)) if module.is_package else []
    return nearest(lacking.name, sorted({*module.bindings, *(name.removesuffix(".py") for name in files)}), 0.8)


def files_behind(repository: Repository, dotted: str) -> Iterator[str]:
    """The files, present or not, on which the existence of a dotted name depends."""
    parts = dotted.split(".")
    if start := _own_package(repository, parts):
        stem = dirname(start[0].path)
        yield start[0].path
        for name in parts[start[1] :]:
            stem = join(stem, name)
            yield from (f"{stem}.py", f"{stem}/__init__.py")


def _own_package(repository: Repository, parts: list[str]) -> tuple[Module, int] | None:
    """The first regular package along a name, with its depth. Other projects may share the folders above it."""
    if parts[0] in sys.stdlib_module_names:
        return None
    for depth in range(1, len(parts) + 1):
        module = module_named(repository, ".".join(parts[:depth]))
        if isinstance(module, Module) and module.is_package and module.path in repository.files:
            return None if _is_a_dependency(repository, parts[:depth]) else (module, depth)
    return None


def _is_named_like_project(repository: Repository, parts: list[str]) -> bool:
    own = canonical("-".join(parts)).replace("-", "")
    return any(name.replace("-", "") == own for name in repository.names)


def _is_a_dependency(repository: Repository, parts: list[str]) -> bool:
    """A folder such as `datasets` may only share its name with the package that the page means."""
    if len(parts) > 1 or _is_named_like_project(repository, parts):
        return False
    return bool(re.search(rf"(?im)(?:^|[\"']){re.escape(parts[0])}(?:[\[=<>~]| [=<>~]|$)", repository.requirements))


def _may_bind(module: Module, name: str, seen: tuple[Module, ...] = ()) -> bool:
    text = module.repository.text(module.path)
    if name.startswith("__") or re.search(rf"^(?:class|def) {name}\b|^{name} *[:=]", text, re.MULTILINE):
        return True  # with no need to parse the file
    is_named = bool(re.search(rf"\b{name}\b", text))
    if is_named and (not module.tree or name in module.bindings or MAKES_NAMES.search(text)):
        return True
    if is_named and re.search(rf"\bglobal\b.*\b{name}\b|\b{name} *:=", text):
        return True
    if "import *" not in text or module in seen:
        return False
    sources = module.star_sources if module.tree else [None]
    return any(
        not isinstance(source, Module) or source.submodule(name) or _may_bind(source, name, (*seen, module))
        for source in sources
    )


def _is_closed(module: Module) -> bool:
    """A module that loads its names lazily still lists them for type checkers."""
    text = module.repository.text(module.path)
    return not MAKES_NAMES.search(text) or ("_LazyModule" in text and "import *" not in text)


def _may_be_built(module: Module, name: str) -> bool:
    """Compiled and generated modules, and those in a folder that was not listed."""
    repository, folder = module.repository, dirname(module.path)
    if not module.is_package:
        return False
    stem = join(folder, name)
    is_beside = any(other.partition(".")[0] == name for other in repository.names_in(folder))
    return is_beside or bool(BUILT.match(name)) or repository.has(stem) or repository.is_ignored(f"{stem}.py")


def _is_aliased(module: Module, name: str, is_module: bool) -> bool:
    """Whether some file of the package puts the name there from outside, as a shim for an old name does."""
    repository, leaf = module.repository, module.path.removesuffix("/__init__.py").removesuffix(".py").split("/")[-1]
    folder, parents = dirname(module.path), []
    while join(folder, "__init__.py") in repository.files and folder:
        parents.append(module_at(repository, join(folder, "__init__.py")))
        folder = dirname(folder)
    texts = [repository.text(one.path) for one in (module, *parents)]
    # A finder may serve the old names of modules that moved.
    package = repository.under(dirname(parents[-1].path), (".py",)) if parents and is_module else []
    if any(repository.holding("sys.meta_path.", package)):
        return True
    sets = re.compile(rf"\b{re.escape(leaf)}\.{name} *=(?!=)|sys\.modules\[[^\]]*\b{name}\b")
    return any(map(sets.search, texts))
