"""Whether a change touches the text of a page, of what it includes or requires, or a file that it watches."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from doctorial.config import CONFIG_PLACES, Project
from doctorial.config.sites import MKDOCS_PLACES
from doctorial.errors import Refusal
from doctorial.gate.base import read_leniently
from doctorial.gate.changes import Change, known_files
from doctorial.gate.watch import folder_of, matching
from doctorial.pages import Page, is_page, required_names, required_page
from doctorial.text import decode, shown


@dataclass
class Reasons:
    """It reads leniently, since the change may be what broke the page. An edit counts if it `matters` to its page."""

    project: Project
    change: Change
    matters: Callable[[Path], bool] = lambda _: True
    watched: dict[tuple[str, Path], Path] = field(default_factory=dict)  # each glob and its folder, with its page
    bereft: dict[Path, Refusal] = field(default_factory=dict)  # broken pages that name a file which is gone

    def __post_init__(self) -> None:
        self.paths = sorted(self.change.paths)
        self.submodules = [path for path in self.paths if (path / ".git").exists()]
        self.lost_pages = [path for path in self.paths if is_page(path) and not path.exists()]
        self.read = cache(lambda path: read_leniently(path, self.project.reading))
        places = (self.project.root / place for place in CONFIG_PLACES)
        self.config = next(filter(self.has_changed, places), None)  # if it changed
        self.site = next(filter(self.has_changed, (self.project.root / place for place in MKDOCS_PLACES)), None)

    def has_changed(self, path: Path) -> bool:
        return path in self.change.paths or any(path.is_relative_to(folder) for folder in self.submodules)

    def describe(self, path: Path) -> str:
        return f"{shown(path)}, which {'changed' if path.exists() else 'was moved or deleted'}"

    def within_reach(self, pages: Sequence[Path], marks: bytes) -> list[Path]:
        """When only these pages were edited, one that refers to no other file is untouched, and need not be parsed.

        `marks` is a pattern for the references that count, besides includes, `requires` and `watch`.
        """
        only_edits = not self.change.added and self.change.paths <= set(pages)
        if not only_edits or any({"requires", "watch"} & set(rule.fields) for rule in self.project.reading.rules):
            return list(pages)
        refers = re.compile(rb"requires|watch|include|8<|\0|" + marks)  # a NUL means UTF-16
        return [path for path in pages if self.has_changed(path) or refers.search(bytes_of(path))]

    def has_steps(self, path: Path) -> bool:
        return bool((page := self.read(path).page) and page.has_steps)

    def is_refused(self, path: Path) -> bool:
        """Whether a page has a fault that `run` reports. A folder may hold any Markdown, so not every fault is."""
        from doctorial.runner.selection import read_tutorial

        return bool(self.read(path).faults and (path in self.bereft or read_tutorial(self.project, path)))

    def chain(self, path: Path) -> list[Page]:
        """What can be read of the pages that this one requires, in the order in which they run, and then itself."""
        ordered: list[Page] = []
        seen: set[Path] = set()

        def visit(current: Path) -> None:
            seen.add(current)
            if page := self.read(current).page:
                for wanted in page.front_matter.requires:
                    if (found := required_page(wanted, current)) and found not in seen:
                        visit(found)
                ordered.append(page)

        visit(path)
        return ordered

    def of(self, path: Path) -> str:
        if self.has_changed(path) and self.matters(path):
            return "changed"
        for page in reversed(self.chain(path)):
            for wanted in page.front_matter.requires:
                names = required_names(wanted)
                found = required_page(wanted, page.path)
                for option in [found] if found else [(page.path.parent / name).resolve() for name in names]:
                    if self.has_changed(option) and self.matters(option):
                        return f"requires {self.describe(option)}"
            if reason := next(self._own(page), ""):
                return reason if page.path == path else f"requires {shown(page.path)}, which {reason}"
        return ""

    def edits(self, page: Page) -> Iterator[str]:
        """The other files that the page is read from, and that changed."""
        faults = self.read(page.path).faults
        if faults:  # an include that is gone is in no list, but the page or another include still names it
            texts = [_text_of(path) for path in (page.path, *page.includes)]
            gone = (path for path in self.paths if not path.exists())
            for path in (path for path in gone if any(path.name in text for text in texts)):
                self.bereft[page.path] = faults[0]
                yield f"names {self.describe(path)}"
        yield from (f"includes {self.describe(path)}" for path in page.includes if self.has_changed(path))
        if (page.includes or faults) and self.site:
            yield f"finds its includes through {self.describe(self.site)}"
        if page.includes and self.lost_pages and "include-markdown" in _text_of(page.path):
            yield f"may include {self.describe(self.lost_pages[0])}"  # through a glob
        if self.config:
            yield f"has settings in {self.describe(self.config)}"

    def _own(self, page: Page) -> Iterator[str]:
        yield from (edit for edit in self.edits(page) if self.matters(page.path))
        for pattern in page.front_matter.watch:
            folder = folder_of(pattern, page.path, self.project.root)
            self.watched.setdefault((pattern, folder), page.path)
            if found := matching(pattern, folder, self.paths):
                yield f"watches {self.describe(found)}"

    def idle_globs(self) -> Iterator[str]:
        """A slip in a glob would leave its page unselected for ever."""
        files = [*known_files(self.change.top), *self.paths] if self.watched else []
        for (pattern, folder), page in self.watched.items():
            if not matching(pattern, folder, files):
                yield f'{shown(page)}: warning: watch "{pattern}" matches no file. Give it from the project\'s root.'


def bytes_of(page: Path) -> bytes:
    try:
        return page.read_bytes()
    except OSError:  # that is reported when the page is selected
        return b""


def _text_of(file: Path) -> str:
    return decode(bytes_of(file), errors="replace").text
