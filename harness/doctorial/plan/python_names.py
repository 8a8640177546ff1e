"""The names that Python code leaves for later blocks, and those that it needs from earlier ones."""

import ast
import builtins
import re
from dataclasses import dataclass, field
from functools import lru_cache

from doctorial.python_trees import bound_by, parse

ANY = "*"  # from `import *`, or from code that cannot be parsed here
MAY_WRITE_FILE = re.compile(r"""(?i)save|write|dump|export|download|mkdir|makedirs|\.to_|output|["'][wax]b?["']""")


@dataclass
class Names:
    bound: set[str] = field(default_factory=set)
    needed: set[str] = field(default_factory=set)
    strings: set[str] = field(default_factory=set)  # which may name variables and files

    def binds(self, name: str) -> bool:
        return name in self.bound or (ANY in self.bound and not hasattr(builtins, name))


@lru_cache(maxsize=1024)
def names_in(code: str) -> Names:
    try:
        reader = _Reader(Names())
        reader.visit(parse(code))
    except (SyntaxError, RecursionError):
        return Names({ANY}, {ANY})
    return reader.names


class _Reader(ast.NodeVisitor):
    """Visits one scope in the order in which Python runs it."""

    def __init__(self, names: Names) -> None:
        self.names = names
        self.globals: set[str] = set()

    def need(self, name: str) -> None:
        if name not in self.names.bound:
            self.names.needed.add(name)

    def visit_Name(self, node: ast.Name) -> None:
        if isinstance(node.ctx, ast.Store):
            self.names.bound.add(node.id)
        else:
            self.need(node.id)

    def visit_Constant(self, node: ast.Constant) -> None:
        if isinstance(node.value, str):
            self.names.strings.add(node.value)

    def visit_alias(self, node: ast.alias) -> None:
        self.names.bound.add(bound_by(node))

    def visit_arg(self, node: ast.arg) -> None:
        self.generic_visit(node)
        self.names.bound.add(node.arg)

    def visit_Global(self, node: ast.Global) -> None:
        self.globals.update(node.names)

    def visit_ExceptHandler(self, node: ast.ExceptHandler) -> None:
        self.names.bound.update(filter(None, [node.name]))
        self.generic_visit(node)

    def visit_AugAssign(self, node: ast.AugAssign) -> None:
        if isinstance(node.target, ast.Name):
            self.need(node.target.id)
        self.generic_visit(node)

    def source_first(self, node: ast.AST) -> None:
        self.in_order(node, ("value", "iter", "generators"))

    visit_Assign = visit_AnnAssign = visit_NamedExpr = visit_For = visit_comprehension = source_first

    def in_order(self, node: ast.AST, first: tuple[str, ...]) -> None:
        for _, value in sorted(ast.iter_fields(node), key=lambda pair: pair[0] not in first):
            for child in value if isinstance(value, list) else [value]:
                if isinstance(child, ast.AST):
                    self.visit(child)

    def scope(self, node: ast.AST) -> None:
        inner = _Reader(Names(strings=self.names.strings))
        inner.in_order(node, ("generators", "decorator_list"))
        self.names.bound.update(filter(None, [getattr(node, "name", "")]))
        for name in inner.names.needed:
            self.need(name)
        self.names.bound |= inner.globals

    visit_FunctionDef = visit_AsyncFunctionDef = visit_ClassDef = visit_Lambda = scope
    visit_ListComp = visit_SetComp = visit_DictComp = visit_GeneratorExp = scope
