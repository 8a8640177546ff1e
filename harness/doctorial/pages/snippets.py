"""Pulls in files as `pymdownx.snippets` and MyST's `include` do, keeping the file and number of every line."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

from doctorial import limits
from doctorial.errors import Refusal
from doctorial.pages.model import Line, dedent_lines, join_lines
from doctorial.pages.near_tags import ANY_TAG
from doctorial.pages.settings import ReaderSettings
from doctorial.text import read_file, shown

MARKER = re.compile(r"""([ \t]*)(;*)-+8<-+(?:[ \t]+(?:"(.+)"|'(.+)'))?""")
SECTION = re.compile(r"(?<![;-])(;*)-+8<-+[ \t]+\[[ \t]*(start|end)[ \t]*:[ \t]*([a-z][-\w]*)[ \t]*\]", re.IGNORECASE)
SELECTION = re.compile(r"(.+?)(?::([-\d:,]{0,200})|:([a-z][-\w]*))?", re.IGNORECASE | re.ASCII)


class IncludeFault(Refusal):
    """An include that cannot be had. On a page with no tags, it is no sign that steps were meant."""


class MissingInclude(IncludeFault):
    """An included file that is not here. The site's build may still make it, or fetch it."""

    sought: tuple[Path, ...] = ()  # empty for a URL


def missing_include(where: Line, name: str, folders: Sequence[Path], advice: str = "") -> MissingInclude:
    fix = f"It was looked for in: {', '.join(map(shown, folders))}{advice}"
    fault = MissingInclude(
        f'the included file "{name}" was not found', path=shown(where.path), line=where.number, fix=fix
    )
    fault.sought = tuple(folder / name.lstrip("/") for folder in folders)
    return fault


def remote_include(where: Line, address: str) -> MissingInclude:
    message, fix = f"{address} is a URL, which is never fetched", "Keep the file in the repository."
    return MissingInclude(message, path=shown(where.path), line=where.number, fix=fix)


def include_fault(where: Line, message: str, fix: str = "") -> IncludeFault:
    return IncludeFault(message, path=shown(where.path), line=where.number, fix=fix)


def missing_part(where: Line, whole: Sequence[Line], message: str, fix: str) -> Refusal:
    """If the file has tags, the part that is not found may have held all of the page's steps."""
    return where.refuse(message, fix) if ANY_TAG.search(join_lines(whole)) else include_fault(where, message, fix)


def file_lines(path: Path) -> list[Line]:
    return [Line(text, path, number) for number, text in enumerate(read_file(path).text.split("\n"), 1)]


