"""Follows names, imports and calls, until a library is asked to parse the command line."""

from __future__ import annotations

import ast
import builtins
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import partial, reduce
from posixpath import basename, dirname
from typing import NoReturn

from doctorial.checks.programs.interface import Interface, Program
from doctorial.checks.programs.modules import Module, Outside, module_at, module_named
from doctorial.checks.programs.tracing.builtins import BUILTINS, method_of
from doctorial.checks.programs.tracing.expressions import evaluate
from doctorial.checks.programs.tracing.statements import Frame
from doctorial.checks.programs.tracing.values import (
    ANY,
    Arguments,
    Class,
    CommandLine,
    Function,
    Imported,
    Instance,
    Items,
    LibraryObject,
    Method,
    Native,
    Scope,
    Super,
    Table,
    Value,
    either,
    items_of,
    lose,
)
from doctorial.python_trees import named_parameters

MOST_STEPS = 60_000
DEEPEST_CALL = 12
# Parsing a module takes time, so an imported name is followed only if it looks like this, or is given a parser.
MAY_LEAD_TO_PARSER = re.compile(r"pars|(?<![lt])arg|cli(?!ent|p)|main|opt(?:ion|s)|flag|command|app$|^run$", re.I)
MAKES_PARSER = re.compile(rb"ArgumentParser\(|import (?:click|typer|fire)\b")
EDITS_COMMAND_LINE = re.compile(rb"sys\.argv(?:(?:\[[^]\n]*\])? *\+?=[^=]|\.(?:remove|pop|insert|append|extend))")
LISTS = ("builtins.list", "builtins.tuple", "builtins.sorted")
HARMLESS_BASES = (Outside("builtins.object"), Outside("abc.ABC"))
Library = Mapping[str, Callable[["Tracer", Arguments], Value]]  # what each of its functions and classes does


class Finished(Exception):
    """The tracer has learnt all that it can."""


