"""A module that is parsed one top-level statement at a time, as its names are asked for. Config modules are long."""

from __future__ import annotations

import ast
import re
from functools import cached_property

from doctorial.checks.programs.modules import Module, Outside
from doctorial.checks.reading.repository import Repository
from doctorial.python_trees import bound_names, flattened, parse

STATEMENT_START = re.compile(r"\n(?=[A-Za-z_@])(?!(?:else|elif|except|finally)\b)")
DEFINITION = re.compile(r"^(?:class|def|async def) +(\w+)", re.MULTILINE)
ANNOTATED = re.compile(r"\n[ \t]+([a-z]\w*) *:")


class Outline(Module):
    @cached_property
    def pieces(self) -> list[tuple[str | None, str]]:
        """The text of each top-level statement, with its name if it is a class or a function."""
        groups: list[list[str]] = []
        is_cut = is_in_string = False
        for text in STATEMENT_START.split(self.repository.text(self.path)):
            if is_cut:
                groups[-1].append(text)
            else:
                groups.append([text])
            is_in_string ^= text.count('"""') % 2 == 1
            is_cut = is_in_string or text.startswith("@")
        texts = ["\n".join(group) for group in groups]
        found = (DEFINITION.search(text) if text.startswith("@") else DEFINITION.match(text) for text in texts)
        return [(match and match[1], text) for match, text in zip(found, texts, strict=True)]

    @cached_property
    def annotated(self) -> dict[str, list[str]]:
        """The classes that seem to have each field. Nothing is parsed."""
        found: dict[str, list[str]] = {}
        for owner, text in self.pieces:
            if owner and text.startswith(("class", "@")):
                for name in ANNOTATED.findall(text.partition(" def ")[0]):
                    found.setdefault(name, []).append(owner)
        return found

    @cached_property
    def bindings(self) -> dict[str, list[ast.stmt]]:
        return _Bindings(self)

    def imported(self, name: str, level: int = 0) -> Module | Outside | None:
        found = super().imported(name, level)
        return outline_at(self.repository, found.path) if isinstance(found, Module) else found

    def submodule(self, name: str) -> Module | None:
        found = super().submodule(name)
        return found and outline_at(self.repository, found.path)


class _Bindings(dict[str, list[ast.stmt]]):
    def __init__(self, outline: Outline) -> None:
        self.outline = outline

    def get(self, name: str, default: object = None) -> list[ast.stmt]:
        if name not in self:
            word = "import *" if name == "*" else name
            texts = [text for owner, text in self.outline.pieces if (owner == name if owner else word in text)]
            try:
                statements = [one for text in texts for one in flattened(parse(text).body)]
            except SyntaxError:  # the cut fell inside a statement
                statements = self.outline.statements
            self[name] = [one for one in statements if name in bound_names(one)]
        return self[name]


def outline_at(repository: Repository, path: str) -> Outline:
    outline: Outline = repository.memo.setdefault(("outline", path), Outline(repository, path))
    return outline
