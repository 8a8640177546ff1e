"""Compares pages, and the config, with what they were at the base."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import yaml

from doctorial.config import CONFIG_PLACES
from doctorial.errors import Refusal
from doctorial.gate.base import Base
from doctorial.gate.reasons import Reasons
from doctorial.gate.vanished import Comparison, moved_without_tags
from doctorial.pages import Block, Page
from doctorial.results import baseline
from doctorial.results.records import Failure
from doctorial.text import read_file, shown


class History:
    def __init__(self, reasons: Reasons, base: Base) -> None:
        self.reasons, self.base = reasons, base
        self.project, self.change = reasons.project, reasons.change

    def runs_differently(self, path: Path) -> bool:
        """False for a page whose prose alone changed."""
        page, faults = self.reasons.read(path)
        if not page or faults:
            return True
        old, old_faults = self.base.read(path, page.includes)
        return not old or bool(old_faults) or old.fingerprint != page.fingerprint or self._was_excluded(path)

    def _was_excluded(self, path: Path) -> bool:
        then = self.base.project
        return bool(then and then.excludes(self.base.then(path))) and not self.project.excludes(path)

    def changes_every_run(self, profile: str) -> bool:
        """Whether the config changed in more than `pages`, `exclude` and the other profiles."""
        if not self.reasons.config:
            return False
        places = [self.project.root / place for place in CONFIG_PLACES]
        old, new = map(self.base.copy_of, places), (place for place in places if place.is_file())
        return not self.base.project or _shared_settings(old, profile) != _shared_settings(new, profile)

    def with_other_known_failures(self, file: Path, profile: str, pages: Sequence[Path]) -> dict[Path, str]:
        """The pages whose entries in the baseline of `run` changed, each with that as its reason."""
        if not self.reasons.has_changed(file):
            return {}
        try:
            old = set(baseline.read(copy).known if (copy := self.base.copy_of(file)) else ())
        except Refusal:
            return dict.fromkeys(pages, f"{shown(file)} could not be read at {self.change.since}")
        new = set(baseline.read(file).known if file.exists() else ())
        names = {entry.path for entry in old ^ new if entry.cluster == profile}
        named = (path for path in pages if baseline.from_root(path, self.project.root) in names)
        return dict.fromkeys(named, f"its known failures in {shown(file)} changed")

    def lost_tests(self, paths: Sequence[Path], places: Sequence[Path]) -> tuple[list[Failure], list[str]]:
        """Failures and notes for these pages, and for those that have left the folders in `places`."""
        lost = self.reasons.lost_pages
        gone = [path for path in lost if any(map(path.is_relative_to, places)) or path in self.change.renames]
        read = dict.fromkeys(page.path for path in paths for page in self.reasons.chain(path))
        edited = [page for path in read if (page := self._if_edited(path))]
        self.base.prepare([*gone, *(path for page in edited for path in (page.path, *page.includes))])
        failures: list[Failure] = []
        notes: list[str] = []
        departures: list[Block] = []
        former: dict[Path, Path | None] = {}
        for page in edited:
            path = former[page.path] = page.path if self.base.holds(page.path) else self._former_name(page, gone)
            gone = [one for one in gone if one != path]
            if path and (old := self._tested(path, page.includes)) and old.fingerprint != page.fingerprint:
                comparison = Comparison(old, page, self.change.since)
                failures += comparison.failures()
                notes += comparison.notes()
                departures += comparison.departures()
        for path in gone:
            if (old := self._tested(path)) and self.change.renames.get(path) not in paths:
                departures += old.blocks
                new = self.change.renames.get(path)
                fate = f"was moved to {shown(new)}, where it is not run" if new else "was deleted"
                notes.append(f"{shown(path)} had tests, and {fate}.")
        if departures:
            arrivals = [block for page in edited for block in self._arrivals(page, former[page.path])]
            failures += moved_without_tags(departures, arrivals, self.change.since)
        return list(dict.fromkeys(failures)), list(dict.fromkeys(notes))

    def _arrivals(self, page: Page, former: Path | None) -> Sequence[Block]:
        old = self.base.read(former, page.includes).page if former else None
        return Comparison(old, page, self.change.since).arrivals() if old else page.blocks

    def newly_excluded(self, paths: Iterable[Path]) -> Iterator[str]:
        for path in paths if self.reasons.config else ():
            if self.project.excludes(path) and self._tested(path):
                yield f"{shown(path)} had tests, and is now excluded."

    def _if_edited(self, path: Path) -> Page | None:
        """A page with faults is refused for those, and its tags may only look lost."""
        page = self.reasons.read(path).page
        is_edited = page and (self.reasons.has_changed(path) or any(self.reasons.edits(page)))
        return page if is_edited and not self.reasons.is_refused(path) else None

    def _tested(self, path: Path, includes: Sequence[Path] = ()) -> Page | None:
        """The page at the base, if it ran then."""
        old, then = self.base.read(path, includes).page, self.base.project
        is_run = old and any(block.tags for block in old.blocks) and not (then and then.excludes(old.path))
        return old if is_run else None

    def _former_name(self, page: Page, gone: Sequence[Path]) -> Path | None:
        """git sees a rename only if it is staged and few lines changed, so the blocks and the name have a say too."""
        if known := next((old for old, new in self.change.renames.items() if new == page.path), None):
            return known
        shares = {}
        for path in gone:
            if path not in self.change.renames and (old := self._tested(path)):
                texts = {block.text for block in page.blocks} | {line.text for line in page.lines if line.text.strip()}
                parts = [*(block.text for block in old.blocks), *{block.heading for block in old.blocks} - {""}]
                found = sum(part in texts or any(text.endswith(f"# {part}") for text in texts) for part in parts)
                shares[path] = found / len(parts) + (path.name == page.path.name) / 2
        return max((path for path in shares if shares[path] >= 0.5), key=shares.__getitem__, default=None)


def _shared_settings(files: Iterator[Path | None], profile: str) -> object:
    file = next(filter(None, files), None)
    settings: dict[str, Any] = (file and yaml.load(read_file(file).text, yaml.BaseLoader)) or {}  # all values are text
    profiles = settings.get("clusters") or {}
    rest = {key: value for key, value in settings.items() if key not in ("pages", "exclude", "clusters")}
    shrink = (profiles.get(profile) or {}).get("shrink") or {}
    return rest, profiles.get(profile), list(shrink.get("append") or ())  # whose order is that of the appended words
