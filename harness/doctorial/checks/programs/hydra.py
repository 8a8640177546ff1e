"""The config that Hydra composes for one call. It refuses to override a key that this does not have."""

from __future__ import annotations

import ast
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from posixpath import dirname, join, normpath
from typing import Any, NamedTuple

from doctorial.checks.programs.fields import Place
from doctorial.checks.programs.interface import Program
from doctorial.checks.reading.paths import inside
from doctorial.checks.reading.repository import Repository
from doctorial.python_trees import keyword, text_of

OVERRIDE = re.compile(r"(\+*)([\w./-]+)(?:@([\w.]*))?=(.*)", re.DOTALL)
OPTIONS = {"-cn": "name", "--config-name": "name", "-cp": "path", "--config-path": "path"}
OPTIONS |= {"-cd": "dir", "--config-dir": "dir"}
HEADER = re.compile(r"(?:\s*#.*\n)*?\s*#\s*@package[ :]+(\S+)")
EDITS_ARGV = re.compile(r"argv(?:\[.*\])? *\+?=(?!=)|argv\.(?:append|extend|insert|pop|remove)")
MOST_KEYS = 50_000
MOST_FILES = 1_000


class NotComposedError(Exception):
    """The config has a part that the repository's YAML does not give."""


class Absent(NamedTuple):
    """A file that the command line picks from a group, which has only `options`."""

    group: str
    option: str
    options: list[str]


@dataclass
class Composition:
    """Where the choice of a file is in doubt, it holds the keys of each."""

    repository: Repository
    folders: list[str]
    may_be_old: bool  # Hydra 1.0 puts a file with no `@package` header at the top
    picked: dict[str, list[str]] = field(default_factory=dict)  # by group, on the command line
    overridden: dict[str, set[str]] = field(default_factory=dict)  # by group, in some file
    keys: set[str] = field(default_factory=set)
    open_keys: set[str] = field(default_factory=lambda: {"hydra"})  # anything may lie under these
    files: list[str] = field(default_factory=list)
    typed: set[tuple[str, str]] = field(default_factory=set)  # each group and option on the command line
    absent: Absent | None = None
    budget: int = MOST_KEYS  # YAML aliases can multiply a small file without end

    def has(self, key: str) -> bool:
        parts = key.split(".")
        is_open = any(".".join(parts[:count]) in self.open_keys for count in range(1, len(parts) + 1))
        return key in self.keys or is_open or self.is_group(key)

    def is_group(self, name: str) -> bool:
        return any(self.repository.is_folder(join(folder, name)) for folder in self.folders)

    def load(self, name: str) -> tuple[str, Any]:
        """The text and the data of a config."""
        paths = (normpath(join(folder, name.removesuffix(".yaml"))) + ".yaml" for folder in self.folders)
        path = next((path for path in paths if path in self.repository.files), None)
        if not path or len(self.files) > MOST_FILES:
            raise NotComposedError
        self.files.append(path)
        return self.repository.text(path), _data(self.repository, path)

    def mount(self, name: str, package: str, *, is_placed: bool = False) -> None:
        """Add a file and its defaults. A package that the including file names outranks the file's own header."""
        text, data = self.load(name)
        if not is_placed and (header := HEADER.match(text)) and header[1] != "_group_":
            package = _package("", header[1])
        defaults = data.get("defaults", []) if isinstance(data, dict) else []
        if not isinstance(defaults, list):
            raise NotComposedError
        content = {key: data[key] for key in data if key != "defaults"} if isinstance(data, dict) else data
        self.add(package, content)
        if self.may_be_old and not is_placed and not HEADER.match(text) and isinstance(data, dict):
            self.add("", content)
        for entry in defaults:
            if isinstance(entry, dict):
                for group, options in entry.items():
                    self.mount_group(group, options, dirname(name), package)
            elif not isinstance(entry, str):
                raise NotComposedError
            elif entry != "_self_":
                path, _, place = entry.partition("@")
                inner = _package(package, place or dirname(path).strip("/").replace("/", "."))
                self.mount(_group_path(dirname(name), path), inner, is_placed=bool(place))

    def mount_group(self, entry: str, default: object, parent: str, package: str) -> None:
        *keywords, written = entry.split() or [""]
        name, _, place = written.partition("@")
        group = _group_path(parent, name)
        options = [str(one) for one in (default if isinstance(default, list) else [default])]
        if group.partition("/")[0] == "hydra":
            return
        if "override" in keywords:
            self.overridden.setdefault(group, set()).update(options)
            return
        options += self.overridden.get(group, ())
        if group in self.picked:
            options = self.picked[group] + (options if place or package else [])
        inner = _package(package, place or name.strip("/").replace("/", "."))
        self.keys.add(group)
        for option in options:
            if "${" in option:
                raise NotComposedError
            is_held = self._holds(join(group, option))
            if option in ("null", "", "~", "???") or ("optional" in keywords and not is_held):
                continue
            if not is_held and (group, option) in self.typed:
                self.absent = Absent(group, option, self._options(group))
            self.mount(join(group, option), inner, is_placed=bool(place))

    def _options(self, group: str) -> list[str]:
        homes = (join(folder, group) for folder in self.folders)
        return [
            path[len(home) + 1 : -len(".yaml")] for home in homes for path in self.repository.under(home, (".yaml",))
        ]

    def _holds(self, name: str) -> bool:
        stem = name.removesuffix(".yaml")
        return any(f"{join(folder, stem)}.yaml" in self.repository.files for folder in self.folders)

    def add(self, key: str, value: object) -> None:
        self.budget -= 1
        if self.budget < 0:
            raise NotComposedError
        parts = key.split(".")
        self.keys.update(".".join(parts[:count]) for count in range(1, len(parts) + 1))
        if isinstance(value, dict):
            for name, inner in value.items():
                for one in inner if name == "<<" and isinstance(inner, list) else [inner]:
                    self.add(key if name == "<<" else f"{key}.{name}".lstrip("."), one)
        elif isinstance(value, list) or "${" in str(value):
            self.open_keys.add(key)


