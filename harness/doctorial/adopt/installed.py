"""Finds the pages that cannot pass until the project is installed."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from doctorial.adopt.rehearsal import propose_rehearsal
from doctorial.adopt.survey import Survey
from doctorial.checks.reading.paths import python_target
from doctorial.checks.reading.repository import Repository
from doctorial.commands.shell import Call


def pages_that_need_project(surveys: Sequence[Survey], repository: Repository) -> Iterator[Path]:
    """A page's own `pip install` does not count, since the proposed rehearsal skips it."""
    if not (repository.manifests.get("pyproject.toml") or "setup.py" in repository.files):
        return
    for survey in (survey for survey in surveys if not survey.page.front_matter.assumed):
        calls = (call for decision in survey.tagged for call in decision.calls)
        if any(_needs_project(call, repository) and not propose_rehearsal([call], repository).skip for call in calls):
            yield survey.page.path


def _needs_project(call: Call, repository: Repository) -> bool:
    if call.texts[0] in repository.console_scripts:
        return True
    if not (target := python_target(call.words)):
        return False
    word, role, _ = target
    file = repository.module_file(word.text) if role == "module" else word.text.removeprefix("./")
    if not file or file not in repository.files:
        return False
    manifest = repository.manifests.get("pyproject.toml", {})
    has_dependencies = manifest.get("dependencies") or "dependencies" in str(manifest.get("dynamic"))
    is_off_path = file.startswith(("src/", "python/")) if role == "module" else "src" in repository.folders
    return bool(has_dependencies or "install_requires" in repository.requirements or is_off_path)
