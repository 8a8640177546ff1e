"""Which pages `run --changed` runs, and why."""

import contextlib
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path

from doctorial.config import CONFIG_PLACES
from doctorial.config.shrink_values import named_paths
from doctorial.gate.base import Base
from doctorial.gate.changes import PICTURES, Change, known_files
from doctorial.gate.history import History
from doctorial.gate.reasons import Reasons
from doctorial.gate.selection import Selection, notes_for, why_everything, why_git_cannot_tell
from doctorial.pages import can_have_steps, page_files
from doctorial.runner.options import RunContext
from doctorial.runner.selection import candidates, locate
from doctorial.text import shown

PAGE_NAME = rb"(?i:\.(?:md|markdown|rst))"


def select_for_run(context: RunContext, change: Change, reports: Iterable[Path] = ()) -> Selection:
    """Those of the pages that were asked for whose run `change` may alter. `reports` are this command's own files."""
    project, options = context.project, context.options
    pages = candidates(project, options.pages)
    if everything := why_git_cannot_tell(project, change):
        return Selection(pages, [everything])
    places = [locate(project, name).resolve() for name in options.pages or [str(project.docs)]]
    rehearse = context.profile.rehearse
    settings = [*options.env_files, *([rehearse.stand_ins] if rehearse and rehearse.stand_ins else [])]
    settings += named_paths(context.profile.shrink, project.root) if context.profile.shrink else []
    reasons = Reasons(project, change)
    all_pages = pages
    if len(near := reasons.within_reach(pages, PAGE_NAME)) < len(pages) and not change.is_named_in_code:
        pages = near
    with contextlib.closing(Base(project.root, change)) as base:
        history = History(reasons, base)
        reasons.matters = history.runs_differently
        vanished, lost = history.lost_tests(pages, places)
        lost += history.newly_excluded(path for place in places for path in page_files(place) if can_have_steps(path))
        if reasons.config and history.changes_every_run(context.profile.name):
            settings.append(reasons.config)
        if everything := why_everything(change, settings):
            return Selection(all_pages, [everything, *lost], vanished, reasons.bereft)
        known = history.with_other_known_failures(context.baseline_file.resolve(), context.profile.name, pages)
        touched = {path: reasons.of(path) or known.get(path, "") for path in pages}

    runnable = dict.fromkeys(path for path in pages if reasons.has_steps(path) or reasons.is_refused(path))
    is_inert = _inert_files(reasons, pages, [context.baseline_file, *reports])
    values = context.sources.chosen_values()
    touched |= _dependent(reasons, [path for path in runnable if not touched[path]], is_inert, values)
    chosen = {path: touched[path] for path in runnable if touched[path]}
    notes = notes_for(chosen, change, "run")
    for path in (path for path in pages if path not in chosen and reasons.has_changed(path)):
        if path in runnable:
            notes.append(f"{shown(path)} changed only in its prose, so it is not run.")
        elif touched[path]:
            notes.append(f"{shown(path)} has no step, so it is not run.")
    return Selection(list(chosen), [*notes, *lost, *reasons.idle_globs()], vanished, reasons.bereft)


def _dependent(
    reasons: Reasons, pages: Sequence[Path], is_inert: Callable[[Path], bool], values: Mapping[str, str]
) -> dict[Path, str]:
    """Why the change reaches each page through its commands."""
    chains = {path: reasons.chain(path) for path in pages}
    change = reasons.change
    is_text = not any(path.name.endswith(PICTURES) for path in change.paths)
    if is_text and all(is_inert(path) and path.exists() for path in change.paths) and not change.added:
        # Following every page would take most of the time, and only one that names such a file can be reached.
        endings = {path.suffix for path in change.paths}
        if not change.is_named_in_code:
            texts = {path: "".join(b.text for one in chains[path] for b in one.blocks if b.tags) for path in pages}
            chains = {path: chains[path] for path in pages if any(ending in texts[path] for ending in endings)}
    if not chains:
        return {}
    from doctorial.gate.dependence import Dependence

    dependence = Dependence(reasons.project.root, change, known_files(change.top), is_inert, values)
    return {path: dependence.why(pages) for path, pages in chains.items()}


def _inert_files(reasons: Reasons, pages: Sequence[Path], own_files: Iterable[Path]) -> Callable[[Path], bool]:
    """Prose and Doctorial's own files. Other Markdown, such as prompts/system.md, may be a program's data."""
    project = reasons.project
    own = {*map(Path.resolve, own_files), *(project.root / place for place in CONFIG_PLACES)}
    read = (page for path in pages for page in reasons.chain(path))
    prose = {*pages, *(path for page in read for path in (page.path, *page.includes))}

    def is_inert(path: Path) -> bool:
        in_docs = path.is_relative_to(project.docs)
        if can_have_steps(path):
            is_prompt = "prompt" in os.path.relpath(path, project.root).lower()
            return in_docs or path in prose or ((path.parent == project.root or path.stem.isupper()) and not is_prompt)
        is_picture = path.suffix.lower() in PICTURES and in_docs and project.docs != project.root
        return is_picture or path in own or "__pycache__" in path.parts

    return is_inert
