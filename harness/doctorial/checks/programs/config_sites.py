"""The calls by which a program has a library fill its config classes, and the code on the way to them."""

from __future__ import annotations

import ast
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from doctorial.checks.programs.fields import Place, Record, assigned_value
from doctorial.checks.programs.interface import FLAG, Program
from doctorial.checks.programs.modules import Definition, Module
from doctorial.python_trees import flattened, last_name, text_of, texts_in

MOST_FUNCTIONS = 300
DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)


class Code(NamedTuple):
    """A function, or the top level of a module."""

    place: Place  # inside it
    nodes: list[ast.AST]
    function: ast.FunctionDef | None = None

    @property
    def calls(self) -> Iterator[ast.Call]:
        return (node for node in self.nodes if isinstance(node, ast.Call))

    @property
    def reads_argv(self) -> bool:
        return any(map(is_argv, self.nodes))


def may_use(program: Program, library: re.Pattern[str]) -> bool:
    """Whether its own text or the project's requirements name a library."""
    repository = program.module.repository
    return bool(library.search(repository.text(program.module.path)) or library.search(repository.requirements))


def reached(program: Program, cue: re.Pattern[str]) -> list[Code]:
    """The code that a program may run: in its own module, and in others whose text has `cue`."""
    module, place = program.module, Place(program.module)
    statements = module.tree.body if module.tree else []
    if program.function:
        statements = [one for one in statements if not (isinstance(one, ast.If) and "__main__" in texts_in(one.test))]
    nodes = list(_walk(statements))
    nodes += [ast.Name(program.function, ast.Load())] if program.function else []
    return closure([Code(place, nodes)], cue, module)


def closure(start: Iterable[Code], cue: re.Pattern[str], home: Module) -> list[Code]:
    """This code, and the functions that it names, in `home` or in a module whose text has `cue`."""
    found = list(start)
    seen = {code.function for code in found}
    has_cue = {home: True}
    for code in found:
        for node in code.nodes if len(found) < MOST_FUNCTIONS else ():
            named = node.func if isinstance(node, ast.Call) else node
            # Only a call is worth parsing another module for.
            is_near = isinstance(node, ast.Name) and not _is_imported(code.place.module, node.id)
            is_entry = isinstance(node, ast.Name) and not hasattr(node, "lineno")
            if not isinstance(named, ast.expr) or not (isinstance(node, ast.Call) or is_near or is_entry):
                continue
            if (one := function_named(code.place, named)) and one[1] not in seen:
                seen.add(one[1])
                module = one[0].module
                if module not in has_cue:
                    has_cue[module] = bool(cue.search(module.repository.text(module.path)))
                if has_cue[module]:
                    found.append(code_of(*one))
    return found


def function_named(place: Place, expression: ast.expr) -> tuple[Place, ast.FunctionDef] | None:
    meaning, home = place.resolve(expression)
    node = meaning.node if isinstance(meaning, Definition) else None
    return (home, node) if isinstance(node, ast.FunctionDef) else None


def code_of(place: Place, function: ast.FunctionDef) -> Code:
    """A function with its decorators, and all that is defined in it."""
    memo = place.module.repository.memo
    if ("code", function) not in memo:
        # A bare decorator is a call too.
        applied = [ast.Call(one, [], []) for one in function.decorator_list if not isinstance(one, ast.Call)]
        memo["code", function] = Code(place.inside(function), [*applied, *ast.walk(function)], function)
    code: Code = memo["code", function]
    return code


@dataclass
class SourceFiles(Collection[str]):
    """The files of this code and these fields' classes. Few callers need them, so they are found on first use."""

    codes: Sequence[Code]
    records: Callable[[], Iterable[Record]]

    @cached_property
    def paths(self) -> set[str]:
        found = list(self.records())
        for record in found:
            kinds = (field.allowed for field in record.own_fields.values())
            inner = [*record.lineage, *(one for allowed in kinds for one in (*allowed.records, *allowed.enums))]
            found += [one for one in dict.fromkeys(inner) if one not in found]
        return {one.place.module.path for one in found} | {code.place.module.path for code in self.codes}

    def __contains__(self, path: object) -> bool:
        return path in self.paths

    def __iter__(self) -> Iterator[str]:
        return iter(self.paths)

    def __len__(self) -> int:
        return len(self.paths)


def is_argv(node: ast.AST) -> bool:
    return last_name(node) == "argv"


@dataclass
class Handling:
    """What a project's own code does with the command line before the library gets it."""

    flags: set[str] = field(default_factory=set)  # those that it names
    words: set[str] = field(default_factory=set)  # what it may build flags from
    is_unknown: bool = False  # it may take or rewrite any flag

    def read(self, codes: Iterable[Code]) -> Handling:
        codes = list(codes)
        texts = {text for code in codes for node in code.nodes for text in _texts(code.place, node)}
        self.flags |= {flag for text in texts if FLAG.fullmatch(flag := text.removesuffix("="))}
        if any(text == "--" or text.endswith("=") for text in texts):
            self.words |= {text for text in texts if text.isidentifier()}
        self.is_unknown |= any(_takes_any_flag(node) for code in codes for node in code.nodes)
        return self

    def takes(self, flag: str) -> bool:
        is_under = any(flag.startswith(known) for known in self.flags if known.endswith((".", "_", "-")))
        return flag in self.flags or is_under or flag.lstrip("-").rpartition(".")[2] in self.words


def _texts(place: Place, node: ast.AST) -> Iterator[str]:
    if (text := text_of(node)) is not None:
        yield text
    elif isinstance(node, ast.Name) and node.id.isupper() and (value := assigned_value(place.resolve(node)[0])):
        yield from texts_in(value)


def _takes_any_flag(node: ast.AST) -> bool:
    match node:
        case ast.Call(func=ast.Attribute(attr="replace"), args=[ast.Constant("-" | "_"), ast.Constant("-" | "_")]):
            return True
        case ast.Attribute(attr="parse_known_args" | "add_subparsers"):
            return True
        case ast.Attribute(attr="argv", ctx=ast.Store()) | ast.Subscript(ctx=ast.Store() | ast.Del()):
            return is_argv(node) or is_argv(node.value)
    return False


def _is_imported(module: Module, name: str) -> bool:
    statements = module.bindings.get(name)
    return isinstance(statements[-1], ast.Import | ast.ImportFrom) if statements else False


def _walk(statements: list[ast.stmt]) -> Iterator[ast.AST]:
    """The nodes that run when these statements do, which leaves out the functions and classes that they define."""
    for statement in flattened(statements):
        if not isinstance(statement, DEFINITIONS):
            yield statement
            for child in ast.iter_child_nodes(statement):
                if not isinstance(child, ast.stmt | ast.ExceptHandler | ast.match_case):
                    yield from ast.walk(child)
