"""click: commands and groups, with the options that decorators put on their functions."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from doctorial.checks.programs.interface import REST, UNKNOWN, Argument, Interface
from doctorial.checks.programs.modules import Outside
from doctorial.checks.programs.tracing.tracer import Library, Tracer
from doctorial.checks.programs.tracing.values import (
    Arguments,
    Function,
    Items,
    LibraryObject,
    Native,
    Table,
    Value,
    lose,
    strings_of,
)

HARMLESS_SETTINGS = {"help_option_names", "max_content_width", "show_default", "terminal_width", "color", "obj"}
OTHER_SOURCES = ("default", "envvar", "prompt", "cls", "callback")  # of a required option's value


class Parameter(NamedTuple):
    names: list[str] | None  # none for a positional argument, and None if they are not known
    argument: Argument


class Choice(NamedTuple):
    """The type of an option that takes one value."""

    values: list[str] | None  # None where any may do
    ignores_case: bool


@dataclass(eq=False)
class Command(LibraryObject):
    tracer: Tracer
    names: list[str] | None  # those that click's releases give it
    parameters: list[Value]
    commands: dict[str, Command] | None = None  # None unless it is a group
    has_other_commands: bool = False

    def parts(self) -> Iterable[Value]:
        return (self.commands or {}).values()

    def interface(self) -> Interface:
        if self.is_lost:
            return Interface(is_open=True)
        found = interface_with(self.parameters)
        if self.commands is not None:
            found.commands = {name: command.interface for name, command in self.commands.items()}
            found.has_other_commands = self.has_other_commands
            found.positionals += [] if self.commands else [REST]
        return found

    def on_call(self, given: Arguments) -> Value:
        if given.named.keys() - {"args", "prog_name", "obj", "standalone_mode"} or given.has_more_named:
            lose(self)
        return self.tracer.parses(given.get("args", 0), self.interface)

    on_main = on_call

    def on_add_command(self, given: Arguments) -> Value:
        command, name = self.tracer.force(given.get("cmd", 0)), given.get("name", 1)
        if not isinstance(command, Command):
            command = Command(self.tracer, None, [])
            lose(command)
        names = [name] if isinstance(name, str) else command.names if name is None else None
        if names is None or self.commands is None:
            self.has_other_commands = True
            return None
        for one in names:
            if self.commands.get(one, command) is not command:
                lose(command)
            self.commands[one] = command
        return None

    def on_command(self, given: Arguments, *, is_group: bool = False) -> Value:
        def decorate(settings: Arguments, function: Value) -> Value:
            command = _new_command(self.tracer, is_group, settings, function)
            self.on_add_command(Arguments([command]))
            return command

        decorator = self.tracer.decorator(decorate, given)
        return Native(decorator.act, self) if isinstance(decorator, Native) else decorator

    def on_group(self, given: Arguments) -> Value:
        return self.on_command(given, is_group=True)


def interface_with(parameters: Iterable[Value]) -> Interface:
    found = Interface(takes_dashed_values=True, refuses_spare_words=True)
    for parameter in parameters:
        if not isinstance(parameter, Parameter) or parameter.names is None:
            found.is_open = True
            found.positionals.append(UNKNOWN)
        elif parameter.names:
            found.flags |= {name: UNKNOWN if name in found.flags else parameter.argument for name in parameter.names}
        else:
            found.positionals.append(parameter.argument)
    return found


def has_plain_settings(given: Arguments) -> bool:
    """Whether a command parses as click does by default."""
    settings = given.get("context_settings")
    is_harmless = isinstance(settings, Table) and not settings.is_lost and settings.values.keys() <= HARMLESS_SETTINGS
    others = (given.get(name) for name in ("cls", "chain", "params", "commands"))
    return (settings is None or is_harmless) and all(value in (None, False) for value in others)


def spellings(declarations: Iterable[Value]) -> list[str] | None:
    """The flags in declarations such as `"-s", "--shout/--no-shout", "is_loud"`."""
    values = list(declarations)
    texts = [value for value in values if isinstance(value, str)]
    names = [part.strip() for text in texts for part in text.split("/") if part.strip().startswith("-")]
    return names if len(texts) == len(values) else None


def _new_command(tracer: Tracer, is_group: bool, given: Arguments, function: Value) -> Command:
    name = tracer.force(given.get("name", 0))
    names = [name] if isinstance(name, str) else None
    if name is None and isinstance(function, Function):
        dashed = function.name.lower().replace("_", "-")
        names = [dashed, re.sub(r"-(?:command|cmd|group|grp)$", "", dashed)]  # the second from click 8.2 on
    parameters = function.marks[::-1] if isinstance(function, Function) else []
    command = Command(tracer, names if given.get("aliases") is None else None, parameters, {} if is_group else None)
    is_plain = isinstance(function, Function) and not function.is_wrapped and len(given.positional) < 2
    if not is_plain or not has_plain_settings(given):
        lose(command)
    return command


def _command(tracer: Tracer, given: Arguments, *, is_group: bool = False) -> Value:
    return tracer.decorator(partial(_new_command, tracer, is_group), given)


def _group(tracer: Tracer, given: Arguments) -> Value:
    group = Command(tracer, None, [], {})
    if len(given.positional) > 1 or not has_plain_settings(given):
        lose(group)
    return group


def _marking(parameter: Parameter) -> Value:
    def decorate(decorated: Arguments) -> Value:
        target = decorated.get("f", 0)
        if isinstance(target, Function | Command):
            (target.marks if isinstance(target, Function) else target.parameters).append(parameter)
        return target

    return Native(decorate)


def _option(tracer: Tracer, given: Arguments) -> Value:
    names = None if given.has_more_positional else spellings(map(tracer.force, given.positional)) or None
    module = tracer.program.module
    is_required = given.get("required") is True and all(given.get(name) is None for name in OTHER_SOURCES)
    is_required &= b"default_map" not in module.repository.data(module.path)
    is_switch = any("/" in str(text) for text in given.positional) or True in (given.get("is_flag"), given.get("count"))
    unusual = (given.get(name) for name in ("nargs", "cls", "flag_value", "is_flag", "count", "is_eager", "prompt"))
    kind = tracer.force(given.get("type"))
    if is_switch and not given.get("is_eager"):
        argument = Argument(0, 0)
    elif any(value is not None for value in unusual) or not isinstance(kind, Choice | Outside | None):
        argument = UNKNOWN
    else:
        choices, ignores_case = kind if isinstance(kind, Choice) else (None, False)
        required_as = max(names, key=len) if names and is_required else ""
        argument = Argument(1, 1, choices, ignores_case, required_as)
    return _marking(Parameter(names, argument))


def _argument(tracer: Tracer, given: Arguments) -> Value:
    kind = tracer.force(given.get("type"))
    choices, ignores_case = kind if isinstance(kind, Choice) else (None, False)
    is_single = given.get("nargs", default=1) == 1 and given.get("cls") is None and given.get("required") is not False
    is_single &= given.get("default") is None and tracer.is_certain
    return _marking(Parameter([], Argument(1, 1, choices, ignores_case) if is_single else UNKNOWN))


def _ready_made(default: str, _: Tracer, given: Arguments) -> Value:
    names = spellings(given.positional[default == "--version" :])
    return _marking(Parameter(None if names is None else names or [default], UNKNOWN))


def _choice(tracer: Tracer, given: Arguments) -> Value:
    values = strings_of(Items(tracer.choices(given.get("choices", 0)) or [])) or None
    return Choice(values, given.get("case_sensitive", 1, default=True) is not True)


_CALLS: Library = {
    "command": _command,
    "group": partial(_command, is_group=True),
    "Group": _group,
    "option": _option,
    "argument": _argument,
    "Choice": _choice,
    **{f"{name}_option": partial(_ready_made, f"--{name}") for name in ("version", "help", "password")},
    "confirmation_option": partial(_ready_made, "--yes"),
    **dict.fromkeys(("pass_context", "pass_obj"), lambda _, given: given.get("f", 0)),
    **dict.fromkeys(("Path", "File", "IntRange", "FloatRange", "DateTime"), lambda _, __: Choice(None, False)),
}
CALLS: Library = {f"click.{name}": act for name, act in _CALLS.items()}
