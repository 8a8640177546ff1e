"""argparse: parsers, their groups, parents and subparsers."""

from __future__ import annotations

import argparse
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from doctorial.checks.programs.interface import REST, SWITCH, UNKNOWN, Argument, Interface
from doctorial.checks.programs.modules import Outside
from doctorial.checks.programs.tracing.tracer import Library, Tracer
from doctorial.checks.programs.tracing.values import (
    ANY,
    Arguments,
    Class,
    Instance,
    Items,
    LibraryObject,
    Tracked,
    Value,
    items_of,
    lose,
    strings_of,
)

BOOLEAN = Outside("argparse.BooleanOptionalAction")
SWITCHES = ("store_true", "store_false", "store_const", "append_const", "count", BOOLEAN)
COUNTS: dict[Value, tuple[int, int | None]] = {
    None: (1, 1),
    "?": (0, 1),
    "*": (0, None),
    "+": (1, None),
    Outside("argparse.OPTIONAL"): (0, 1),
    Outside("argparse.ZERO_OR_MORE"): (0, None),
    Outside("argparse.ONE_OR_MORE"): (1, None),
}
LAUNCHERS_GIVE = {"--local_rank", "--local-rank"}
# A subclass may replace these: they only print, or the tracer follows the program's own calls to them.
MAY_BE_REPLACED = {
    "__init__",
    "parse_args",
    "error",
    "exit",
    "format_help",
    "format_usage",
    "print_help",
    "print_usage",
}


@dataclass(eq=False)
class Parser(LibraryObject):
    tracer: Tracer
    flags: dict[str, Argument] = field(default_factory=dict)
    positionals: list[Argument] = field(default_factory=list)
    commands: Commands | None = None
    is_open: bool = False
    abbreviates: bool = True
    is_subclass: bool = False

    def interface(self) -> Interface:
        if self.is_lost:
            return Interface(is_open=True)
        found = Interface(
            dict(self.flags), self.is_open, positionals=list(self.positionals), abbreviates=self.abbreviates
        )
        found.refuses_spare_words = True
        if self.commands:
            found.commands = {name: parser.interface for name, parser in self.commands.parsers.items()}
            found.has_other_commands = self.commands.has_others or self.commands.is_lost
            if self.commands.is_lost or not found.commands:
                found.commands, found.positionals = {}, [REST]
        return found

    def on___init__(self, given: Arguments) -> Value:
        self.abbreviates = given.get("allow_abbrev") is not False
        parents = items_of(given.get("parents")) if "parents" in given.named else []
        is_plain = given.get("prefix_chars", default="-") == "-" and given.get("fromfile_prefix_chars") is None
        if parents is None or not is_plain or len(given.positional) > 4 or given.has_more_positional:
            lose(self)
        for value in map(self.tracer.force, parents or ()):
            parent = value.base if isinstance(value, Instance) else value
            if not isinstance(parent, Parser) or parent.is_lost:
                return lose(self)
            self.flags |= parent.flags
            self.positionals += parent.positionals
            self.is_open |= parent.is_open
            self.commands = self.commands or parent.commands
        return None

    def on_add_argument(self, given: Arguments) -> Value:
        values = [self.tracer.force(value) for value in given.positional]
        names = [value for value in values if isinstance(value, str)]
        if not names or len(names) < len(values) or given.has_more_positional:
            self.is_open = True
            self.positionals.append(REST if given.get("nargs") is not None else UNKNOWN)
        elif not names[0].startswith("-"):
            argument = _argument(self.tracer, given)
            is_unsure = argument is UNKNOWN and given.get("nargs") is not None  # it may be a remainder
            self.positionals.append(
                REST if is_unsure or argument is REST else UNKNOWN if not self.tracer.is_certain else argument
            )
        else:
            self._add_flag(names, given)
        return Action(self)

    def _add_flag(self, names: list[str], given: Arguments) -> None:
        argument, action = _argument(self.tracer, given), given.get("action")
        is_required = given.get("required") is True and not LAUNCHERS_GIVE.intersection(names)
        if is_required and self.tracer.is_certain and argument is not UNKNOWN:
            argument = replace(argument, required_as=max(names, key=len))
        if action == BOOLEAN or not isinstance(action, str | None):  # an action of its own may add spellings
            negations = ("--no-", "--no_", "--no") if action != BOOLEAN else ("--no-",)
            names = [*names, *(no + name[2:] for name in names if name.startswith("--") for no in negations)]
        if earlier := [self.flags[name] for name in names if name in self.flags]:  # in another branch, or resolved
            names += [name for name, flag in self.flags.items() if any(flag is one for one in earlier)]
            argument = REST if REST in (argument, *earlier) else UNKNOWN
        self.flags |= dict.fromkeys(names, argument)

    def on_add_argument_group(self, _: Arguments) -> Value:
        return self

    on_add_mutually_exclusive_group = on_add_argument_group

    def on_add_subparsers(self, given: Arguments) -> Value:
        if self.commands:
            return lose(self)
        self.commands = Commands(self)
        if given.get("parser_class") is not None or given.get("action") is not None:
            lose(self.commands)
        return self.commands

    def on_parse_args(self, given: Arguments) -> Value:
        words = given.get("args", 0)
        if not isinstance(words, Leftover) or words.is_lost:
            return self.tracer.parses(words, self.interface)
        return self.tracer.parses(None, lambda: _after(words.first, self.interface()))

    on_parse_intermixed_args = on_parse_args

    def on_parse_known_args(self, given: Arguments) -> Value:
        module = self.tracer.program.module
        is_last = b"parse_args(" not in module.repository.data(module.path)
        words = given.get("args", 0)
        self.tracer.parses(words, lambda: _opened(self.interface()), is_last=is_last)
        return ANY if isinstance(words, Items) else Items([ANY, Leftover(self.interface())])

    def attribute(self, name: str) -> Value:
        return self if name in ("_optionals", "_positionals") else super().attribute(name)

    def on_set_defaults(self, _: Arguments) -> Value:
        return ANY

    on_print_help = on_print_usage = on_format_help = on_format_usage = on_set_defaults
    on_error = on_exit = on_get_default = on_set_defaults