def main_of(program: Program) -> ast.Call | None:
    """The program's one `@hydra.main(...)`."""
    module = program.module
    found = [
        decorator
        for statement in module.statements
        for decorator in getattr(statement, "decorator_list", ())
        if isinstance(decorator, ast.Call) and Place(module).outside_name(decorator.func) == "hydra.main"
    ]
    return found[0] if len(found) == 1 else None


def compose(program: Program, main: ast.Call, words: Sequence[str], folder: str) -> Composition | Absent | None:
    """None if the config is not all in the repository's YAML. The call runs in `folder`."""
    given = {"path": text_of(keyword(main, "config_path", 0)), "name": text_of(keyword(main, "config_name", 1))}
    for word, after in zip(words, [*words[1:], ""], strict=False):
        flag, equals, value = word.partition("=")
        if flag in OPTIONS:
            given[OPTIONS[flag]] = value if equals else after
        elif flag.startswith("--config"):
            return None
    path, name, extra = given["path"], given["name"], given.get("dir")
    repository = program.module.repository
    if path is None or not name or "/" in name or EDITS_ARGV.search(repository.text(program.module.path)):
        return None
    folders = [join(dirname(program.module.path), path), *([join(folder, extra)] if extra else [])]
    composition = Composition(repository, [inside("", one) for one in folders], not keyword(main, "version_base"))
    try:
        composition.folders += _search_path(composition, name, folder)
        if not all(map(repository.is_folder, composition.folders)):
            return None
        _fill(composition, name, [match for word in words if (match := OVERRIDE.fullmatch(word))])
    except (NotComposedError, RecursionError):
        return composition.absent
    return composition


def _fill(composition: Composition, name: str, overrides: list[re.Match[str]]) -> None:
    added = []
    for plus, key, place, value in (match.groups() for match in overrides):
        if key == "hydra.searchpath":
            raise NotComposedError
        if composition.is_group(key) and not value.startswith("{"):
            options = [option.strip(" '\"") for option in value.strip("[]").split(",")]
            composition.typed.update((key, option) for option in options)
            if plus:
                added.append((f"{key}@{place}" if place else key, options))
            else:
                composition.picked.setdefault(key, []).extend(options)
        elif plus or value.startswith(("{", "[", "$")):
            composition.add(key, [] if value.startswith(("{", "[", "$")) else "")
    known = None
    while known != composition.overridden:  # a file that is read late may change the choice in an earlier one
        known = {group: set(options) for group, options in composition.overridden.items()}
        composition.mount(name, "")
        for group, options in added:
            composition.mount_group(group, options, "", "")


def _search_path(composition: Composition, name: str, folder: str) -> list[str]:
    """The folders that the primary config's `hydra.searchpath` adds."""
    data = composition.load(name)[1]
    settings = data.get("hydra") if isinstance(data, dict) else None
    found = []
    for entry in settings.get("searchpath", ()) if isinstance(settings, dict) else ():
        scheme, _, path = str(entry).rpartition("://")
        if scheme == "pkg":
            homes = (join(root, *path.split(".")) for root in composition.repository.import_roots)
            found.append(next(filter(composition.repository.is_folder, homes), path))
        else:
            found.append(inside(folder, path))
    return found


def _group_path(parent: str, name: str) -> str:
    return name.lstrip("/") if name.startswith("/") else join(parent, name)


def _package(parent: str, written: str) -> str:
    first, _, rest = written.partition(".")
    if "_group_" in written or "_name_" in written:
        raise NotComposedError
    return rest if first == "_global_" else f"{parent}.{rest if first == '_here_' else written}".strip(".")


def _data(repository: Repository, path: str) -> Any:
    import yaml

    if ("yaml", path) not in repository.memo:
        try:
            repository.memo["yaml", path] = yaml.load(repository.text(path), yaml.BaseLoader)
        except (yaml.YAMLError, ValueError):
            raise NotComposedError from None
    return repository.memo["yaml", path]
