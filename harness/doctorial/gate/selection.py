"""What a change selects, and which pages `check --changed` checks. When git cannot tell, it selects them all."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path

from doctorial.config import CONFIG_PLACES, Project
from doctorial.errors import Refusal
from doctorial.gate.changes import Change
from doctorial.gate.reasons import Reasons, bytes_of
from doctorial.gate.watch import matching
from doctorial.pages import is_page
from doctorial.results.records import Failure
from doctorial.text import shown

LINK = rb"\]|href=|[}:]`|`_|\.\. _"  # in Markdown, HTML or reStructuredText, or by a role


@dataclass(frozen=True)
class Selection:
    pages: Sequence[Path]
    notes: Sequence[str]  # for people: what was selected and why
    # Blocks that ran at the base and lost their tags. Each lies in a page or an include, which may not be in `pages`.
    vanished: Sequence[Failure] = ()
    refused: Mapping[Path, Refusal] = field(default_factory=dict)  # their steps may have been in a file that is gone


def pages_to_check(
    project: Project, root: Path, pages: Sequence[Path], change: Change, settings: Iterable[Path]
) -> Selection:
    """Each page whose text changed, and each that names a file of the repository at `root` which the change touched."""
    from doctorial.checks import named_paths

    config = (project.root / place for place in CONFIG_PLACES)
    if everything := why_git_cannot_tell(project, change) or why_everything(change, [*config, *settings]):
        return Selection(pages, [everything])
    reasons = Reasons(project, change)
    pages = reasons.within_reach(pages, LINK)
    touched = {path: reasons.of(path) if change.paths else "" for path in pages}
    others = [path for path in pages if change.paths and not touched[path]]
    if all(is_page(path) and path.exists() for path in change.paths):
        others = _linking(reasons, root, others)
    for page, names in named_paths(others, root, project.reading).items():
        # A folder that is still there is as good as it was, whatever changed in it.
        hits = (matching(name, root, reasons.paths) for name in sorted(names) if not (root / name).is_dir())
        # A link to a page that is gone is no longer known as a prerequisite.
        links = (path for path in reasons.lost_pages if os.fsencode(path.name) in bytes_of(page))
        if found := next(filter(None, chain(hits, links)), None):
            touched[page] = f"depends on {reasons.describe(found)}"
    chosen = {path: why for path, why in touched.items() if why}
    return Selection(list(chosen), [*notes_for(chosen, change, "checked"), *reasons.idle_globs()])


def _linking(reasons: Reasons, root: Path, pages: Sequence[Path]) -> list[Path]:
    """The pages that send their readers to an edited page first, and so may rely on what it sets."""
    from doctorial.checks.reading.prose import Prose
    from doctorial.checks.reading.repository import Repository

    repository = Repository(root)

    def links(path: Path) -> bool:
        page = reasons.read(path).page
        linked = Prose(page.text, path, repository).linked(first=True) if page else []
        return any(prose.path in reasons.change.paths for prose in linked)

    return list(filter(links, pages))


def why_git_cannot_tell(project: Project, change: Change) -> str:
    if change.unknown:
        return f"Every page is selected. {change.unknown}"
    if not project.root.is_relative_to(change.top):
        return f"Every page is selected. They lie outside the repository at {change.top}."
    return ""


def why_everything(change: Change, settings: Iterable[Path]) -> str:
    for setting in map(Path.resolve, settings):
        if any(path.is_relative_to(setting) for path in change.paths):
            return f"Every page is selected. {shown(setting)} changed since {change.since}."
    return ""


def notes_for(chosen: dict[Path, str], change: Change, verb: str) -> list[str]:
    if not chosen:
        return [f"No page is selected by the changes since {change.since}, so nothing was {verb}."]
    return [f"Selected {shown(path)}: {why}." for path, why in chosen.items()]
