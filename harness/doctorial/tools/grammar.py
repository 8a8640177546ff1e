"""The vocabulary in which a tool's command line is described."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Literal

# Takes a value, and returns what is wrong with it or None.
Check = Callable[[str], str | None]


@dataclass(frozen=True)
class Flag:
    name: str
    aliases: tuple[str, ...] = ()
    takes_value: bool = False
    required: bool = False
    negatable: bool = False  # also spelt --no-NAME
    default: str | None = None
    check: Check | None = None

    @property
    def spellings(self) -> tuple[str, ...]:
        return (self.name, *self.aliases, *([f"--no-{self.name[2:]}"] if self.negatable else []))


@dataclass(frozen=True)
class OneOf:
    """Flags that exclude each other."""

    names: tuple[str, ...]
    required: bool = False


@dataclass(frozen=True)
class Command:
    """A command, or a group of them. `Command()` is one of which only the name is known.

    `complete` says that its subcommands and flags are all that the real tool has, so any other is a fault.
    `arguments` names the positional words: `[NAME]` is optional and `NAME...` repeats.
    """

    flags: tuple[Flag, ...] = ()
    commands: Mapping[str, Command] = field(default_factory=dict)
    arguments: str = ""
    one_of: tuple[OneOf, ...] = ()
    complete: bool = False
    check_argument: Check | None = None
    ends_with_command: bool = False  # so its flags end at its first argument

    @property
    def all_flags(self) -> list[Flag]:
        """With those of its subcommands."""
        return [*self.flags, *(flag for inner in self.commands.values() for flag in inner.all_flags)]


@dataclass(frozen=True)
class Grammar:
    """`style` names the library whose habits the real parser has.

    argparse takes any unambiguous prefix of a flag, gcloud does not, and cobra also joins short flags (`-fl x`),
    takes `--switch=false`, and lets a value begin with a dash. click is like cobra, but a switch takes no value and a
    subcommand's flags must follow its name.
    """

    name: str
    style: Literal["argparse", "gcloud", "cobra", "click"]
    root: Command
    usage_status: int  # the real tool's exit status for a bad command line
    flag_status: int | None = None  # where a bad flag has a status of its own
    everywhere: tuple[Flag, ...] = ()  # flags that every command takes


def flags(
    words: str, checks: Mapping[str, Check] | None = None, defaults: Mapping[str, str] | None = None
) -> tuple[Flag, ...]:
    """From a shorthand: `--name|-n` is a switch, `--[no-]name` can be negated, `=` takes a value, `!` is needed."""
    found = []
    for word in words.split():
        name, *aliases = word.rstrip("=!").replace("[no-]", "").split("|")
        default, check = (defaults or {}).get(name), (checks or {}).get(name)
        found.append(Flag(name, tuple(aliases), "=" in word, "!" in word, "[no-]" in word, default, check))
    return tuple(found)


def named(words: str) -> dict[str, Command]:
    """Commands that exist, and of which nothing more is known."""
    return dict.fromkeys(words.split(), Command())


def integer(value: str) -> str | None:
    try:
        int(value)
    except ValueError:
        return f"invalid int value: {value!r}"
    return None


def choice(words: str) -> Check:
    choices = words.split()
    return lambda value: None if value in choices else f"invalid choice: {value!r} (choose from {', '.join(choices)})"


DURATION_UNITS = {"ns": 1e-9, "us": 1e-6, "ms": 1e-3, "s": 1.0, "m": 60.0, "h": 3600.0}
DURATION_PART = r"(\d+\.?\d*|\.\d+)(ns|us|ms|s|m|h)"


def go_duration(value: str) -> str | None:
    if re.fullmatch(rf"[-+]?(0|({DURATION_PART})+)", value):
        return None
    return f"invalid duration {value!r}: write it with a unit, such as 30s, 5m or 1h"


def seconds(duration: str) -> float:
    """The length of a valid Go duration."""
    total = sum(float(number) * DURATION_UNITS[unit] for number, unit in re.findall(DURATION_PART, duration))
    return -total if duration.startswith("-") else total