class Tracer:
    def __init__(self, program: Program, library: Library) -> None:
        self.program, self.library = program, library
        self.interface: Interface | None = None
        self.command_line = CommandLine()
        self.branches = 0  # how many conditions that are not known lie around the present statement
        self.may_have_left = False  # an earlier `return`, `continue` or exception may have skipped it
        self.notes: dict[str, list[Value]] = {}  # for a library's global state
        self.scopes: dict[Module, Scope] = {}
        self._imported: set[Module] = set()
        self._stack: list[ast.AST] = []
        self._steps = 0
        self._is_finishing = False

    def trace(self) -> Interface | None:
        try:
            scope = self.scope_of(self.program.module)
            if self.program.function:
                first, *rest = self.program.function.split(".")
                self.call(reduce(self.attribute, rest, self.force(self.lookup(first, scope))), Arguments())
        except Finished:
            pass
        return self.interface

    @property
    def is_certain(self) -> bool:
        return not self.branches and not self.may_have_left

    @contextmanager
    def branch(self) -> Iterator[None]:
        self.branches += 1
        try:
            yield
        finally:
            self.branches -= 1

    def count_step(self) -> None:
        self._steps += 1
        if self._steps > MOST_STEPS:
            raise Finished

    def parses(self, words: Value, describe: Callable[[], Interface], *, is_last: bool = True) -> Value:
        """A library parses `words`, where None is the command line. Unless it `is_last`, it leaves some to others."""
        if self._is_finishing or (isinstance(words, Items) and not words.is_lost):
            return ANY
        is_whole = words is None or (isinstance(words, CommandLine) and words.start == 1)
        if self.branches or not is_whole or self._may_be_edited():
            self.give_up()
        self._run_sharers()
        self.interface = describe()
        if is_last:
            raise Finished
        return ANY

    def give_up(self) -> NoReturn:
        self.interface = self.interface or Interface(is_open=True)
        raise Finished

    def _may_be_edited(self) -> bool:
        others = self._imported - self.scopes.keys()
        texts = (module.repository.data(module.path) for module in others)
        return self.command_line.is_lost or any(map(EDITS_COMMAND_LINE.search, texts))

    def _run_sharers(self) -> None:
        """Any module may add to a parser that is another's global, as `@cli.command()` does."""
        repository, done = self.program.module.repository, set[tuple[Module, str]]()
        self._is_finishing = True
        while waiting := [one for one in self._shared_names() if one not in done]:
            done.update(waiting)
            for module, name in waiting:
                home, is_package = dirname(module.path), module.is_package
                stem = (basename(home) if is_package else basename(module.path).removesuffix(".py")).encode()
                adds = re.compile(rf"{name}\.(?:add_\w+|command|group|callback)\b".encode())
                for path in repository.under("", (".py",)):
                    data = repository.data(path)
                    if (stem in data or (is_package and path.startswith(home))) and adds.search(data):
                        with self.branch():
                            self.scope_of(module_at(repository, path))
        self._is_finishing = False

    def _shared_names(self) -> Iterator[tuple[Module, str]]:
        for module, scope in self.scopes.items():
            if scope.names["__name__"] != "__main__":
                yield from ((module, name) for name, value in scope.names.items() if isinstance(value, LibraryObject))

    def scope_of(self, module: Module) -> Scope:
        if module not in self.scopes:
            is_main = module is self.program.module and not self.program.function
            self.scopes[module] = Scope(module, names={"__name__": "__main__" if is_main else module.path})
            may_have_left = self.may_have_left
            Frame(self, self.scopes[module]).run(module.tree.body if module.tree else [])
            self.may_have_left = may_have_left
        return self.scopes[module]

    def imports(self, node: ast.Import | ast.ImportFrom, module: Module) -> dict[str, Value]:
        names: dict[str, Value] = {}
        for alias in node.names:
            if isinstance(node, ast.Import):
                top = alias.name.partition(".")[0]
                self._note_import(self._source(module, alias.name))
                names[alias.asname or top] = self._note_import(
                    self._source(module, alias.name if alias.asname else top)
                )
            elif alias.name != "*":
                source = self._note_import(self._source(module, node.module or "", node.level))
                if isinstance(source, Imported):
                    self._note_import(source.module.submodule(alias.name))
                    names[alias.asname or alias.name] = Imported(source.module, (alias.name,))
                else:
                    names[alias.asname or alias.name] = self.attribute(source, alias.name)
        return names

    def _source(self, module: Module, name: str, level: int = 0) -> Module | Outside | None:
        found = module.imported(name, level)
        if isinstance(found, Outside) and not self.program.function:  # a script's folder is on the path, package or not
            return module_named(module.repository, name, (dirname(self.program.module.path),))
        return found

    def _note_import(self, source: Module | Outside | None) -> Value:
        if not isinstance(source, Module):
            return source or ANY
        self._imported.add(source)
        return Imported(source)

    def lookup(self, name: str, scope: Scope) -> Value:
        if holder := scope.holder(name):
            value = holder.names[name]
            if isinstance(value, Items | Table) and not holder.outer:
                if _is_changed(name, holder.module):
                    lose(value)
                if holder.names.get("__name__") != "__main__":
                    value.read_from.add(name)
            return self._eager(value)
        if hasattr(builtins, name):
            return Outside(f"builtins.{name}")
        sources = scope.module.star_sources
        if len(sources) == 1:
            return self.attribute(self._note_import(sources[0]), name)
        return ANY

    def _eager(self, value: Value) -> Value:
        if not isinstance(value, Imported) or not value.path:
            return value
        is_read = value.module in self.scopes and value.path[0] in self.scopes[value.module].names
        return self.force(value) if is_read or MAY_LEAD_TO_PARSER.search(value.path[-1]) else value

    def force(self, value: Value) -> Value:
        """The value itself, in place of a name that is imported."""
        if not isinstance(value, Imported) or not value.path:
            return value
        self.count_step()
        module, (name, *rest) = value
        inner = module.submodule(name)
        if inner and name not in module.bindings:
            found: Value = Imported(inner)
        elif inner and any(isinstance(one, ast.ImportFrom) and not one.module for one in module.bindings[name]):
            found = Imported(inner)  # `from . import name`
        else:
            found = self.force(self.lookup(name, self.scope_of(module)))
        return self.force(reduce(self.attribute, rest, found))

    def choices(self, value: Value) -> list[Value] | None:
        """The items of a list or dictionary, unless another module may add to it, as to a registry."""
        value = self.force(value)
        items, repository = items_of(value), self.program.module.repository
        for name in value.read_from if items and isinstance(value, Items | Table) else ():
            changes = _changes(name)
            if any(map(changes.search, repository.holding(name, repository.under("", (".py",))))):
                return None
        return items

    def attribute(self, owner: Value, name: str) -> Value:
        match owner:
            case Outside():
                return self.command_line if (owner.name, name) == ("sys", "argv") else Outside(f"{owner.name}.{name}")
            case Imported():
                return self._eager(Imported(owner.module, (*owner.path, name)))
            case LibraryObject():
                return owner.attribute(name)
            case Instance() if name in owner.attributes:
                return lose(owner.attributes[name]) if owner.is_lost else owner.attributes[name]
            case Instance():
                return self._member(owner, self.ancestors(owner.of), name)
            case Class():
                return self._member(owner, self.ancestors(owner), name)
            case Super():
                return self._member(owner.owner, self.ancestors(owner.after)[1:], name)
            case _:
                return method_of(owner, name)

    def ancestors(self, of: Class) -> list[Value]:
        self.count_step()
        bases = [self.force(base) for base in of.bases if base not in HARMLESS_BASES]
        return [of, *(one for base in bases for one in (self.ancestors(base) if isinstance(base, Class) else [base]))]

    def _member(self, owner: Value, ancestors: list[Value], name: str) -> Value:
        for ancestor in ancestors:
            if not isinstance(ancestor, Class):
                is_library = isinstance(owner, Instance) and owner.base and isinstance(ancestor, Outside)
                return self.attribute(owner.base, name) if isinstance(owner, Instance) and is_library else lose(owner)
            if name not in ancestor.members:
                continue
            member = ancestor.members[name]
            if not isinstance(member, Function) or member.binding == "staticmethod":
                return member
            if member.binding == "classmethod":
                return Method(member, owner.of if isinstance(owner, Instance) else owner)
            if member.binding == "property":
                return self.call(member, Arguments([owner]))
            return member if isinstance(owner, Class) else Method(member, owner)
        return Native(lambda _: None) if name == "__init__" else ANY

    def call(self, callee: Value, given: Arguments) -> Value:
        is_given_parser = any(
            isinstance(one, LibraryObject | Instance | Function | CommandLine) for one in given.values
        )
        if (
            is_given_parser
            or _is_constant(callee, "keys")
            or (isinstance(callee, Imported) and _may_make_parser(callee))
        ):
            callee = self.force(callee)
        match callee:
            case Outside() if act := self.library.get(callee.name):
                return act(self, given)
            case Outside(name="functools.partial") if given.positional:
                return Native(partial(self._call_partial, given), Items(given.values))
            case Outside() if builtin := BUILTINS.get(callee.name.removeprefix("builtins.")):
                if callee.name in LISTS and len(given.positional) == 1 and _is_constant(given.positional[0]):
                    given.positional = [self.force(given.positional[0])]
                return builtin(given)
            case Native():
                return callee.act(given)
            case LibraryObject():
                return self.call(self.attribute(callee, "call"), given)
            case Method():
                given.positional.insert(0, callee.owner)
                return self.call(callee.function, given)
            case Class():
                return self._construct(callee, given)
            case Function() if callee.node not in self._stack and len(self._stack) < DEEPEST_CALL:
                return self._enter(callee, given)
            case _:
                return lose(callee, *given.values)

    def _call_partial(self, first: Arguments, later: Arguments) -> Value:
        if first.has_more_positional:
            return lose(*first.values, *later.values)
        callee, *positional = first.positional
        given = replace(later, positional=positional + later.positional, named=first.named | later.named)
        given.has_more_named |= first.has_more_named
        return self.call(callee, given)

    def _construct(self, of: Class, given: Arguments) -> Value:
        instance, ancestors = Instance(of), self.ancestors(of)
        for ancestor in ancestors:
            if isinstance(ancestor, Outside) and (extend := self.library.get(f"class({ancestor.name})")):
                made = extend(self, Arguments([one for one in ancestors if isinstance(one, Class)]))
                instance.base = made if isinstance(made, LibraryObject) else None
        classes = [one for one in ancestors if isinstance(one, Class)]
        is_plain = classes == ancestors and not given.values and not any("__new__" in one.members for one in classes)
        has_start = instance.base or is_plain or any("__init__" in one.members for one in classes)
        if not has_start or any(one.is_dataclass for one in classes):
            return lose(of, *given.values)
        self.call(self.attribute(instance, "__init__"), given)
        return instance

    def _enter(self, function: Function, given: Arguments) -> Value:
        node, may_have_left = function.node, self.may_have_left
        if function.is_wrapped:  # its decorator may pass other arguments
            lose(*given.values)
            given = Arguments(has_more_positional=True, has_more_named=True)
        scope = Scope(function.scope.module, function.scope, self._bind(function, given))
        if function.owner and given.positional:
            scope.method_of = function.owner, given.positional[0]
        frame = Frame(self, scope)
        self._stack.append(node)
        if not frame.run([ast.Return(node.body)] if isinstance(node, ast.Lambda) else node.body):
            frame.results.append(None)
        self._stack.pop()
        self.may_have_left = may_have_left
        result = reduce(either, frame.results) if frame.results else ANY
        is_generator = result is None and b"yield" in scope.module.repository.data(scope.module.path)
        return ANY if is_generator else lose(result) if function.is_wrapped else result

    def _bind(self, function: Function, given: Arguments) -> dict[str, Value]:
        signature, names = function.node.args, dict[str, Value]()
        for parameter, position, default in named_parameters(function.node.args):
            value = given.get(parameter.arg, position, default=default or ANY)
            is_default = default is not None and value is default
            names[parameter.arg] = evaluate(self, default, function.scope) if default and is_default else value
        more = Items(given.positional[len(signature.posonlyargs) + len(signature.args) :])
        named = Table({name: value for name, value in given.named.items() if name not in names})
        if signature.vararg:
            names[signature.vararg.arg] = lose(more) if given.has_more_positional else more
        if signature.kwarg:
            names[signature.kwarg.arg] = lose(named) if given.has_more_named else named
        return names

    def decorator(self, decorate: Callable[[Arguments, Value], Value], given: Arguments) -> Value:
        """For a library's decorator, which may be written with arguments or bare."""
        if given.positional and isinstance(given.positional[0], Function):
            return decorate(Arguments(), given.positional[0])
        return Native(partial(_decorate, decorate, given))


