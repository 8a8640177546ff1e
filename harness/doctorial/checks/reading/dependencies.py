"""The paths that a page's findings depend on, so that a change to one of them selects the page."""

from collections.abc import Sequence
from pathlib import Path

from doctorial.checks.programs.exports import files_behind
from doctorial.checks.reading.config_calls import config_calls
from doctorial.checks.reading.context import rule_contexts
from doctorial.checks.reading.paths import inside
from doctorial.checks.reading.python_blocks import python_code
from doctorial.checks.reading.python_names import uses_in
from doctorial.checks.reading.repository import Repository
from doctorial.pages import Page
from doctorial.plan.places import declared_paths

MANIFESTS = ("pyproject.toml", "setup.py", "setup.cfg")


def dependencies_of(page: Page, required: Sequence[Page], repository: Repository) -> set[str]:
    files: set[Path] = {path for one in (*required, page) for path in (one.path, *one.includes)} - {page.path}
    paths = set(declared_paths(page)) - {"."}
    for name in uses_in(python_code(page)):
        paths.update(files_behind(repository, name.dotted))
    for context in rule_contexts(page, required, repository):
        files.update(prose.path for prose in context.prose.linked(first=True))
        for mention in context.mentions:
            if mention.role == "module":
                paths.update(repository.module_paths(mention.word.text, (mention.folder.path or "",)))
            else:
                paths.update((mention.path, inside("", mention.word.text)))
        for use in config_calls(context):
            paths.update(use.config.files, use.config.imports)
        for call in context.calls:
            if module := repository.console_scripts.get(call.program):
                paths.update(repository.module_paths(module))
            if call.words:  # any program may be a console script that a change renames
                paths.update(name for name in MANIFESTS if name in repository.files)
    paths.update(path.relative_to(repository.root).as_posix() for path in files if path.is_relative_to(repository.root))
    return {path for path in paths if path and not path.startswith("..")}
