"""The paths that a page's findings depend on, so that a change to one of them selects the page."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import Path
from posixpath import join

from doctorial.checks.reading.key_users import key_users
from doctorial.checks.reading.paths import Mention, inside
from doctorial.checks.reading.repository import Repository
from doctorial.checks.reading.subject import subjects
from doctorial.pages import Page

MANIFESTS = ("pyproject.toml", "setup.py", "setup.cfg")


def named_by(page: Page, required: Sequence[Page], repository: Repository) -> set[str]:
    files: set[Path] = {path for one in (*required, page) for path in (one.path, *one.includes)} - {page.path}
    paths: set[str] = set()
    for subject in subjects(page, required, repository):
        files.update(prose.path for prose in subject.prose.linked(first=True))
        for mention in subject.mentions:
            paths.update(_candidates(mention, repository))
        for user in key_users(subject):
            paths.update(user.config.files, user.config.imports)
        for call in subject.calls:
            if module := repository.console_scripts.get(call.program):
                paths.update(_module_paths(module, repository.import_roots))
            if call.words:  # any program may be a console script that a change renames
                paths.update(name for name in MANIFESTS if name in repository.files)
    paths.update(path.relative_to(repository.root).as_posix() for path in files if path.is_relative_to(repository.root))
    return {path for path in paths if path and not path.startswith("..")}


def _candidates(mention: Mention, repository: Repository) -> Iterator[str]:
    if mention.role == "module":
        yield from _module_paths(mention.word.text, [mention.folder.path or "", *repository.import_roots])
    else:
        yield from (mention.path, inside("", mention.word.text))


def _module_paths(module: str, roots: Sequence[str]) -> Iterator[str]:
    for root in roots:
        yield from (join(root, *module.split(".")) + ending for ending in (".py", "/__main__.py", "/__init__.py"))