@dataclass(eq=False)
class Leftover(Tracked):
    """The words that `parse_known_args` has left."""

    first: Interface


@dataclass(eq=False)
class Action(LibraryObject):
    """What `add_argument` returns."""

    parser: Parser

    def parts(self) -> Iterable[Value]:
        return (self.parser,)


@dataclass(eq=False)
class Commands(LibraryObject):
    """What `add_subparsers` returns."""

    parent: Parser
    parsers: dict[str, Parser] = field(default_factory=dict)
    has_others: bool = False
    harmless_settings = ("required", "dest", "metavar", "help")

    def on_add_parser(self, given: Arguments) -> Value:
        tracer = self.parent.tracer
        parser = Parser(tracer, is_open=self.parent.is_subclass, is_subclass=self.parent.is_subclass)
        parser.on___init__(replace(given, positional=[]))
        name, aliases = tracer.force(given.get("name", 0)), given.get("aliases")
        others = [] if aliases is None else strings_of(aliases)
        self.has_others |= not isinstance(name, str) or others is None
        for one in [name, *(others or ())] if isinstance(name, str) else ():
            if one in self.parsers:  # in another branch
                lose(parser)
            self.parsers[one] = parser
        return parser


def _argument(tracer: Tracer, given: Arguments) -> Argument:
    action, count = given.get("action"), given.get("nargs")
    if count in ("...", "A...", Outside("argparse.REMAINDER"), Outside("argparse.PARSER")):
        return REST
    if action in ("help", "version"):
        return REST
    if action in SWITCHES:
        return SWITCH
    counts = (
        (count, count)
        if isinstance(count, int)
        else COUNTS.get(count)
        if isinstance(count, Outside | str | None)
        else None
    )
    if counts is None or action not in (None, "store", "append", "extend"):
        return UNKNOWN
    choices = tracer.choices(given.get("choices")) or ()
    kind = {None: str, Outside("builtins.str"): str, Outside("builtins.int"): int}
    wanted = next((one for key, one in kind.items() if key == given.get("type")), None)
    is_plain = bool(choices) and all(type(choice) is wanted or choice is None for choice in choices)
    return Argument(*counts, choices=[str(one) for one in choices if one is not None] if is_plain else None)


def _after(first: Interface, second: Interface) -> Interface:
    """Two parsers, of which the second gets what the first has left."""
    if first.is_open or first.positionals or first.commands or second.commands:
        return _opened(first)
    flags = second.flags | dict.fromkeys(first.flags, UNKNOWN)
    return replace(second, flags=flags, abbreviates=first.abbreviates or second.abbreviates)


def _opened(interface: Interface) -> Interface:
    commands = {name: lambda read=read: _opened(read() or Interface()) for name, read in interface.commands.items()}
    return replace(interface, is_open=True, commands=commands)


def _new(tracer: Tracer, given: Arguments) -> Value:
    parser = Parser(tracer)
    parser.on___init__(given)
    return parser


def _extended(tracer: Tracer, given: Arguments) -> Value:
    names = {name for one in given.positional if isinstance(one, Class) for name in one.members}
    if "parse_args_into_dataclasses" in names:  # a copy of HfArgumentParser, which has a reader of its own
        return ANY
    parser = Parser(tracer, is_subclass="__init__" in names)
    if any(hasattr(argparse.ArgumentParser, name) for name in names - MAY_BE_REPLACED):
        lose(parser)
    return parser


CALLS: Library = {"argparse.ArgumentParser": _new, "class(argparse.ArgumentParser)": _extended}
