"""typer: commands whose flags are the parameters of functions."""

from __future__ import annotations

import ast
import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

from doctorial.checks.programs.interface import REST, UNKNOWN, Argument, Interface
from doctorial.checks.programs.libraries.click import Parameter, has_plain_settings, interface_with, spellings
from doctorial.checks.programs.modules import Outside
from doctorial.checks.programs.tracing.expressions import evaluate
from doctorial.checks.programs.tracing.tracer import Finished, Library, Tracer
from doctorial.checks.programs.tracing.values import (
    ANY,
    Arguments,
    Class,
    Function,
    LibraryObject,
    Native,
    Subscripted,
    Value,
    lose,
)
from doctorial.python_trees import named_parameters

COMPLETION = dict.fromkeys(("--install-completion", "--show-completion"), REST)
WRAPPING_TYPES = ("Optional", "List", "list")
UNUSUAL = ("count", "is_eager", "prompt", "parser", "click_type", "is_flag", "flag_value")


class Declared(NamedTuple):
    """A call to `typer.Option` or `typer.Argument`."""

    is_option: bool
    given: Arguments


@dataclass(eq=False)
class App(LibraryObject):
    tracer: Tracer
    name: Value = None
    callback: Value = None
    commands: dict[str, Callable[[], Interface]] = field(default_factory=dict)
    groups: list[tuple[Value, App]] = field(default_factory=list)
    has_other_commands: bool = False
    may_be_single: bool = True

    def parts(self) -> Iterable[Value]:
        return [group for _, group in self.groups]

    def interface(self, *, is_top: bool = False) -> Interface:
        if self.is_lost:
            return Interface(is_open=True)
        if is_top and self.callback is None and not self.groups and len(self.commands) < 2:
            # A lone command is run without its name, unless there is another that the tracer has not seen.
            is_single = self.commands and self.may_be_single and not self.has_other_commands
            found = next(iter(self.commands.values()))() if is_single else Interface(is_open=True)
        else:
            found = Interface() if self.callback is None else _read(self.tracer, self.callback)
            commands = dict(self.commands)
            found.has_other_commands = self.has_other_commands
            for name, group in self.groups:
                if isinstance(own := name or group.name, str):
                    commands[own] = group.interface
                else:  # what becomes of a group with no name depends on typer's release
                    found.has_other_commands = True
            found.commands = commands
            found.positionals += [] if commands else [REST]
        found.flags |= COMPLETION
        return found

    def on_call(self, given: Arguments) -> Value:
        if given.named.keys() - {"args", "prog_name", "obj", "standalone_mode"} or given.has_more_named:
            lose(self)
        return self.tracer.parses(given.get("args", 0), partial(self.interface, is_top=True))

    def on_command(self, given: Arguments) -> Value:
        def decorate(decorated: Arguments) -> Value:
            function, name = self.tracer.force(decorated.get("f", 0)), self.tracer.force(given.get("name", 0))
            if name is None and isinstance(function, Function):
                name = function.name.lower().replace("_", "-")
            if isinstance(name, str):
                is_plain = has_plain_settings(given) and name not in self.commands
                self.commands[name] = partial(_read, self.tracer, function if is_plain else ANY)
            self.has_other_commands |= not isinstance(name, str)
            self.may_be_single &= not self.tracer.branches
            return function

        return Native(decorate, self)

    def on_callback(self, given: Arguments) -> Value:
        def decorate(decorated: Arguments) -> Value:
            if self.callback is not None or not has_plain_settings(given) or given.get("name", 0) is not None:
                lose(self)
            self.callback = self.tracer.force(decorated.get("f", 0))
            return self.callback

        return Native(decorate, self)

    def on_add_typer(self, given: Arguments) -> Value:
        group = self.tracer.force(given.get("typer_instance", 0))
        if not isinstance(group, App) or not has_plain_settings(given) or given.get("callback") is not None:
            group = App(self.tracer)
            lose(group)
        self.groups.append((given.get("name"), group))
        return None


def _read(tracer: Tracer, function: Value) -> Interface:
    while isinstance(function, Function) and function.wraps and not function.is_wrapped:
        function = function.wraps
    if not isinstance(function, Function) or function.is_wrapped or function.node.args.kwarg:
        return Interface(is_open=True)
    try:
        found = [_parameter(tracer, function, one, default) for one, _, default in named_parameters(function.node.args)]
    except (Finished, RecursionError):  # a subcommand is read only when it is used, after the trace has ended
        return Interface(is_open=True)
    return interface_with(parameter for parameter in found if parameter)