class Includer:
    """Expands the includes of one page, within the limits. One that cannot be had is reported, and the rest go on."""

    def __init__(self, settings: ReaderSettings, report: Callable[[Refusal], None]) -> None:
        self.settings, self.report = settings, report
        self.myst_lines: list[Line] = []
        self.files: list[Path] = []
        self.size = 0

    def expand(self, lines: Sequence[Line], chain: tuple[str, ...] = ()) -> Iterator[Line]:
        in_block = False
        for line in lines:
            marker = MARKER.fullmatch(line.text) if "8<-" in line.text else None
            section = SECTION.search(line.text) if "8<-" in line.text else None
            if (marker and marker[2]) or (section and section[1]):
                yield line._replace(text=re.sub(";(?=-+8<)", "", line.text, count=1))
            elif marker and (name := marker[3] or marker[4]):
                yield from self._snippet_or_fault(name.strip(), marker[1], line, chain)
            elif marker:
                in_block = not in_block
            elif in_block and (name := line.text.strip()):
                yield from self._snippet_or_fault(name, line.text[: line.text.index(name)], line, chain)
            elif not section:
                yield line

    def myst_include(self, name: str, options: Mapping[str, str], where: Line) -> list[Line]:
        if name.startswith("/") and (top := _sphinx_folder(where.path)):
            lines = self._read(name.lstrip("/"), (top,), where)
        else:
            lines = self._read(name, (where.path.parent,), where)
        try:
            lines = lines[int(options.get("start-line", 0)) : int(options.get("end-line", len(lines)))]
        except ValueError:
            raise include_fault(where, "start-line and end-line take whole numbers") from None
        for option in ("start-after", "end-before"):
            if mark := options.get(option, "").strip("\"'"):
                index = next((index for index, line in enumerate(lines) if mark in line.text), None)
                if index is None:
                    raise missing_part(where, lines, f'{name} does not hold "{mark}"', f"Correct the {option} option.")
                lines = lines[index + 1 :] if option == "start-after" else lines[:index]
        self.myst_lines += lines
        return lines

    def _snippet_or_fault(self, name: str, indent: str, where: Line, chain: tuple[str, ...]) -> Iterator[Line]:
        try:
            yield from self._snippet(name, indent, where, chain)
        except IncludeFault as fault:
            self.report(fault)

    def _snippet(self, name: str, indent: str, where: Line, chain: tuple[str, ...]) -> Iterator[Line]:
        selection = SELECTION.fullmatch(name)
        if not selection or name.startswith(";"):
            return
        if name in chain:
            raise where.refuse(f"{name} includes itself", "Remove this line.")
        if len(chain) >= limits.INCLUDE_DEPTH:
            raise where.refuse(f"snippets are nested past the limit of {limits.INCLUDE_DEPTH}", "Flatten them.")
        lines = self._read(selection[1], self.settings.folders, where)
        if selection[2]:
            lines = [line for span in selection[2].split(",") for line in lines[_span(span, where)]]
            self._count(lines, where)
        elif selection[3]:
            lines = _section(lines, selection[3], where)
        if self.settings.dedent_sections and (selection[2] or selection[3]):
            lines = list(dedent_lines(lines))
        for line in self.expand(lines, (*chain, name)):
            yield line._replace(text=indent + line.text)

    def _read(self, name: str, folders: Sequence[Path], where: Line) -> list[Line]:
        if "://" in name:
            raise remote_include(where, name)
        path = find_file(name, folders)
        if path is None:
            raise missing_include(where, name, folders)
        return self.read(path, where)

    def read(self, path: Path, where: Line) -> list[Line]:
        self.files.append(path)
        lines = file_lines(path)
        self._count(lines, where)
        return lines

    def _count(self, lines: Sequence[Line], where: Line) -> None:
        self.size += sum(len(line.text) + 1 for line in lines)
        if len(self.files) > limits.INCLUDES or self.size > limits.FILE_BYTES:
            bound = f"{limits.INCLUDES} files or {limits.FILE_BYTES >> 20} MiB"
            raise where.refuse(f"the page's includes pass the limit of {bound}", "Split the page.")


def find_file(name: str, folders: Sequence[Path]) -> Path | None:
    for folder in folders:
        try:
            if (folder / name).is_file():
                return (folder / name).resolve()
        except OSError:  # a name that is too long
            return None
    return None


def _sphinx_folder(page: Path) -> Path | None:
    return next((folder for folder in page.parents if (folder / "conf.py").is_file()), None)


def _span(text: str, where: Line) -> slice:
    try:
        first, last = (int(number) if number else None for number in [*text.split(":"), ""][:2])
    except ValueError:
        raise include_fault(where, f'"{text}" is not a range of lines', "Write FILE:FIRST:LAST.") from None
    return slice(first - 1 if first and first > 0 else first, last)


def _section(lines: list[Line], name: str, where: Line) -> list[Line]:
    marks: dict[str, int] = {}
    for index, line in enumerate(lines):
        if (mark := SECTION.search(line.text)) and not mark[1] and mark[3] == name:
            marks.setdefault(mark[2].lower(), index)
    if "start" not in marks:
        message = f'{shown(lines[0].path)} has no section "{name}"'
        raise missing_part(where, lines, message, f"Mark it with --8<-- [start:{name}].")
    return lines[marks["start"] + 1 : marks.get("end")]
