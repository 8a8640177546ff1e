"""The repository's Python, as syntax trees, with names followed through imports to where they are defined."""

from __future__ import annotations

import ast
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from posixpath import dirname, join
from typing import NamedTuple

from doctorial.checks.reading.repository import Repository
from doctorial.python_trees import bound_by, bound_names, flattened, parse

DEEPEST_ALIAS = 20


class Definition(NamedTuple):
    """A class, a function, or the statement that gives a name its value."""

    module: Module
    node: ast.stmt


class Outside(NamedTuple):
    """Something that the repository imports and does not hold."""

    name: str  # in full, such as `argparse.ArgumentParser`


@dataclass(eq=False)
class Module:
    repository: Repository
    path: str  # a package with no __init__.py has the path that it would have

    @cached_property
    def tree(self) -> ast.Module | None:
        """None if this Python cannot parse it, and then nothing is known of it."""
        try:
            return parse(self.repository.data(self.path))
        except SyntaxError:
            return None

    @cached_property
    def statements(self) -> list[ast.stmt]:
        """Those at the top level, also under `if`, `try`, `with` and loops."""
        return list(flattened(self.tree.body)) if self.tree else []

    @cached_property
    def bindings(self) -> dict[str, list[ast.stmt]]:
        """The statements that bind each global name, in order. Star imports are under `*`."""
        found = defaultdict(list)
        for statement in self.statements:
            for name in bound_names(statement):
                found[name].append(statement)
        return dict(found)

    def lookup(self, name: str, seen: tuple[tuple[str, str], ...] = ()) -> Meaning:
        """What a global name stands for, by the last statement that binds it."""
        if (self.path, name) in seen or len(seen) > DEEPEST_ALIAS:
            return None
        seen = (*seen, (self.path, name))
        if statements := self.bindings.get(name):
            return self.meaning(statements[-1], name, seen)
        found = (source.lookup(name, seen) for source in self.star_sources if isinstance(source, Module))
        return next(filter(None, found), None)

    def meaning(self, statement: ast.stmt, name: str, seen: tuple[tuple[str, str], ...] = ()) -> Meaning:
        """What a statement of this module, at any depth, binds `name` to."""
        if not isinstance(statement, ast.Import | ast.ImportFrom):
            return Definition(self, statement)
        alias = next(alias for alias in statement.names if bound_by(alias) == name)
        if isinstance(statement, ast.Import):
            return self.imported(alias.name if alias.asname else name)
        return member(self.imported(statement.module or "", statement.level), alias.name, seen)

    @cached_property
    def star_sources(self) -> list[Module | Outside | None]:
        stars = (one for one in self.bindings.get("*", ()) if isinstance(one, ast.ImportFrom))
        return [self.imported(star.module or "", star.level) for star in stars]

    def imported(self, name: str, level: int = 0) -> Module | Outside | None:
        """The module that an import statement here names. None if it should be in the repository, and is not."""
        if not level:
            # Python puts a script's folder on its path, but not the folder of a package's module.
            is_script = join(dirname(self.path), "__init__.py") not in self.repository.files
            return module_named(self.repository, name, (dirname(self.path),) if is_script else ())
        folder = self.path
        for _ in range(level):
            folder = dirname(folder)
        return _at_stem(self.repository, join(folder, *name.split(".")).rstrip("/"))

    @property
    def is_package(self) -> bool:
        return self.path.rpartition("/")[2] == "__init__.py"

    def submodule(self, name: str) -> Module | None:
        return _at_stem(self.repository, join(dirname(self.path), name)) if self.is_package else None


Meaning = Definition | Module | Outside | None  # None where it cannot be followed


def module_at(repository: Repository, path: str) -> Module:
    return repository.memo.setdefault(("module", path), Module(repository, path))


def module_named(repository: Repository, name: str, folders: tuple[str, ...] = ()) -> Module | Outside | None:
    """The module of a dotted name, from `folders` or the import roots. None if only its package is there."""
    top, *inner = name.split(".")
    homes = [join(root, top) for root in (*folders, *repository.import_roots)]
    owned = [home for home in homes if f"{home}.py" in repository.files or f"{home}/__init__.py" in repository.files]
    for home in owned or homes:
        # A folder with no __init__.py may only share its name with an installed package.
        if (module := _at_stem(repository, join(home, *inner))) and (owned or module.path in repository.files):
            return module
    return None if owned else Outside(name)


def member(owner: Meaning, name: str, seen: tuple[tuple[str, str], ...] = ()) -> Meaning:
    """What `owner.name` stands for. A class's members are not followed."""
    if isinstance(owner, Outside):
        return Outside(f"{owner.name}.{name}")
    return (owner.lookup(name, seen) or owner.submodule(name)) if isinstance(owner, Module) else None


def _at_stem(repository: Repository, stem: str) -> Module | None:
    package, file = join(stem, "__init__.py"), f"{stem}.py"
    if package not in repository.files and file in repository.files:
        return module_at(repository, file)
    return module_at(repository, package) if repository.is_folder(stem) else None
