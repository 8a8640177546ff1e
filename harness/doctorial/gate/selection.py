"""Which pages a change selects, and why. When git cannot tell, it selects them all."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path

from doctorial.config import CONFIG_PLACES, Project
from doctorial.errors import Refusal
from doctorial.gate.changes import Change, known_files
from doctorial.gate.watch import matching
from doctorial.pages import Page, is_page, page_files, read_page
from doctorial.pages.snippets import find_file
from doctorial.results.records import Failure
from doctorial.runner.selection import find_pages, locate, parts_of, read_if_tutorial
from doctorial.text import decode, shown


@dataclass(frozen=True)
class Selection:
    pages: Sequence[Path]
    notes: Sequence[str]  # for people: what was selected and why
    # Blocks that ran at the base and lost their tags. Each lies in a page or an include, which may not be in `pages`.
    vanished: Sequence[Failure] = ()


@dataclass
class Reasons:
    """Says why a change touches a page. It reads leniently, since the change may be what broke the page."""

    project: Project
    change: Change
    watched: dict[tuple[str, Path], Path] = field(default_factory=dict)  # each glob and its folder, with its page
    bereft: list[Path] = field(default_factory=list)  # broken pages that name a file which is gone

    def __post_init__(self) -> None:
        self.paths = sorted(self.change.paths)
        self.submodules = [path for path in self.paths if (path / ".git").exists()]

    def has_changed(self, path: Path) -> bool:
        return path in self.change.paths or any(path.is_relative_to(folder) for folder in self.submodules)

    def describe(self, path: Path) -> str:
        return f"{shown(path)}, which {'changed' if path.exists() else 'was moved or deleted'}"

    def of(self, path: Path) -> str:
        if self.has_changed(path):
            return "changed"
        queue = [path]
        for current in queue:
            faults: list[Refusal] = []
            try:
                page = read_page(current, self.project.snippets, faults)
            except Refusal:
                continue
            for wanted in page.front_matter.requires:
                names = (wanted.text, f"{wanted.text}.md")
                found = find_file(names[0], [current.parent]) or find_file(names[1], [current.parent])
                for option in [found] if found else [(current.parent / name).resolve() for name in names]:
                    if self.has_changed(option):
                        return f"requires {self.describe(option)}"
                queue += [found] if found and found not in queue else []
            if reason := next(self._own(page, is_broken=bool(faults)), ""):
                return reason if current == path else f"requires {shown(current)}, which {reason}"
        return ""

    def _own(self, page: Page, *, is_broken: bool) -> Iterator[str]:
        yield from (f"includes {self.describe(path)}" for path in page.includes if self.has_changed(path))
        if (page.includes or is_broken) and self.has_changed(site := self.project.root / "mkdocs.yml"):
            yield f"finds its includes through {self.describe(site)}"
        if is_broken:  # an include that is gone is in no list, but the page or another include still names it
            texts = [page.text, *(decode(path.read_bytes(), errors="replace").text for path in page.includes)]
            gone = (path for path in self.paths if not path.exists())
            for path in (path for path in gone if any(path.name in text for text in texts)):
                self.bereft.append(page.path)
                yield f"names {self.describe(path)}"
        for pattern in page.front_matter.watch:
            folder = page.path.parent if pattern.startswith("../") else self.project.root
            self.watched.setdefault((pattern, folder), page.path)
            if found := matching(pattern, folder, self.paths):
                yield f"watches {self.describe(found)}"

    def idle_globs(self) -> Iterator[str]:
        """A slip in a glob would leave its page unselected for ever."""
        files = [*known_files(self.change.top), *self.paths] if self.watched else []
        for (pattern, folder), page in self.watched.items():
            if not matching(pattern, folder, files):
                yield f'{shown(page)}: warning: watch "{pattern}" matches no file. Give it from the project\'s root.'


def tutorials_to_run(project: Project, names: Sequence[str], change: Change, settings: Iterable[Path]) -> Selection:
    """Those of the named tutorials that `change` touches. `settings` are files and folders that every run reads."""
    if everything := _why_everything(project, change, settings):
        return Selection([pages[-1].path for pages in find_pages(project, names)], [everything])
    places = [locate(project, name) for name in names or [str(project.docs)]]
    named = {place.resolve() for place in places if not place.is_dir()}
    candidates = (path for place in places for path in (page_files(place) if place.is_dir() else [place]))
    reasons = Reasons(project, change)
    touched = {path: why for path in dict.fromkeys(map(Path.resolve, candidates)) if (why := reasons.of(path))}
    for path in reasons.bereft:
        read_page(path, project.snippets)  # refuses: all its steps may have been in the file that is gone
    chains = {path: pages for path in touched if (pages := read_if_tutorial(project, path))}
    shared = {part for pages in chains.values() for part in parts_of(pages)}
    chosen = {path: touched[path] for path in chains if path in named or path not in shared}
    notes = _notes(chosen, change, "run")
    stepless = (path for path in touched if path not in chains and path not in shared)
    notes += [f"{shown(path)} has no step, so it is not run." for path in stepless]
    return Selection(list(chosen), [*notes, *reasons.idle_globs()])


def pages_to_check(
    project: Project, root: Path, pages: Sequence[Path], change: Change, settings: Iterable[Path]
) -> Selection:
    """As for a run, and also each page that names a file of the repository at `root` which the change touched."""
    from doctorial.checks import named_paths

    if everything := _why_everything(project, change, settings):
        return Selection(pages, [everything])
    reasons = Reasons(project, change)
    touched = {path: reasons.of(path) if change.paths else "" for path in pages}
    others = [path for path in pages if change.paths and not touched[path]]
    lost_pages = [path for path in reasons.paths if is_page(path) and not path.exists()]
    for page, names in named_paths(others, root, project.snippets).items():
        # A folder that is still there is as good as it was, whatever changed in it.
        hits = (matching(name, root, reasons.paths) for name in sorted(names) if not (root / name).is_dir())
        # A link to a page that is gone is no longer known as a prerequisite.
        links = (path for path in lost_pages if os.fsencode(path.name) in _bytes_of(page))
        if found := next(filter(None, chain(hits, links)), None):
            touched[page] = f"depends on {reasons.describe(found)}"
    chosen = {path: why for path, why in touched.items() if why}
    return Selection(list(chosen), [*_notes(chosen, change, "checked"), *reasons.idle_globs()])


def _why_everything(project: Project, change: Change, settings: Iterable[Path]) -> str:
    if change.unknown:
        return f"Every page is selected. {change.unknown}"
    if not project.root.is_relative_to(change.top):
        return f"Every page is selected. They lie outside the repository at {change.top}."
    for setting in (*(project.root / place for place in CONFIG_PLACES), *map(Path.resolve, settings)):
        if any(path.is_relative_to(setting) for path in change.paths):
            return f"Every page is selected. {shown(setting)} changed since {change.since}."
    return ""


def _bytes_of(page: Path) -> bytes:
    try:
        return page.read_bytes()
    except OSError:  # `check` reports that when the page is selected
        return b""


def _notes(chosen: dict[Path, str], change: Change, verb: str) -> list[str]:
    if not chosen:
        return [f"No page is selected by the changes since {change.since}, so nothing was {verb}."]
    return [f"Selected {shown(path)}: {why}." for path, why in chosen.items()]
