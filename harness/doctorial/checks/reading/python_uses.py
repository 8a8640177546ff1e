"""The dotted names that a page's Python takes from other modules."""

import ast
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from doctorial.checks.reading.python_blocks import PythonBlock
from doctorial.pages.model import Line


class Use(NamedTuple):
    dotted: str
    modules: int  # how many of its first parts must be modules
    line: Line
    code: PythonBlock


def uses_in(codes: Sequence[PythonBlock]) -> Iterator[Use]:
    """Each import, and each attribute of a name that only imports bind. Code that catches the failure is left out."""
    imported: dict[str, str] = {}
    assigned = own_names(codes)
    for code in codes:
        for node in _unguarded(code.tree):
            if isinstance(node, ast.Import):
                for alias in node.names:
                    top = alias.name.partition(".")[0]
                    imported[alias.asname or top] = alias.name if alias.asname else top
                    yield Use(alias.name, alias.name.count(".") + 1, code.line(alias.lineno), code)
            elif isinstance(node, ast.ImportFrom):
                for alias in node.names:
                    imported.pop(alias.asname or alias.name, None)
                    if node.module and not node.level:
                        dotted = imported[alias.asname or alias.name] = f"{node.module}.{alias.name}".removesuffix(".*")
                        yield Use(dotted, node.module.count(".") + 1, code.line(alias.lineno), code)
            elif isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Load):
                first, *rest = _parts(node)
                if first in imported and first not in assigned:
                    yield Use(".".join([imported[first], *rest]), 0, code.line(node.lineno), code)


def own_names(codes: Sequence[PythonBlock]) -> set[str]:
    """What the page defines or assigns, at any depth."""
    names = set()
    for node in (node for code in codes for node in ast.walk(code.tree)):
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            names.add(node.name)
        elif isinstance(node, ast.arg):
            names.add(node.arg)
        elif isinstance(node, ast.Name | ast.Attribute) and isinstance(node.ctx, ast.Store):
            names.add(node.id if isinstance(node, ast.Name) else node.attr)
    return names


def _unguarded(tree: ast.AST) -> Iterator[ast.AST]:
    """Nodes in the order of the text. A dotted name comes once, whole."""
    waiting = [tree]
    while waiting:
        yield (node := waiting.pop())
        is_dotted = isinstance(node, ast.Attribute) and _parts(node)[0]
        if not is_dotted and not (isinstance(node, ast.Try) and node.handlers):
            waiting += reversed(list(ast.iter_child_nodes(node)))


def _parts(node: ast.expr) -> list[str]:
    """The first is empty where the chain starts at something other than a name."""
    parts = []
    while isinstance(node, ast.Attribute):
        parts.append(node.attr)
        node = node.value
    return [node.id if isinstance(node, ast.Name) else "", *reversed(parts)]
