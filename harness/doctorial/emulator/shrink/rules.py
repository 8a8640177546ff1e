"""Turns each key of `append` into patterns for a program as it starts, when wrappers have gone and words are filled."""

import re
import shlex
from collections.abc import Sequence
from itertools import dropwhile
from typing import NamedTuple

from doctorial.commands.programs import PYTHON, PYTHON_SWITCH
from doctorial.commands.wrappers import interpreted, unwrap
from doctorial.errors import Refusal

VARIABLE = re.compile(r"\$\w+|\$\{\w+(?::?\?)?\}")
SPECIAL = re.compile(r"[][\\.*+?^$(){}|]")  # alike in Python and in bash
SETTING = re.compile(r"(--?[A-Za-z][\w.-]*(?==|$)|[\w.+-]+(?==))")


class Rule(NamedTuple):
    key: str
    patterns: list[str]  # for `-m NAME` or the program's path, and then for its first arguments
    words: list[str]
    may_be_bash: bool

    @property
    def names(self) -> list[str]:
        """The keys and options that its words set, such as `steps` and `--size`."""
        return [found[1] for word in self.words if (found := SETTING.match(word))]


def rule_for(key: str, words: Sequence[str]) -> Rule:
    written = shlex.split(key)
    command = unwrap(written)
    python = next((layer for layer in command.layers if PYTHON.fullmatch(layer.program)), None)
    if python:
        named = list(dropwhile(PYTHON_SWITCH.fullmatch, written[python.start + 1 :]))
    else:
        named = written[(interpreted(written, command) or command).start :]
    if is_module := bool(python) and named[:1] in (["-m"], ["--module"]):
        named = named[1:]
    if not named or named[0].startswith("-"):
        fix = "Name a module or a script, as in: python3 -m lab.train"
        raise Refusal(f'"{key}" under shrink.append names no program', fix=fix)
    # A console script often has its project's name, and does not stand for all that lies in a folder of that name.
    is_one_file = len(named) == 1 and not (is_module or named[0].endswith(("/", "...")))
    patterns = [*map(_whole, named[:-1]), _whole(named[-1]) if is_one_file else _start(named[-1])]
    before = "-m " if is_module else "(.*/)?" if python else "(-m |.*/)?"
    patterns = [before + patterns[0], *(rf"(\./)?{pattern}" for pattern in patterns[1:])]
    return Rule(key, patterns, list(words), may_be_bash=not python)


def _whole(word: str) -> str:
    return ".*".join(SPECIAL.sub(r"\\\g<0>", part) for part in VARIABLE.split(word.removeprefix("./")))


def _start(word: str) -> str:
    """A package stands for its modules, and a folder for its files."""
    if word.endswith("..."):
        return f"{_whole(word.removesuffix('...'))}.*"
    return f"{_whole(word.rstrip('/'))}([./].*)?"
