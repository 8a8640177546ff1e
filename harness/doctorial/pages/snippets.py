"""Pulls in files as `pymdownx.snippets` and MyST's `include` do, keeping the file and number of every line."""

import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from doctorial import limits
from doctorial.pages.model import Line, dedent_lines
from doctorial.pages.settings import SnippetSettings
from doctorial.text import read_file, shown

MARKER = re.compile(r"""([ \t]*)(;*)-+8<-+(?:[ \t]+(?:"(.+)"|'(.+)'))?""")
SECTION = re.compile(r"(?<![;-])(;*)-+8<-+[ \t]+\[[ \t]*(start|end)[ \t]*:[ \t]*([a-z][-\w]*)[ \t]*\]", re.IGNORECASE)
SELECTION = re.compile(r"(.+?)(?::([-\d:,]{0,200})|:([a-z][-\w]*))?", re.IGNORECASE | re.ASCII)


def file_lines(path: Path) -> list[Line]:
    return [Line(text, path, number) for number, text in enumerate(read_file(path).text.split("\n"), 1)]


class Includer:
    """Expands the includes of one page, within the limits."""

    def __init__(self, settings: SnippetSettings) -> None:
        self.settings = settings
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
                yield from self._snippet(name.strip(), marker[1], line, chain)
            elif marker:
                in_block = not in_block
            elif in_block and (name := line.text.strip()):
                yield from self._snippet(name, line.text[: line.text.index(name)], line, chain)
            elif not section:
                yield line

    def myst_include(self, name: str, options: Mapping[str, str], where: Line) -> list[Line]:
        lines = self._read(name, (where.path.parent,), where)
        try:
            lines = lines[int(options.get("start-line", 0)) : int(options.get("end-line", len(lines)))]
        except ValueError:
            raise where.refuse("start-line and end-line take whole numbers") from None
        for option in ("start-after", "end-before"):
            if mark := options.get(option, "").strip("\"'"):
                index = next((index for index, line in enumerate(lines) if mark in line.text), None)
                if index is None:
                    raise where.refuse(f'{name} does not hold "{mark}"', f"Correct the {option} option.")
                lines = lines[index + 1 :] if option == "start-after" else lines[:index]
        return lines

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
            raise where.refuse(f"{name} is a URL, which is never fetched", "Keep the included file in the repository.")
        path = find_file(name, folders)
        if path is None:
            places = ", ".join(shown(folder) for folder in folders)
            raise where.refuse(f'the included file "{name}" was not found', f"It was looked for in: {places}")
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


def _span(text: str, where: Line) -> slice:
    try:
        first, last = (int(number) if number else None for number in [*text.split(":"), ""][:2])
    except ValueError:
        raise where.refuse(f'"{text}" is not a range of lines', "Write FILE:FIRST:LAST.") from None
    return slice(first - 1 if first and first > 0 else first, last)


def _section(lines: list[Line], name: str, where: Line) -> list[Line]:
    marks: dict[str, int] = {}
    for index, line in enumerate(lines):
        if (mark := SECTION.search(line.text)) and not mark[1] and mark[3] == name:
            marks.setdefault(mark[2].lower(), index)
    if "start" not in marks:
        raise where.refuse(f'{shown(lines[0].path)} has no section "{name}"', f"Mark it with --8<-- [start:{name}].")
    return lines[marks["start"] + 1 : marks.get("end")]
