"""What a program accepts on its command line, whichever library parses it, and what it would refuse in some words."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

from doctorial.checks.programs.modules import Module
from doctorial.errors import nearest

Kind = Literal["unknown-flag", "unknown-subcommand", "invalid-value", "missing-flag"]
FLAG = re.compile(r"--?[A-Za-z_][\w.-]*", re.ASCII)
TRUTH_VALUE = re.compile(r"true|false|[01]", re.IGNORECASE)
COMMAND_NAME = re.compile(r"(?!(?:arg|argument|option|opt|flag|param|parameter)s?$)[a-z][a-z_-]*")
MOST_LISTED = 12


class Program(NamedTuple):
    """Where a command starts: in a module that runs as `__main__`, or in a console script's function."""

    module: Module
    function: str | None = None


@dataclass(frozen=True)
class Argument:
    """A flag, which its spellings share, or a positional argument."""

    least: int = 1  # how many values it takes
    most: int | None = 1  # None for any number
    choices: Collection[str] | None = None  # None where any value may do
    ignores_case: bool = False
    required_as: str = ""  # the spelling to ask for, if the program refuses to start without this flag
    takes_rest: bool = False  # all that follows is its value, flags too


SWITCH = Argument(0, 0)
UNKNOWN = Argument(0, None)  # it is there, and no more is known of it
REST = Argument(0, None, takes_rest=True)


@dataclass
class Interface:
    flags: dict[str, Argument] = field(default_factory=dict)  # by each spelling, with its dashes: `--trainer.steps`
    is_open: bool = False  # it may take other flags too
    may_have_others: bool = False  # from code that cannot be seen, so only a slip for one of its own is reported
    open_under: tuple[str, ...] = ()  # it may take any flag that starts so: `--model.`
    positionals: list[Argument] = field(default_factory=list)  # those before a subcommand, if it has any
    commands: Mapping[str, Callable[[], Interface | None]] = field(default_factory=dict)  # each read when it is used
    has_other_commands: bool = False
    abbreviates: bool = False  # the start of a long flag will do
    refuses_spare_words: bool = False  # such as a value after a switch
    takes_dashed_values: bool = False  # the word after a flag is its value, even if it starts with a dash
    spell: Callable[[str], str] = str  # from a flag as it is typed to its key in `flags`
    for_words: Callable[[Sequence[str]], Interface] | None = None  # stands in for it, if the words decide its flags
    unlisted: Collection[str] = ()  # flags that are never suggested
    excusing: Collection[str] = ()  # flags with which it may take any others
    sources: Collection[str] = ()  # the files that it was read from

    @property
    def takes_only_flags(self) -> bool:
        return self.refuses_spare_words and not (self.is_open or self.positionals or self.commands)


@dataclass(frozen=True)
class Problem:
    kind: Kind
    index: int | None  # of the word
    path: tuple[str, ...]  # the subcommands that lead there
    message: str  # it follows the program's name
    fix: str


@dataclass
class Verdict:
    problems: list[Problem] = field(default_factory=list)
    known: list[int] = field(default_factory=list)  # the words that are flags or subcommands which the program has
    unknown: list[int] = field(default_factory=list)  # the flags that it has not


def judge(interface: Interface, words: Sequence[str], blanks: Collection[int] = ()) -> Verdict:
    """What the program would refuse. `blanks` are the words that the reader or the shell replaces, or fills in."""
    if {"-h", "--help", *interface.excusing} & {word.partition("=")[0] for word in words}:
        return Verdict()
    reading = _Reading(words, blanks)
    current: Interface | None = interface.for_words(words) if interface.for_words else interface
    while current:
        current = reading.command(current)
    return reading.verdict


