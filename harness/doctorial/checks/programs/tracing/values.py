"""What the tracer knows of a value. Strings, numbers, booleans and None stand for themselves."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias

from doctorial.checks.programs.modules import Module

Value: TypeAlias = object
ANY: Value = object()
CONSTANT = str | int | float | None


class Tracked:
    """Something that other code could change."""

    is_lost = False

    def parts(self) -> Iterable[Value]:
        """What other code could reach through it."""
        return ()


class LibraryObject(Tracked):
    """A parser, or another object of a library. Its methods that are understood are named `on_METHOD`."""

    harmless_settings: tuple[str, ...] = ()  # attributes that do not change which words it takes

    def attribute(self, name: str) -> Value:
        act = getattr(self, f"on_{name}", None)
        return Native(act, self) if act else lose(self)


def lose(*values: Value) -> Value:
    """Note that code which is not followed has these values. Returns `ANY`, as such code does."""
    waiting = list(values)
    while waiting:
        value = waiting.pop()
        if isinstance(value, Tracked) and not value.is_lost:
            value.is_lost = True
            waiting += value.parts()
    return ANY


def either(first: Value, second: Value) -> Value:
    """The value of something that may be one or the other."""
    return first if first is second or (type(first) is type(second) and first == second) else lose(first, second)


@dataclass(eq=False)
class Items(Tracked):
    """A list, tuple or set."""

    values: list[Value]
    read_from: set[str] = field(default_factory=set)  # the global names by which other modules could add to it

    def parts(self) -> Iterable[Value]:
        return self.values


@dataclass(eq=False)
class Table(Tracked):
    """A dictionary whose keys are strings."""

    values: dict[str, Value]
    read_from: set[str] = field(default_factory=set)

    def parts(self) -> Iterable[Value]:
        return self.values.values()


@dataclass(eq=False)
class CommandLine(Tracked):
    """`sys.argv`, or a copy of it from `start` on."""

    start: int = 0
    original: CommandLine | None = None

    def parts(self) -> Iterable[Value]:
        return (self.original,)  # code that looks at the words may deal with some of them itself


@dataclass(eq=False)
class Scope:
    module: Module
    outer: Scope | None = None
    names: dict[str, Value] = field(default_factory=dict)
    shared: set[str] = field(default_factory=set)  # declared `global` or `nonlocal`
    method_of: tuple[Class, Value] | None = None  # for `super()`

    def chain(self) -> Iterator[Scope]:
        scope: Scope | None = self
        while scope:
            yield scope
            scope = scope.outer

    def holder(self, name: str) -> Scope | None:
        return next((scope for scope in self.chain() if name in scope.names), None)

    def reached_by(self, node: ast.AST) -> list[Value]:
        """The values here that the code of a function or class names, if any of them could lead to a parser."""
        held = (value for scope in self.chain() for value in scope.names.values())
        if not any(isinstance(value, LibraryObject | Instance) for value in held):
            return []
        decorators = getattr(node, "decorator_list", ())  # they have run already
        parts = (part for part in ast.iter_child_nodes(node) if part not in decorators)
        names = {one.id for part in parts for one in ast.walk(part) if isinstance(one, ast.Name)}
        return [holder.names[name] for name in names if (holder := self.holder(name))]


@dataclass(eq=False)
class Function(Tracked):
    node: ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda
    scope: Scope
    name: str
    owner: Class | None = None
    binding: str = ""  # "staticmethod", "classmethod" or "property"
    is_wrapped: bool = False  # by a decorator that was not followed
    wraps: Function | None = None  # by `functools.wraps`
    marks: list[Value] = field(default_factory=list)  # what a library's decorators have put on it

    def parts(self) -> Iterable[Value]:
        return self.scope.reached_by(self.node)


@dataclass(eq=False)
class Class(Tracked):
    node: ast.ClassDef
    scope: Scope
    bases: list[Value]
    members: dict[str, Value]
    is_dataclass: bool = False

    def parts(self) -> Iterable[Value]:
        return [*self.members.values(), *self.bases]


@dataclass(eq=False)
class Instance(Tracked):
    of: Class
    attributes: dict[str, Value] = field(default_factory=dict)
    base: LibraryObject | None = None  # what it is to the library whose class it extends

    def parts(self) -> Iterable[Value]:
        return [*self.attributes.values(), self.base, self.of]


@dataclass(eq=False)
class Method(Tracked):
    function: Value
    owner: Value

    def parts(self) -> Iterable[Value]:
        return self.function, self.owner


@dataclass(eq=False)
class Native(Tracked):
    """A function of a library, or a method of `owner`, whose effect `act` has."""

    act: Callable[[Arguments], Value]
    owner: Value = None

    def parts(self) -> Iterable[Value]:
        return (self.owner,)


class Imported(NamedTuple):
    """A dotted name in a module of the repository, which is parsed only if the value is needed."""

    module: Module
    path: tuple[str, ...] = ()


class Subscripted(NamedTuple):
    """A type such as `Optional[int]`."""

    name: str
    arguments: list[Value]


class Super(NamedTuple):
    after: Class
    owner: Value


@dataclass
class Arguments:
    positional: list[Value] = field(default_factory=list)
    named: dict[str, Value] = field(default_factory=dict)
    has_more_positional: bool = False  # a `*words` whose length is not known
    has_more_named: bool = False

    @property
    def values(self) -> list[Value]:
        return [*self.positional, *self.named.values()]

    def get(self, name: str, position: int | None = None, default: Value = None) -> Value:
        if position is not None and position < len(self.positional):
            return self.positional[position]
        may_be_given = self.has_more_named or (position is not None and self.has_more_positional)
        return self.named.get(name, ANY if may_be_given else default)


def items_of(value: Value) -> list[Value] | None:
    """What a loop over it gives, if that is known."""
    return list(value.values) if isinstance(value, Items | Table) and not value.is_lost else None


def origins_of(*values: Value) -> set[str]:
    """The `read_from` of a list that is made from these."""
    return {name for value in values if isinstance(value, Items | Table) for name in value.read_from}


def strings_of(value: Value) -> list[str] | None:
    items = items_of(value)
    strings = [item for item in items or () if isinstance(item, str)]
    return strings if items is not None and len(strings) == len(items) else None
