"""The extras and dependency groups of the Python projects in a repository."""

import ast
import re
import tomllib
from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property
from posixpath import dirname, join
from typing import Any

from doctorial.checks.reading.repository import Repository, canonical
from doctorial.python_trees import parse, text_of

MANIFESTS = ("pyproject.toml", "setup.py", "setup.cfg")
Names = list[str] | None  # None where a build computes them
READS_A_DICT = ("get", "items", "keys", "values")


class Project:
    """A folder with a manifest."""

    def __init__(self, repository: Repository, folder: str) -> None:
        self.repository, self.folder = repository, folder

    def text(self, name: str) -> str:
        return self.repository.text(join(self.folder, name))

    @cached_property
    def pyproject(self) -> dict[str, Any] | None:
        try:
            return tomllib.loads(self.text("pyproject.toml"))
        except (ValueError, RecursionError):
            return None

    def table(self, *keys: str) -> dict[str, Any]:
        found: Any = self.pyproject
        for key in keys:
            found = found.get(key) if isinstance(found, dict) else None
        return found if isinstance(found, dict) else {}

    @cached_property
    def name(self) -> str:
        """In canonical form, and empty if it is computed."""
        name = self.table("project").get("name") or self.table("tool", "poetry").get("name")
        if not name and not (name := self.setup_cfg.get("metadata", {}).get("name")):
            given = self.setup_arguments.get("name")
            name = given.value if isinstance(given, ast.Constant) else ""
        return canonical(str(name))

    @cached_property
    def extras(self) -> Names:
        if self.pyproject is None:
            return None
        project, poetry = self.table("project"), self.table("tool", "poetry")
        stated = [*self.table("project", "optional-dependencies"), *self.table("tool", "poetry", "extras")]
        is_dynamic = "optional-dependencies" in str(project.get("dynamic"))
        if stated and not is_dynamic:
            return stated
        hooks = self.table("tool", "hatch", "metadata", "hooks")
        from_files = [
            *self.table("tool", "setuptools", "dynamic", "optional-dependencies"),
            *self.table("tool", "hatch", "metadata", "hooks", "requirements_txt", "optional-dependencies"),
        ]
        if hooks.keys() - {"requirements_txt"}:
            return None
        if not self.text("setup.py") and not self.text("setup.cfg"):
            is_stated = stated or from_files or ((project or poetry) and not is_dynamic)
            return [*stated, *from_files] if is_stated else None
        from_setup = self._from_setup()
        if from_setup is None or (is_dynamic and not from_setup and not from_files):
            return None
        return [*stated, *from_files, *(name.partition(":")[0] for name in from_setup if name[:1] != ":")]

    @cached_property
    def groups(self) -> Names:
        if not self.pyproject:
            return None
        names = [*self.table("dependency-groups"), *self.table("tool", "poetry", "group")]
        has_older_form = any("dev-dependencies" in self.table("tool", tool) for tool in ("uv", "poetry"))
        return [*names, "dev"] if has_older_form else names

    def _from_setup(self) -> Names:
        if self.text("setup.cfg") and not self.setup_cfg:
            return None
        sections = ("options.extras_require", "extras")  # the second is pbr's
        names = [name for section in sections for name in self.setup_cfg.get(section, {})]
        if not self.text("setup.py"):
            return names
        if self.setup_call is None or None in self.setup_arguments or self.setup_call.args:
            return None
        if "extras_require" not in self.setup_arguments:
            return None if "extras_require" in self.text("setup.py") else names
        keys = _keys(self.setup_arguments["extras_require"], self.setup_tree)
        return None if keys is None else [*names, *keys]

    @cached_property
    def setup_cfg(self) -> dict[str, dict[str, str]]:
        """By section. It is empty if the file cannot be read."""
        if not (text := self.text("setup.cfg")):
            return {}
        from configparser import ConfigParser, Error

        parser = ConfigParser(interpolation=None, strict=False)
        try:
            parser.read_string(text)
        except Error:
            return {}
        return {name: dict(section) for name, section in parser.items()}

    @cached_property
    def setup_tree(self) -> ast.AST:
        with suppress(SyntaxError):
            return parse(self.text("setup.py"))
        return ast.Module([], [])

    @cached_property
    def setup_call(self) -> ast.Call | None:
        calls = [node for node in ast.walk(self.setup_tree) if isinstance(node, ast.Call) and _is_setup(node.func)]
        return calls[0] if len(calls) == 1 else None

    @property
    def setup_arguments(self) -> dict[str | None, ast.expr]:
        return {one.arg: one.value for one in self.setup_call.keywords} if self.setup_call else {}


def projects_in(repository: Repository) -> dict[str, Project]:
    """By folder."""
    if Project not in repository.memo:
        folders = [dirname(path) for name in MANIFESTS[:2] for path in repository.by_name.get(name, [])]
        repository.memo[Project] = {folder: Project(repository, folder) for folder in folders}
    return dict(repository.memo[Project])


def projects_named(repository: Repository, name: str) -> list[Project]:
    spelt = re.compile("[-_.]+".join(map(re.escape, canonical(name).split("-"))), re.IGNORECASE)
    return [
        project
        for project in projects_in(repository).values()
        if any(spelt.search(project.text(file)) for file in MANIFESTS) and project.name == canonical(name)
    ]


def _is_setup(function: ast.expr) -> bool:
    if isinstance(function, ast.Attribute):
        return function.attr == "setup" and isinstance(function.value, ast.Name) and function.value.id == "setuptools"
    return isinstance(function, ast.Name) and function.id == "setup"


def _keys(value: ast.expr, tree: ast.AST) -> Names:
    """Every key that the dictionary can have."""
    return _keys_of_variable(value, tree) if isinstance(value, ast.Name) else _keys_written_out(value)


def _keys_written_out(value: ast.expr | None) -> Names:
    if isinstance(value, ast.Dict):
        return _texts(value.keys)
    if isinstance(value, ast.Call) and isinstance(value.func, ast.Name) and value.func.id == "dict" and not value.args:
        return _texts(ast.Constant(one.arg) for one in value.keywords)
    return None


def _keys_of_variable(given: ast.Name, tree: ast.AST) -> Names:
    """Each use of the variable must be one that is understood, since any other may add keys."""
    keys: list[str] = []
    is_assigned = False
    for parent in ast.walk(tree):
        for node in ast.iter_child_nodes(parent):
            if isinstance(node, ast.arg) and node.arg == given.id:
                return None
            if not isinstance(node, ast.Name) or node.id != given.id or node is given:
                continue
            more: Names = None
            if isinstance(parent, ast.Assign | ast.AnnAssign) and isinstance(node.ctx, ast.Store):
                is_alone = isinstance(parent, ast.AnnAssign) or len(parent.targets) == 1
                more, is_assigned = _keys_written_out(parent.value) if is_alone else None, True
            elif isinstance(parent, ast.Subscript):
                more = [] if isinstance(parent.ctx, ast.Load) else _texts([parent.slice])
            elif isinstance(parent, ast.Attribute) and parent.attr in READS_A_DICT:
                more = []
            if more is None:
                return None
            keys += more
    return keys if is_assigned else None


def _texts(nodes: Iterable[ast.expr | None]) -> Names:
    texts = list(map(text_of, nodes))
    return None if None in texts else list(map(str, texts))
