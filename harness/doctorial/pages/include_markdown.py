"""Follows the two directives of mkdocs-include-markdown-plugin, keeping the file and number of every line.

The plugin works on text, so a directive or a delimiter may stand in the middle of a line. Here a piece of text is a
list of lines with a line break between each two, and none after the last.
"""

import glob
import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from doctorial import limits
from doctorial.pages.front_matter import front_matter_length
from doctorial.pages.model import Line, dedent_lines
from doctorial.pages.settings import IncludeMarkdown
from doctorial.pages.snippets import (
    IncludeFault,
    Includer,
    include_fault,
    missing_include,
    missing_part,
    remote_include,
)

Text = list[Line]
QUOTED = r""""(?:\\"|[^"])*"|'(?:\\'|[^'])*'"""
ARGUMENT = re.compile(rf"([\w-]+)=({QUOTED}|\S*)")
INDENT = re.compile(r"[ \t\w\\.]*\Z")
BRACES = re.compile(r"\{([^{}]*,[^{}]*)\}")
ORDER = re.compile(r"(-?)(alpha|natural)?-?(path|name|extension)?")
FLAGS = {"preserve-includer-indent": True, "dedent": False, "trailing-newlines": True, "recursive": True}


class MarkdownIncluder:
    def __init__(self, settings: IncludeMarkdown, includer: Includer) -> None:
        self.settings, self.includer = settings, includer
        opening, closing = re.escape(settings.opening_tag), re.escape(settings.closing_tag)
        names = f"(?P<markdown>{re.escape(settings.markdown_directive)})|{re.escape(settings.text_directive)}"
        self.directive = re.compile(
            rf"{opening}\s*(?:{names})\s+(?P<file>{QUOTED})?(?P<arguments>(?:(?!{opening}).)*?){closing}",
            re.DOTALL,
        )

    def expand(self, lines: Sequence[Line], path: Path, depth: int = 0) -> Text:
        """`path` is the file that holds the lines, spelt as the plugin would."""
        text = _joined(lines)
        if self.settings.opening_tag not in text or str(path) in self._excluded_everywhere():
            return list(lines)
        expanded: Text = []
        done = 0
        for match in self.directive.finditer(text):
            where = lines[text.count("\n", 0, match.start())]
            before = text[max(done, text.rfind("\n", 0, match.start()) + 1) : match.start()]
            indent = found[0] if (found := INDENT.search(before[-200:])) else ""
            _append(expanded, _cut(lines, text, done, match.start() - len(indent)))
            done = match.end()
            try:
                _append(expanded, self._included(match, where._replace(text=indent), path, depth))
            except IncludeFault as fault:
                self.includer.report(fault)
        _append(expanded, _cut(lines, text, done, len(text)))
        return expanded

    def _included(self, match: re.Match[str], indent: Line, includer: Path, depth: int) -> Text:
        if not match["file"]:
            raise include_fault(indent, "this include names no file", "Put the path in quotes.")
        if depth >= limits.INCLUDE_DEPTH:
            message = f"includes are nested past the limit of {limits.INCLUDE_DEPTH}"
            raise indent.refuse(message, "Check that no file includes itself.")
        name, is_markdown = _unquoted(match["file"]), bool(match["markdown"])
        given = {key: _unquoted(value) for key, value in ARGUMENT.findall(match["arguments"])}
        options = {**self.settings.defaults, **given}
        flags = {key: _flag(options, key, indent) for key in FLAGS}
        start, end = (_unescaped(options.get(key, ""), indent) for key in ("start", "end"))

        included: Text = []
        searched: Text = []
        for path in self._paths(name, options, includer, indent):
            lines = self.includer.read(path.resolve(), indent)
            if is_markdown and not start:
                lines = _without_front_matter(lines)
            searched += lines
            lines = _between(lines, start, end)
            if flags["recursive"]:
                lines = self.expand(lines, path, depth + 1)
            _append(included, _laid_out(lines or [indent._replace(text="")], indent, flags, is_markdown=is_markdown))
        if start not in _joined(searched):  # the plugin only warns, and the steps that it leaves out would go unseen
            raise missing_part(indent, searched, f'{name} does not hold "{start}"', "Correct the start argument.")
        return included

    def _paths(self, name: str, options: Mapping[str, str], includer: Path, where: Line) -> list[Path]:
        """Like the plugin, it compares paths as text: `./a.md` is found under another name than `exclude` gives it."""
        if re.match(r"[A-Za-z0-9+.-]{2,}:", name):
            raise remote_include(where, name)
        is_relative = name.startswith(("./", "../"))
        folder = os.path.abspath(includer.parent if is_relative else self.settings.docs)  # noqa: PTH100
        excluded, pattern = set(self._excluded_everywhere()), options.get("exclude", "")
        if pattern.startswith(("./", "../", "/")):
            excluded |= {os.path.normpath(path) for path in _glob(pattern, str(includer.parent), where)}
        paths = [
            path
            for path in dict.fromkeys(_glob(name, folder, where))
            if os.path.isfile(path) and not {path, path.rpartition("/")[0]} & excluded  # noqa: PTH113
        ]
        if not paths:
            raise missing_include(where, name, [Path(folder)], ". A path from this file starts with ./ or ../")
        return [Path(path) for path in _in_order(paths, options.get("order", ""), where)]

    def _excluded_everywhere(self) -> list[str]:
        return [path for line in self.settings.exclude for path in _glob(line.text, str(self.settings.docs), line)]


