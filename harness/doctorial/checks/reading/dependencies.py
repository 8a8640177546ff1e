"""The paths that a page's findings depend on, so that a change to one of them selects the page."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from doctorial.checks.programs.exports import files_behind
from doctorial.checks.programs.readers import interface_of
from doctorial.checks.reading.addresses import own_file
from doctorial.checks.reading.config_calls import config_calls
from doctorial.checks.reading.context import rule_contexts
from doctorial.checks.reading.launch_scripts import is_shell_script, scripts_reached
from doctorial.checks.reading.listed_calls import package_manager_calls
from doctorial.checks.reading.manifests import applied_manifests
from doctorial.checks.reading.paths import inside
from doctorial.checks.reading.program_calls import program_calls
from doctorial.checks.reading.program_problems import is_for_its_parser
from doctorial.checks.reading.projects import MANIFESTS
from doctorial.checks.reading.python_blocks import python_code
from doctorial.checks.reading.python_commands import python_in_commands
from doctorial.checks.reading.python_uses import uses_in
from doctorial.checks.reading.repository import Repository
from doctorial.checks.reading.sites import sites_of
from doctorial.pages import Page
from doctorial.pages.links import links_of
from doctorial.plan.places import declared_paths


def dependencies_of(page: Page, required: Sequence[Page], repository: Repository) -> set[str]:
    files: set[Path] = {path for one in (*required, page) for path in (one.path, *one.includes)} - {page.path}
    paths = set(declared_paths(page)) - {"."}
    for name in uses_in(python_code(page)):
        paths.update(files_behind(repository, name.dotted))
    paths.update(_behind_dead_links(page, repository))
    for context in rule_contexts(page, required, repository):
        files.update(prose.path for prose in context.prose.linked(first=True))
        for mention in context.mentions:
            if mention.role == "module":
                paths.update(repository.module_paths(mention.word.text, (mention.folder.path or "",)))
            else:
                paths.update((mention.path, inside("", mention.word.text)))
            if mention.call.environment and is_shell_script(repository, mention.path):
                paths.update(scripts_reached(repository, mention.path))
        paths.update(manifest.path for _, manifest in applied_manifests(context))
        for name in uses_in(list(python_in_commands(context))):
            paths.update(files_behind(repository, name.dotted))
        for use in config_calls(context):
            paths.update(use.files)
        for run in program_calls(context):
            if is_for_its_parser(context, run) and (interface := interface_of(run.program)):
                paths.update(interface.sources)
        if package_manager_calls(context):  # which may name the extras of any project in the repository
            paths.update(path for name in MANIFESTS for path in repository.by_name.get(name, []))
        for call in context.calls:
            paths.update(filter(None, (own_file(text, repository) for text in call.texts)))
            if module := repository.console_scripts.get(call.program):
                paths.update(repository.module_paths(module))
            if call.words:  # any program may be a console script that a change renames
                paths.update(name for name in MANIFESTS if name in repository.files)
    paths.update(path.relative_to(repository.root).as_posix() for path in files if path.is_relative_to(repository.root))
    return {path for path in paths if path and not path.startswith("..")}


def _behind_dead_links(page: Page, repository: Repository) -> Iterator[str]:
    """Editing a file cannot break a link to it, so only the links that lead nowhere count."""
    for link in links_of(page):
        if "://" in link.target:
            paths = [own] if (own := own_file(link.target, repository)) else []
        elif link.path and link.line.path.is_relative_to(repository.root):
            paths = list(sites_of(repository).readings(link.path, str(link.line.path.relative_to(repository.root))))
        else:
            continue
        if not any(map(repository.holds, paths)):
            yield from paths