def _decorate(decorate: Callable[[Arguments, Value], Value], given: Arguments, decorated: Arguments) -> Value:
    return decorate(given, decorated.get("f", 0))


def _is_constant(value: Value, *attributes: str) -> bool:
    """Whether it is an imported name in capitals, such as a table of choices, with these attributes after it."""
    if not isinstance(value, Imported) or len(value.path) <= len(attributes):
        return False
    name, *rest = value.path[-1 - len(attributes) :]
    return name.isupper() and tuple(rest) == attributes


def _may_make_parser(name: Imported) -> bool:
    module = (name.module.submodule(name.path[0]) if len(name.path) > 1 else None) or name.module
    return bool(MAKES_PARSER.search(module.repository.data(module.path)))


def _is_changed(name: str, module: Module) -> bool:
    """Whether a global list or dictionary is a registry, which code that is not followed may fill."""
    memo, key = module.repository.memo, ("changed", module.path, name)
    if key not in memo:
        memo[key] = bool(_changes(name).search(module.repository.text(module.path)))
    return bool(memo[key])


def _changes(name: str) -> re.Pattern[str]:
    return re.compile(rf"{name}(?:\[[^\n=]*\] *=[^=]| *[+|]=|\.(?:append|extend|insert|add|update|setdefault)\b)")