def _joined(lines: Sequence[Line]) -> str:
    return "\n".join(line.text for line in lines)


def _cut(lines: Sequence[Line], text: str, start: int, end: int) -> Text:
    first, pieces = text.count("\n", 0, start), text[start:end].split("\n")
    return [line._replace(text=piece) for line, piece in zip(lines[first : first + len(pieces)], pieces, strict=False)]


def _append(text: Text, more: Sequence[Line]) -> None:
    """Where two pieces share a line, it comes from the first of them that is not blank."""
    if text and more:
        origin = text[-1] if text[-1].text.strip() or not more[0].text else more[0]
        text[-1:] = [origin._replace(text=text[-1].text + more[0].text), *more[1:]]
    else:
        text += more


def _unquoted(word: str) -> str:
    return word[1:-1].replace(f"\\{word[0]}", word[0]) if word.startswith(('"', "'")) else word


def _unescaped(text: str, where: Line) -> str:
    import warnings

    try:
        with warnings.catch_warnings(action="ignore"):  # an unknown escape stays as it is
            return text.encode("latin-1", "backslashreplace").decode("unicode_escape")
    except UnicodeDecodeError:
        raise include_fault(where, f'"{text}" has a broken escape', "Write a backslash twice.") from None


def _flag(options: Mapping[str, str], key: str, where: Line) -> bool:
    if (word := options.get(key, "")) not in ("true", "false", ""):
        raise include_fault(where, f'{key} cannot be "{word}"', "Write true or false.")
    return word == "true" if word else FLAGS[key]


def _without_front_matter(lines: Text) -> Text:
    length = front_matter_length(lines)
    if not any(re.match(r"[\w-]+:", line.text) for line in lines[:length]):
        return lines
    return lines[next((index for index in range(length, len(lines)) if lines[index].text), len(lines)) :]


def _between(lines: Text, start: str, end: str) -> Text:
    """With both delimiters, every stretch between them. With one, all after or before its first use."""
    text = _joined(lines)
    if start and end:
        stretches = _split(text, start, 0, len(text))
        spans = [span for stretch in stretches[1:] or stretches for span in _split(text, end, *stretch)[::2]]
    elif start:
        spans = [(text.index(start) + len(start), len(text))] if start in text else []
    else:
        spans = _split(text, end, 0, len(text))[:1] if end else [(0, len(text))]
    kept: Text = []
    for span in spans:
        _append(kept, _cut(lines, text, *span))
    return kept


def _split(text: str, mark: str, start: int, end: int) -> list[tuple[int, int]]:
    marks = [found.span() for found in re.compile(re.escape(mark)).finditer(text, start, end)]
    return list(zip([start, *(after for _, after in marks)], [*(before for before, _ in marks), end], strict=True))


def _laid_out(lines: Text, indent: Line, flags: Mapping[str, bool], *, is_markdown: bool) -> Text:
    """`include` repeats what stood before it on every line, and `include-markdown` as many spaces."""
    while not flags["trailing-newlines"] and len(lines) > 1 and not lines[-1].text:
        lines = lines[:-1]
    if flags["dedent"] and not is_markdown:
        lines = list(dedent_lines(lines))
    first = [indent]
    _append(first, lines)
    if flags["dedent"] and is_markdown:
        first = list(dedent_lines(first))
    if not flags["preserve-includer-indent"]:
        return first
    margin = " " * len(indent.text) if is_markdown else indent.text
    rest = [line._replace(text=margin + line.text) for line in first[1:]]
    return [first[0], *rest[:-1], first[-1]] if rest and not first[-1].text else [first[0], *rest]


def _glob(pattern: str, folder: str, where: Line) -> Iterator[str]:
    if os.path.isfile(whole := os.path.join(folder, pattern)):  # noqa: PTH113, PTH118 (pathlib would drop `./`)
        yield whole
    elif re.search(r"^!|[?*+@!]\(", pattern) or pattern.count("{") > 8:
        raise where.refuse(f'the glob "{pattern}" is of a kind that is not followed', "Use *, **, ?, [ab] and {a,b}.")
    elif braces := BRACES.search(pattern):
        for choice in braces[1].split(","):
            yield from _glob(pattern[: braces.start()] + choice + pattern[braces.end() :], folder, where)
    else:
        found = glob.iglob(pattern, root_dir=folder, recursive=True)  # noqa: PTH207
        yield from (os.path.join(folder, name) for name in found)  # noqa: PTH118


def _in_order(paths: list[str], order: str, where: Line) -> list[str]:
    if len(paths) == 1:
        return paths
    if not (match := ORDER.fullmatch(order)):
        raise where.refuse(f'order="{order}" gives steps no fixed order', "Order the files by their path or name.")
    parts: dict[str, Callable[[str], list[str]]] = {
        "path": lambda path: [path],
        "name": lambda path: [Path(path).name],
        "extension": lambda path: [Path(path).suffix, Path(path).name],
    }

    def key(path: str) -> list[Any]:
        texts = parts[match[3] or "path"](path)
        if match[2] != "natural":
            return texts
        return [[int(bit) if bit.isdecimal() else bit.lower() for bit in re.split(r"(\d+)", text)] for text in texts]

    return sorted(sorted(paths), key=key, reverse=bool(match[1]))
