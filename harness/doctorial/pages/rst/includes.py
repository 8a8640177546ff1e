"""The lines that `include` and `literalinclude` bring in. Only the project's own files are read."""

import re
import sys
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from doctorial.errors import Refusal
from doctorial.pages.model import Line, Unread
from doctorial.pages.rst.syntax import Directive
from doctorial.pages.settings import ReaderSettings
from doctorial.pages.snippets import IncludeFault, Includer, find_file, include_fault, missing_part
from doctorial.text import shown

SPAN = re.compile(r" *(\d{0,9}) *(-?) *(\d{0,9}) *", re.ASCII)


class MaybeGenerated(IncludeFault, Unread):
    """An include that cannot be had, on a page with no tags. Sphinx may write the file while it builds the site."""

    @classmethod
    def of(cls, fault: Refusal) -> Refusal:
        return cls(fault.message, path=fault.path, line=fault.line, fix=fault.fix)


class IncludedFiles:
    def __init__(self, page: Path, settings: ReaderSettings, includer: Includer) -> None:
        self.page, self.root, self.includer = page, (settings.root or Path.cwd()).resolve(), includer

    @property
    def read_so_far(self) -> list[Path]:
        return self.includer.files

    @cached_property
    def source_folder(self) -> Path:
        """Where a path that starts with / starts: Sphinx's source folder."""
        folders = [folder for folder in self.page.parents if folder.is_relative_to(self.allowed)]
        with_index = [folder for folder in folders if (folder / "index.rst").is_file()]
        with_config = [folder for folder in folders if (folder / "conf.py").is_file()]
        return [*with_config, *reversed(with_index), self.page.parent][0]

    @cached_property
    def allowed(self) -> Path:
        """The repository that holds the page, or else the project, or else the page's own folder."""
        clones = [folder for folder in self.page.parents if (folder / ".git").exists()]
        return [*clones, self.root if self.page.is_relative_to(self.root) else self.page.parent][0]

    def lines(self, directive: Directive) -> list[Line]:
        name, where = directive.argument, directive.opening
        # Sphinx starts from the page, even in an included file. docutils starts from the including file.
        folders = [self.source_folder] if name.startswith("/") else [self.page.parent, where.path.parent]
        path = find_file(name.lstrip("/"), folders)
        if path is None:
            fix = f"It was looked for in: {shown(folders[0])}"
            raise include_fault(where, f'the included file "{name}" was not found', fix)
        if not path.is_relative_to(self.allowed):
            raise include_fault(where, f"{name} is outside the project", "Keep the file in the repository.")
        return _chosen(self.includer.read(path, where), directive)


def _chosen(lines: list[Line], directive: Directive) -> list[Line]:
    options, where = directive.options, directive.opening
    try:
        lines = lines[int(options.get("start-line", 0)) : int(options.get("end-line", sys.maxsize))]
    except ValueError:
        raise include_fault(where, "start-line and end-line take whole numbers") from None
    for option in ("start-at", "start-after", "end-at", "end-before"):
        if mark := options.get(option):
            lines = _cut(lines, option, mark, directive)
    return _numbered(lines, options["lines"], where) if "lines" in options else lines


def _cut(lines: list[Line], option: str, mark: str, directive: Directive) -> list[Line]:
    """`include` cuts at the text itself, and `literalinclude` at its line."""
    is_by_line = directive.name == "literalinclude"
    first = int(is_by_line and option == "end-before")  # as in Sphinx, so that one mark can start and end a part
    index = next((index for index in range(first, len(lines)) if mark in lines[index].text), None)
    if index is None:
        message = f'{directive.argument} does not hold "{mark}"'
        raise missing_part(directive.opening, lines, message, f"Correct the {option} option.")
    before, _, after = lines[index].text.partition(mark)
    if option == "start-after":
        return ([] if is_by_line else [lines[index]._replace(text=after)]) + lines[index + 1 :]
    if option == "end-before":
        return lines[:index] + ([] if is_by_line else [lines[index]._replace(text=before)])
    return lines[index:] if option == "start-at" else lines[: index + 1]


def _numbered(lines: Sequence[Line], spans: str, where: Line) -> list[Line]:
    chosen: list[Line] = []
    for text in spans.split(",")[:100]:
        span = SPAN.fullmatch(text)
        if not span or not (span[1] or span[3]) or spans.count(",") >= 100:
            raise include_fault(where, f'"{text}" is not a range of lines', "Write :lines: 1,5-10.")
        last = int(span[3] or len(lines)) if span[2] else int(span[1])
        chosen += lines[max(int(span[1] or 1), 1) - 1 : last]
    return chosen
