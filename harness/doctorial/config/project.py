"""The project around the pages: its root, its settings and its state folder."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from doctorial.config.model import BUILT_IN, Config, Profile
from doctorial.config.places import CONFIG_PLACES, find_config
from doctorial.config.sites import site_settings
from doctorial.errors import Refusal, nearest, suggest
from doctorial.globs import Glob, IgnoreList
from doctorial.pages import Line, ReaderSettings, can_have_steps, is_page, page_files
from doctorial.pages.front_matter import read_fields
from doctorial.pages.settings import PageRule

REPOSITORY_MARKS = (".git", "mkdocs.yml", "mkdocs.yaml", "pyproject.toml")
ROOT_MARKS = (*REPOSITORY_MARKS, *CONFIG_PLACES)


@dataclass(frozen=True)
class Project:
    root: Path
    config: Config
    reading: ReaderSettings

    @property
    def profiles(self) -> dict[str, Profile]:
        return {kind: Profile(kind, kind) for kind in BUILT_IN} | dict(self.config.clusters)

    @property
    def docs(self) -> Path:
        return self.root / "docs" if (self.root / "docs").is_dir() else self.root

    @property
    def state(self) -> Path:
        """Where runs and the emulated archive bucket are kept."""
        return Path(os.environ.get("DOCTORIAL_HOME") or self.root / ".doctorial").absolute()

    def make_state(self) -> Path:
        """The state folder, made so that git ignores it in any project."""
        if not self.state.exists():
            self.state.mkdir(parents=True, exist_ok=True)
            (self.state / ".gitignore").write_text("*\n")
        return self.state

    def profile(self, name: str) -> Profile:
        if name not in self.profiles:
            raise Refusal(f'no cluster is named "{name}"', fix=suggest(name, self.profiles))
        return self.profiles[name]

    def pages_under(self, folder: Path) -> Iterator[Path]:
        """The pages under a folder, in order, without notebooks and those that the config excludes."""
        return (path for path in page_files(folder) if can_have_steps(path) and not self.excludes(path))

    def excludes(self, page: Path) -> bool:
        if not self.config.exclude:
            return False
        spellings = (Path(os.path.abspath(page)), page.resolve())  # noqa: PTH100 (it drops `..` and keeps links)
        names = (path.relative_to(self.root).as_posix() for path in spellings if path.is_relative_to(self.root))
        return any(map(self._excluded.covers, names))

    def refuse_excluded(self, page: Path) -> None:
        """For a page that is asked for by name."""
        if self.excludes(page):
            fix = "Take it out of `exclude` in doctorial.yaml, or add its path there after a `!`."
            raise Refusal("is excluded", path=page, fix=fix)

    def unmatched_keys(self) -> list[Refusal]:
        """The keys of `pages:` that match no page. After a slip or a move, a page would go without its settings."""
        rules = [rule for rule in self.reading.rules if not self._is_a_page(rule.key.text)]
        pages = [path.resolve() for path in page_files(self.root)] if rules else []
        faults = []
        for rule in (rule for rule in rules if not any(map(rule.matches, pages))):
            near = nearest(rule.key.text, (os.path.relpath(path, self.root) for path in pages))
            fix = f"Did you mean {near}?" if near else "Give a path or a glob from the project's root, or remove it."
            faults.append(rule.key.refuse(f'"{rule.key.text}" under pages matches no page', fix))
        return faults

    def _is_a_page(self, name: str) -> bool:
        return is_page(Path(name)) and os.path.isfile(self.root / name)  # noqa: PTH113 (pathlib raises for a long name)

    @cached_property
    def _excluded(self) -> IgnoreList:
        return IgnoreList(line for item in self.config.exclude for line in item.split("\n"))


def find_project(start: Path | None = None) -> Project:
    """The project that holds `start`, or the current folder. No config file is needed."""
    start = (start or Path.cwd()).resolve()
    marked = (folder for folder in (start, *start.parents) if any((folder / mark).exists() for mark in ROOT_MARKS))
    root = next(marked, start)
    if root.name == "docs" and any((root.parent / mark).exists() for mark in REPOSITORY_MARKS):
        root = root.parent
    config, rules = Config(), []
    if path := find_config(root):
        from doctorial.config.reader import read_config  # msgspec takes 5% of a short run to import

        config = read_config(path, root)
        rules = list(_page_rules(config, path, root))
    settings = replace(site_settings(root), rules=rules, root=root, profiles=_profile_names(config))
    return Project(root, config, settings)


def _profile_names(config: Config) -> tuple[str, ...]:
    return tuple(dict.fromkeys((*BUILT_IN, *config.clusters)))


def _page_rules(config: Config, path: Path, root: Path) -> Iterator[PageRule]:
    for name, keys in config.pages.items():
        fields = read_fields(keys.entry.mapping(), path, _profile_names(config)) | {"values": dict(keys.values)}
        yield PageRule(Line(name, path, keys.entry.line), Glob(name), root, fields)