@dataclass
class _Reading:
    words: Sequence[str]
    blanks: Collection[int]
    verdict: Verdict = field(default_factory=Verdict)
    path: tuple[str, ...] = ()
    index: int = 0
    outer_flags: dict[str, str] = field(default_factory=dict)  # each with the subcommand that it must stand before

    def command(self, interface: Interface) -> Interface | None:
        """Read the words of one command, and return the subcommand that takes the rest."""
        given: list[Argument] = []
        waiting = list(interface.positionals)
        is_exact = True  # the place of each word so far is certain
        first = "".join(self.words[self.index : self.index + 1])
        is_command = COMMAND_NAME.fullmatch(first) and self.index not in self.blanks
        if is_command and interface.takes_only_flags:
            self.report("unknown-subcommand", self.index, f"has no subcommand {first}", "It takes only flags.")
            return None
        while self.index < len(self.words):
            word = self.words[self.index]
            if word in ("--", "-"):
                return None
            if self.is_flag(self.index):
                matches = self.flag(interface)
                given += matches
                if any(match.takes_rest for match in matches):
                    return None
                is_exact &= self.values(interface, matches)
                continue
            is_exact &= self.index not in self.blanks and not word.startswith("-")
            if any(argument.takes_rest for argument in waiting):
                return None
            is_counted = all(argument.least == argument.most == 1 for argument in waiting)
            if interface.commands and not (is_exact and is_counted):
                return None
            if interface.commands and not waiting:
                return self.subcommand(interface)
            if waiting and is_exact and is_counted:
                self.value(waiting.pop(0), "", word, self.index)
            self.index += 1
        if is_exact and not self.verdict.problems:
            self.required(interface, given)
        return None

    def is_flag(self, index: int) -> bool:
        return bool(FLAG.fullmatch(self.words[index].partition("=")[0]))

    def flag(self, interface: Interface) -> list[Argument]:
        """The flags that the present word may stand for."""
        typed = self.words[self.index].partition("=")[0]
        name, flags = interface.spell(typed), interface.flags
        is_closed = not interface.is_open and not name.startswith(interface.open_under)
        matches = [flags[name]] if name in flags else []
        if not matches and not name.startswith("--") and name[:2] in flags:  # `-n5`, or `-xv`
            return [flags[name[:2]], UNKNOWN]
        if not matches and (interface.abbreviates or not name.startswith("--")):
            matches = [flag for spelling, flag in flags.items() if spelling.startswith(name)]
            matches += [UNKNOWN] if matches and not is_closed else []
        if matches:
            self.verdict.known.append(self.index)
        elif is_closed and not (self.index in self.blanks and typed == self.words[self.index]):
            self.unknown_flag(interface, typed)
        return matches

    def unknown_flag(self, interface: Interface, typed: str) -> None:
        name = interface.spell(typed)
        listed = [one for one in interface.flags if one not in interface.unlisted]
        by_name = {one.lstrip("-"): one for one in listed}
        owners = [command for command, read in interface.commands.items() if (one := read()) and name in one.flags]
        if name in self.outer_flags:
            fix = f"Put it before {self.outer_flags[name]}."
        elif owners:
            fix = f"Put it after a subcommand that has it: {', '.join(owners)}."
        elif near := nearest(name.lstrip("-"), by_name, 0.85 if interface.may_have_others else 0.7):
            fix = f"Did you mean {by_name[near]}?"
        elif interface.may_have_others:
            return
        else:
            fix = _listed("Its flags are", _long_first(listed))
        self.verdict.unknown.append(self.index)
        for place, earlier in enumerate(self.verdict.problems):
            if (earlier.kind, earlier.path, earlier.fix) == ("unknown-flag", self.path, fix):  # one cause, one finding
                self.verdict.problems[place] = replace(earlier, message=f"{earlier.message} or {typed}")
                return
        self.report("unknown-flag", self.index, f"has no flag {typed}", fix)

    def values(self, interface: Interface, matches: Sequence[Argument]) -> bool:
        """Pass a flag and its values. False if it is not certain where they end."""
        name, equals, attached = self.words[self.index].partition("=")
        flag = matches[0] if matches and all(match is matches[0] for match in matches) else UNKNOWN
        if flag.most == 0 and interface.takes_only_flags and name in interface.flags:
            self.switch(name, attached if equals else None)
        self.index += 1
        if equals:
            self.value(flag, name, attached, self.index - 1)
            return True
        start = self.index
        while flag is not UNKNOWN and self.index < len(self.words) and self.index - start != flag.most:
            may_be_dashed = interface.takes_dashed_values or " " in self.words[self.index]  # `--extra "--a=1 --b=2"`
            is_needed = may_be_dashed and self.index - start < flag.least
            if not is_needed and (self.is_flag(self.index) or self.words[self.index] == "--"):
                break
            if not any(index in self.blanks for index in range(start, self.index)):
                self.value(flag, name, self.words[self.index], self.index)
            self.index += 1
        may_hold_more = flag.most is None and any(index in self.blanks for index in range(start, self.index))
        return flag is not UNKNOWN and not may_hold_more

    def switch(self, name: str, attached: str | None) -> None:
        index = self.index + (attached is None)
        value = "".join(self.words[index : index + 1]) if attached is None else attached
        if TRUTH_VALUE.fullmatch(value):
            fix = f"It is a switch: write {name} alone, or leave it out."
            self.report("invalid-value", index, f"takes no value for {name}", fix)

    def value(self, argument: Argument, name: str, value: str, index: int) -> None:
        if argument.choices is None or index in self.blanks:
            return
        if value.isdecimal() and value.lstrip("0") in argument.choices:  # `04`, if they are numbers
            return
        fold = str.casefold if argument.ignores_case else str
        choices = set(map(fold, argument.choices))
        offers_several = choices.issuperset(fold(value).split("/"))  # `--mode train/eval` asks the reader to pick one
        if fold(value) not in choices and not offers_several:
            message = f"does not accept {value!r}" + (f" for {name}" if name else "")
            self.report("invalid-value", index, message, _choose(value, argument.choices))

    def subcommand(self, interface: Interface) -> Interface | None:
        name = self.words[self.index]
        if name not in interface.commands:
            if not interface.has_other_commands:
                self.report(
                    "unknown-subcommand", self.index, f"has no subcommand {name}", _choose(name, interface.commands)
                )
            return None
        self.verdict.known.append(self.index)
        self.outer_flags |= dict.fromkeys(interface.flags, name)
        self.path, self.index = (*self.path, name), self.index + 1
        return interface.commands[name]()

    def required(self, interface: Interface, given: Sequence[Argument]) -> None:
        names = {flag.required_as for flag in interface.flags.values()} - {flag.required_as for flag in given} - {""}
        if names:
            self.report("missing-flag", None, f"needs {' and '.join(sorted(names))}", "Add what is missing.")

    def report(self, kind: Kind, index: int | None, message: str, fix: str) -> None:
        self.verdict.problems.append(Problem(kind, index, self.path, message, fix))


def _choose(word: str, known: Collection[str]) -> str:
    near = nearest(word, known)
    return f"Did you mean {near}?" if near else _listed("Choose from", sorted(known))


def _long_first(flags: Collection[str]) -> list[str]:
    return sorted(set(flags) - {"-h", "--help"}, key=lambda name: (not name.startswith("--"), name))


def _listed(lead: str, names: Sequence[str]) -> str:
    return f"{lead}: {', '.join(names)}." if 0 < len(names) <= MOST_LISTED else "See its `--help`."
