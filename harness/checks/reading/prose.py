"""What a page says around its commands: which variables to set, and which pages come first."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from posixpath import normpath
from urllib.parse import unquote

from harness.checks.reading.repository import Repository

FENCE = re.compile(r"^[ \t>]*(`{3,}|~{3,})(?![ \t]*\{(?!code|\.))[^`\n]*\n(.*?)^[ \t>]*\1[`~]*[ \t]*$", re.M | re.S)
COMMENT = re.compile(r"(?:^|(?<=\s))#+ ?(.*)", re.MULTILINE)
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
LINK = re.compile(r"\]\(<?([^()\s>]+)|\{doc\}`(?:[^`<]*<)?([^`>]+)|^\s*\[[^\]]+\]: +(\S+)|href=\"([^\"]+)", re.M)
LABEL = re.compile(r"\{ref\}`(?:[^`<]*<)?([^`>]+)|\]\(#?([\w-]+)\)")


class Prose:
    def __init__(self, text: str, path: Path, repository: Repository) -> None:
        self.text, self.path, self.repository = text, path, repository

    @cached_property
    def outside_code(self) -> str:
        return FENCE.sub("", self.text)

    @cached_property
    def passages(self) -> list[str]:
        """The paragraphs and the comments in code. A list or table is one passage with the words that lead to it."""
        comments = [" ".join(COMMENT.findall(fence[2])) for fence in FENCE.finditer(self.text)]
        return [*re.split(r"\n\s*\n(?!\s*(?:[-*|]|\d+\.) )", self.outside_code), *comments]

    def mentions(self, name: str) -> list[str]:
        # A name like `model` is also a word, so it counts only where it is written as code.
        spelt = rf"(?<![\w<-]){name}(?![\w>])" if name.isupper() or "_" in name else rf"(?:\$\{{?|`){name}\b"
        return [passage for passage in self.passages if name in passage and re.search(spelt, passage)]

    def says_to_set(self, name: str) -> bool:
        entry = re.compile(rf"^\s*(?:[-*|]|\d+\.) [*`$ {{]*{name}\b|\b{name}=", re.MULTILINE)
        return any(ASKS.search(passage) or entry.search(passage) for passage in self.mentions(name))

    def assigns(self, name: str) -> bool:
        return bool(re.search(rf"(?:^[ \t>$]*|\bexport +(?:\S+ +)*?){name}=(?!.*\\$)", self.text, re.MULTILINE))

    @cached_property
    def links(self) -> dict[Path, bool]:
        """The pages that this one links to, and for each, whether it is to be done first."""
        found: dict[Path, bool] = {}
        heading = ""
        for paragraph in re.split(r"\n\s*\n", self.outside_code):
            heading = next(iter(re.findall(r"^#+ .*", paragraph, re.MULTILINE)), heading)
            for path in self._targets(paragraph):
                found[path] = found.get(path, False) or bool(FIRST.search(f"{heading}\n{paragraph}"))
        found.pop(self.path, None)
        return found

    def linked(self, *, first: bool) -> list[Prose]:
        """The linked pages. With `first`, those to be done first, and those that they put first in turn."""
        found = {self.path: self}
        for _ in range(3 if first else 1):
            for prose in list(found.values()):
                for path, is_first in prose.links.items():
                    if path not in found and (is_first or not first):
                        found[path] = Prose(self.repository.text(path), path, self.repository)
        return list(found.values())[1:]

    def _targets(self, paragraph: str) -> Iterator[Path]:
        for link in LINK.finditer(paragraph):
            target = unquote(re.split("[#?]", next(filter(None, link.groups())))[0])
            stem = re.sub(r"\.(?:md|html)$|/$", "", target)
            if "://" in target or target.startswith("/"):
                yield from self.repository.pages_at_address(stem)
            elif stem:
                folders = (self.path.parent, self.path.with_suffix(""))  # a site serves a page as a folder
                names = (normpath(f"{folder}/{stem}{end}") for folder in folders for end in (".md", "/index.md"))
                yield from (Path(name) for name in names if self.repository.text(Path(name)))
        for label in LABEL.finditer(paragraph):
            if page := self.repository.labels.get(label[1] or label[2]):
                yield page
