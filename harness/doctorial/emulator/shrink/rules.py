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


class Rule(NamedTuple):
    key: str
    patterns: list[str]  # for `-m NAME` or the program's path, and then for its first arguments
    words: list[str]
    may_be_bash: bool


def rule_for(key: str, words: Sequence[str]) -> Rule:
    written = shlex.split(key)
    command = unwrap(written)
    python = next((layer for layer in command.layers if PYTHON.fullmatch(layer.program)), None)
    if python:
        named = list(dropwhile(PYTHON_SWITCH.fullmatch, written[python.start + 1 :]))
    else:
        named = written[(interpreted(written, command) or command).start :]
    before = "(.*/)?" if python else "(-m |.*/)?"
    if python and named[:1] in (["-m"], ["--module"]):
        before, named = "-m ", named[1:]
    if not named or named[0].startswith("-"):
        fix = "Name a module or a script, as in: python3 -m lab.train"
        raise Refusal(f'"{key}" under shrink.append names no program', fix=fix)
    patterns = [*map(_whole, named[:-1]), _start(named[-1])]
    patterns = [before + patterns[0], *(rf"(\./)?{pattern}" for pattern in patterns[1:])]
    return Rule(key, patterns, list(words), may_be_bash=not python)


def _whole(word: str) -> str:
    return ".*".join(SPECIAL.sub(r"\\\g<0>", part) for part in VARIABLE.split(word.removeprefix("./")))


def _start(word: str) -> str:
    """A package stands for its modules, and a folder for its files."""
    if word.endswith("..."):
        return f"{_whole(word.removesuffix('...'))}.*"
    return f"{_whole(word.rstrip('/'))}([./].*)?"
