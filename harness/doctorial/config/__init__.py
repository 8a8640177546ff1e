"""The project around the pages: its root, `doctorial.yaml`, and where its pages are."""

from __future__ import annotations

import os
import shlex
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from doctorial.config.target import TARGET_KEYS, Target, read_target
from doctorial.errors import Refusal, suggest
from doctorial.pages import SnippetSettings
from doctorial.pages.front_matter import VARIABLE_NAME
from doctorial.text import read_file, shown
from doctorial.tools.tpus import why_not_emulated
from doctorial.yaml_input import Entry, parse_yaml

CONFIG_VERSION = "1"
CONFIG_PLACES = ("doctorial.yaml", "docs/doctorial.yaml")
REPOSITORY_MARKS = (".git", "mkdocs.yml", "pyproject.toml")
ROOT_MARKS = (*REPOSITORY_MARKS, *CONFIG_PLACES)
BUILT_IN = ("emulated", "local")
KINDS = (*BUILT_IN, "real")
PROFILE_KEYS = ("kind", "values", "archive", "rehearse")


class Rehearse(NamedTuple):
    """What a profile leaves out, for jobs that are too large for this machine."""

    workloads: bool = False
    skip: tuple[str, ...] = ()
    stand_ins: Path | None = None


@dataclass(frozen=True)
class Profile:
    """What `--cluster NAME` stands for."""

    name: str
    kind: str
    values: Mapping[str, str] = field(default_factory=dict)
    archive: str | None = None
    rehearse: Rehearse | None = None
    target: Target | None = None  # for kind: real
    tpu_type: str | None = None  # for kind: emulated


@dataclass(frozen=True)
class Project:
    root: Path
    profiles: Mapping[str, Profile]
    snippets: SnippetSettings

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


def find_project(start: Path | None = None) -> Project:
    """The project that holds `start`, or the current folder. No config file is needed."""
    start = (start or Path.cwd()).resolve()
    marked = (folder for folder in (start, *start.parents) if any((folder / mark).exists() for mark in ROOT_MARKS))
    root = next(marked, start)
    if root.name == "docs" and any((root.parent / mark).exists() for mark in REPOSITORY_MARKS):
        root = root.parent
    profiles = {kind: Profile(kind, kind) for kind in BUILT_IN}
    if config := next((root / place for place in CONFIG_PLACES if (root / place).is_file()), None):
        profiles |= _read_profiles(parse_yaml(read_file(config).text, shown(config)), root)
    return Project(root, profiles, _snippet_settings(root))


def _read_profiles(config: Entry, root: Path) -> dict[str, Profile]:
    top = config.mapping(("version", "clusters"))
    if "version" in top and top["version"].text() != CONFIG_VERSION:
        message = f"version {top['version'].text()} of this file is not known"
        raise top["version"].refuse(message, f"Upgrade doctorial, or write version: {CONFIG_VERSION}.")
    entries = top["clusters"].mapping() if "clusters" in top else {}
    return {name: _read_profile(name, entry, root) for name, entry in entries.items()}


def _read_profile(name: str, entry: Entry, root: Path) -> Profile:
    fields = entry.mapping()
    kind = fields["kind"].text() if "kind" in fields else name
    if kind not in KINDS:
        raise fields.get("kind", entry).refuse(f'cluster "{name}" needs a known kind', suggest(kind, KINDS))
    target = None
    if kind == "real":
        if name in BUILT_IN:  # one is the default, and neither name says that it costs money
            raise entry.refuse(f'a real cluster cannot be named "{name}"', "Give the profile a name of its own.")
        entry.mapping((*PROFILE_KEYS, *TARGET_KEYS))
        target = read_target(entry)
    else:
        entry.mapping((*PROFILE_KEYS, "tpu_type") if kind == "emulated" else PROFILE_KEYS)
    values = fields["values"].mapping() if "values" in fields else {}
    for variable, value in values.items():
        if not VARIABLE_NAME.fullmatch(variable):
            raise value.refuse(f'"{variable}" is not a variable name', "Use letters, digits and underscores.")
    archive = fields["archive"].text() if "archive" in fields else None
    if archive and "://" not in archive:
        archive = str(root / Path(archive).expanduser())
    if "rehearse" in fields and kind != "emulated":
        raise fields["rehearse"].refuse("only an emulated cluster can rehearse", "Write kind: emulated.")
    rehearse = _read_rehearse(fields["rehearse"], root) if "rehearse" in fields else None
    texts = {variable: value.text() for variable, value in values.items()}
    tpu_type = _read_slice(fields["tpu_type"]) if "tpu_type" in fields and not target else None
    return Profile(name, kind, texts, archive, rehearse, target, tpu_type)


def _read_slice(entry: Entry) -> str:
    if problem := why_not_emulated(entry.text()):
        raise entry.refuse(problem, "Name a slice as xpk does, such as v5p-128.")
    return entry.text()


def _read_rehearse(entry: Entry, root: Path) -> Rehearse:
    fields = entry.mapping(("workloads", "skip", "stand_ins"))
    prefixes = fields["skip"].items() if "skip" in fields else []
    for prefix in prefixes:
        try:
            words = shlex.split(prefix.text())
        except ValueError:
            words = []
        if not words or not words[0].strip(".") or {"|", "&&", "||", ";"} & set(words):
            raise prefix.refuse(f'"{prefix.text()}" is not the start of one command', "Write it like: pip install")
    folder = root / fields["stand_ins"].text() if "stand_ins" in fields else None
    if folder and not (fields["stand_ins"].text() and folder.is_dir()):
        message = f'"{fields["stand_ins"].text()}" is not a folder'
        raise fields["stand_ins"].refuse(message, "Give a folder of executables, from the project's root.")
    return Rehearse("workloads" in fields and fields["workloads"].flag(), tuple(map(Entry.text, prefixes)), folder)


def _snippet_settings(root: Path) -> SnippetSettings:
    """What `mkdocs.yml` says of `pymdownx.snippets`. With no such file, each page's own folder is searched too."""
    site = root / "mkdocs.yml"
    text = read_file(site).text if site.is_file() else ""
    if "pymdownx.snippets" not in text:
        return SnippetSettings()
    extensions = parse_yaml(text, shown(site)).mapping().get("markdown_extensions")
    options: dict[str, Entry] = {}
    for extension in extensions.items() if extensions else []:
        if isinstance(extension.value, dict) and "pymdownx.snippets" in extension.value:
            options = extension.value["pymdownx.snippets"].mapping()
    names = [item.text() for item in options["base_path"].items()] if "base_path" in options else ["."]
    folders = (root / name.replace("$config_dir", ".").replace("$docs_dir", "docs") for name in names)
    return SnippetSettings(
        folders=tuple(folder.parent if folder.is_file() else folder for folder in folders),
        dedent_sections="dedent_subsections" in options and options["dedent_subsections"].flag(),
    )
