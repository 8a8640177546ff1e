"""The project around the pages: its root, its settings and its state folder."""

import os
from dataclasses import dataclass
from pathlib import Path

from doctorial.config.mkdocs import snippet_settings
from doctorial.config.model import BUILT_IN, Config, Profile
from doctorial.errors import Refusal, suggest
from doctorial.pages import SnippetSettings

CONFIG_PLACES = ("doctorial.yaml", "docs/doctorial.yaml")
REPOSITORY_MARKS = (".git", "mkdocs.yml", "pyproject.toml")
ROOT_MARKS = (*REPOSITORY_MARKS, *CONFIG_PLACES)


@dataclass(frozen=True)
class Project:
    root: Path
    config: Config
    snippets: SnippetSettings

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


def find_project(start: Path | None = None) -> Project:
    """The project that holds `start`, or the current folder. No config file is needed."""
    start = (start or Path.cwd()).resolve()
    marked = (folder for folder in (start, *start.parents) if any((folder / mark).exists() for mark in ROOT_MARKS))
    root = next(marked, start)
    if root.name == "docs" and any((root.parent / mark).exists() for mark in REPOSITORY_MARKS):
        root = root.parent
    config = Config()
    if path := next((root / place for place in CONFIG_PLACES if (root / place).is_file()), None):
        from doctorial.config.reader import read_config  # msgspec takes 5% of a short run to import

        config = read_config(path, root)
    return Project(root, config, snippet_settings(root))