def _parameter(tracer: Tracer, function: Function, node: ast.arg, default: ast.expr | None) -> Parameter | None:
    kind = tracer.force(evaluate(tracer, node.annotation, function.scope)) if node.annotation else None
    if isinstance(kind, Outside) and kind.name in ("typer.Context", "click.Context"):
        return None
    value = tracer.force(evaluate(tracer, default, function.scope)) if default else ...
    declared, declarations = Declared(value is not ..., Arguments()), list[Value]()
    if isinstance(value, Declared):
        declared, declarations, value = value, value.given.positional[1:], value.given.get("default", 0, ...)
    elif isinstance(kind, Subscripted) and kind.name.endswith(".Annotated") and kind.arguments:
        kind, *notes = map(tracer.force, kind.arguments)
        if len(notes) != 1 or not isinstance(notes[0], Declared):
            return Parameter(None, UNKNOWN)
        declared, declarations = notes[0], notes[0].given.positional
    elif not _is_plain_type(kind) or (
        value is ANY and isinstance(default, ast.Name | ast.Attribute) and not _is_enum(kind)
    ):
        return Parameter(None, UNKNOWN)  # either may stand for a `typer.Option` with other names
    elif isinstance(default, ast.Call) and value is ANY and kind != Outside("pathlib.Path"):
        return Parameter(None, UNKNOWN)
    is_list = isinstance(kind, Subscripted) and not kind.name.endswith((".Optional", ".Literal"))
    while isinstance(kind, Subscripted) and kind.name.rpartition(".")[2] in WRAPPING_TYPES and kind.arguments:
        kind = tracer.force(kind.arguments[0])
    given = declared.given
    choices = _choices(kind) if all(given.get(name) is None for name in UNUSUAL) else None
    ignores_case = given.get("case_sensitive", default=True) is not True
    if not declared.is_option:
        return Parameter([], Argument(1, 1, choices, ignores_case) if value is ... and not is_list else UNKNOWN)
    names = None if given.has_more_positional else spellings(map(tracer.force, declarations))
    is_switch = kind == Outside("builtins.bool") or (kind is None and isinstance(value, bool))
    is_single = choices is not None or (isinstance(kind, Outside) and not is_switch)
    if names == []:
        own = str(next(iter(declarations), node.arg)).replace("_", "-")
        prefixes = ("--",) if is_single else ("--", "--no-")
        names = [prefix + name for prefix in prefixes for name in dict.fromkeys((own, own.lower()))]
    if any(given.get(name) is not None for name in UNUSUAL) or not (is_single or is_switch):
        return Parameter(names, UNKNOWN)
    is_required = value is ... and all(given.get(name) is None for name in ("envvar", "default_factory", "callback"))
    required_as = max(names, key=len) if names and is_required and is_single else ""
    return Parameter(names, Argument(int(is_single), int(is_single), choices, ignores_case, required_as))


def _is_plain_type(kind: Value) -> bool:
    if isinstance(kind, Outside | Subscripted):
        is_standard = kind.name.partition(".")[0] in {*sys.stdlib_module_names, "typer", "typing_extensions"}
        inner = kind.arguments if isinstance(kind, Subscripted) and not kind.name.endswith(".Literal") else []
        return is_standard and not kind.name.endswith(".Annotated") and all(map(_is_plain_type, inner))
    return kind is None or isinstance(kind, Class)


def _is_enum(kind: Value) -> bool:
    return isinstance(kind, Class) and any(base in kind.bases for base in map(Outside, ("enum.Enum", "enum.StrEnum")))


def _choices(kind: Value) -> list[str] | None:
    values: list[Value] = []
    if isinstance(kind, Subscripted) and kind.name.endswith(".Literal"):
        values = kind.arguments
    elif isinstance(kind, Class) and _is_enum(kind):
        values = [value for value in kind.members.values() if not isinstance(value, Function)]
    return [str(value) for value in values] if values and all(isinstance(value, str) for value in values) else None


def _new(tracer: Tracer, given: Arguments) -> Value:
    app = App(tracer, given.get("name"), tracer.force(given.get("callback")))
    if not has_plain_settings(given):
        lose(app)
    return app


def _run(tracer: Tracer, given: Arguments) -> Value:
    return tracer.parses(None, partial(_read, tracer, tracer.force(given.get("function", 0))))


CALLS: Library = {
    "typer.Typer": _new,
    "typer.run": _run,
    "typer.Option": lambda _, given: Declared(True, given),
    "typer.Argument": lambda _, given: Declared(False, given),
}
