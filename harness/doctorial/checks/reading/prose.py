"""What a page says around its commands: which variables to set, and which pages come first."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from posixpath import dirname, normpath, splitext
from urllib.parse import unquote

from doctorial.checks.reading.repository import Repository
from doctorial.errors import Refusal
from doctorial.pages import ReaderSettings, read_page

FENCE = re.compile(r"\n[ \t>]*(`{3,}|~{3,})([^`\n]*)(?=\n|\Z)")
COMMENT = re.compile(r"#(?<!\S#)#* ?(.*)")
ASKS = re.compile(
    r"\b(?:set|sets|setting|export\w*|replac\w+|defin\w+|assum\w+|substitut\w+|stored?|where|provid\w+|fill|specif\w+"
    r"|suppl\w+|chang\w+|updat\w+|configur\w+|your|must|should|needs?|requir\w+|expects?|ensure|sure|env|environment)\b",
    re.IGNORECASE,
)
FIRST = re.compile(
    r"prerequisite|requirement|\b(?:before|first|already|follow\w*|complet\w+|finish\w*|assum\w+|continu\w+|after"
    r"|previous|set ?up|setting up|install\w*|builds? on|sure|ensure|getting started|same shell)\b",
    re.IGNORECASE,
)
LINK = re.compile(r"\]\(<?([^()\s>]+)|\]: +(\S+)|\{doc\}`(?:[^`<]*<)?([^`>]+)|=\"([^\"\s]+\.(?:md|html))")
LABEL = re.compile(r"\{ref\}`(?:[^`<]*<)?([^`>]+)|\]\(#?([\w-]+)\)")
ENDINGS = tuple(index + suffix for index in ("", "/index") for suffix in (".md", ".mdx", ".rst"))


class Prose:
    def __init__(self, text: str, path: Path, repository: Repository) -> None:
        self.text, self.path, self.repository = text, path, repository

    @cached_property
    def _pieces(self) -> list[str]:
        """Prose and code, in turn."""
        pieces, done, opening, text = [], 0, None, f"\n{self.text}"
        directives: list[str] = []  # the open fences that hold prose, such as MyST's ```{note}
        for fence in FENCE.finditer(text):
            marks, info = fence[1], fence[2].strip()
            if opening:
                if marks.startswith(opening[1]) and not info:
                    pieces += [text[done : opening.start()], text[opening.end() : fence.start()]]
                    done, opening = fence.end(), None
            elif info.startswith("{") and not info.startswith(("{code", "{.", "{ .")):
                directives.append(marks)
            elif not info and directives[-1:] == [marks]:
                directives.pop()
            else:
                opening = fence
        return [*pieces, text[done:]]

    @cached_property
    def outside_code(self) -> str:
        return "\n".join(self._pieces[::2])

    @cached_property
    def comments(self) -> list[str]:
        return [" ".join(COMMENT.findall(code)) for code in self._pieces[1::2] if "#" in code]

    @cached_property
    def passages(self) -> list[str]:
        """The paragraphs and the comments in code. A list or table is one passage with the words that lead to it."""
        return [*re.split(r"\n\s*\n(?!\s*(?:[-*|]|\d+\.) )", self.outside_code), *self.comments]

    def mentions(self, name: str) -> list[str]:
        # A name like `model` is also a word, so it counts only where it is written as code.
        spelt = rf"(?<![\w<-]){name}(?![\w>])" if name.isupper() or "_" in name else rf"(?:\$\{{?|`){name}\b"
        if name not in self.outside_code and not any(name in comments for comments in self.comments):
            return []
        return [passage for passage in self.passages if name in passage and re.search(spelt, passage)]

    def says_to_set(self, name: str) -> bool:
        entry = rf"(?m)^\s*(?:[-*|]|\d+\.) [*`$ {{]*{name}\b|\b{name}="
        return any(ASKS.search(passage) or re.search(entry, passage) for passage in self.mentions(name))

    def assigns(self, name: str) -> bool:
        pattern = rf"(?:^[ \t>$]*|\bexport +(?:\S+ +)*?){name}=(?!.*\\$)"
        return f"{name}=" in self.text and bool(re.search(pattern, self.text, re.MULTILINE))

    @cached_property
    def links(self) -> dict[Path, bool]:
        """The pages that this one links to, and for each, whether it is to be done first."""
        found: dict[Path, bool] = {}
        heading = ""
        for paragraph in re.split(r"\n\s*\n", self.outside_code):
            heading = title[0] if (title := re.search(r"\n#+ .*", f"\n{paragraph}")) else heading
            for path in self._targets(paragraph) if any(mark in paragraph for mark in ("]", "}`", "href=")) else ():
                found[path] = found.get(path, False) or bool(FIRST.search(f"{heading}\n{paragraph}"))
        found.pop(self.path, None)
        return found

    def linked(self, *, first: bool) -> list[Prose]:
        """The linked pages. With `first`, those to be done first, and those that they put first in turn."""
        found = {self.path: self}
        for _ in range(3 if first else 1):
            for page in list(found.values()):
                for path, is_first in page.links.items():
                    if path not in found and (is_first or not first):
                        prose = Prose(self._text_of(path), path, self.repository)
                        found[path] = self.repository.memo.setdefault(("prose", path), prose)
        return list(found.values())[1:]

    def _text_of(self, path: Path) -> str:
        """As Markdown, like the page's own."""
        if path.suffix != ".rst":
            return self.repository.text(path)
        if known := self.repository.memo.get(("prose", path)):
            return known.text
        try:
            return read_page(path, ReaderSettings(root=self.repository.root), []).text
        except Refusal:
            return ""

    def _targets(self, paragraph: str) -> Iterator[Path]:
        for link in LINK.finditer(paragraph):
            target = unquote(re.split("[#?]", next(filter(None, link.groups())))[0])
            stem = re.sub(r"\.(?:mdx?|rst|html)$|/$", "", target)
            if "://" in target or target.startswith("/"):
                yield from self.repository.pages_at_address(stem)
            elif stem:
                folders = (dirname(self.path), splitext(self.path)[0])  # a site serves a page as a folder
                names = (normpath(f"{folder}/{stem}{end}") for folder in folders for end in ENDINGS)
                yield from (Path(name) for name in names if self.repository.data(name))
        for label in LABEL.finditer(paragraph):
            if page := self.repository.labels.get(label[1] or label[2]):
                yield page
