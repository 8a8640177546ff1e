"""Rewrites a plan for a rehearsal, so that bash expands the words of each skipped command and does not run it."""

import re
import shlex
from collections.abc import Sequence
from dataclasses import replace
from itertools import dropwhile
from posixpath import basename

from doctorial.commands.programs import PYTHON_SWITCH
from doctorial.commands.shell import DECLARERS
from doctorial.commands.words import as_written
from doctorial.commands.wrappers import interpreted, unwrap
from doctorial.plan.model import Plan, Statement, Step
from doctorial.syntax import Node, parse
from doctorial.syntax.edits import Edits
from doctorial.tools import TOOLS

# A skipped command becomes `doctorial-skip USE RULE WORD...`, so that bash still expands its words.
SKIP_PROGRAM = "doctorial-skip"
# USE holds these letters, or a dash.
IS_PIPED_INTO, IS_CAPTURED, IS_POLLED = "p", "c", "w"
FOLLOWER = "-"  # as RULE, for a command that only takes what a skipped one prints; else the index of the prefix
CLONES_VARIABLE = "__doctorial_clones"  # a folder of links, for a clone whose name the project's copy already uses
STAND_IN_VALUE = "rehearsed"  # what `$(skipped command)` gives


def with_skips(plan: Plan, prefixes: Sequence[str]) -> Plan:
    skipper = Skipper([shlex.split(prefix) for prefix in prefixes])

    def statement_of(old: Statement) -> Statement:
        return old if old.error else replace(old, text=skipper.rewritten(old.text))

    def step_of(old: Step) -> Step:
        parts = (replace(part, statements=tuple(map(statement_of, part.statements))) for part in old.parts)
        return replace(old, parts=tuple(parts))

    return replace(plan, steps=tuple(map(step_of, plan.steps)), cleanup=tuple(map(step_of, plan.cleanup)))


class Skipper:
    """Takes a page's statements in order."""

    def __init__(self, rules: Sequence[Sequence[str]]) -> None:
        self.rules, self.text, self.edits = rules, "", Edits("")
        self.has_cloned = False  # since the last `cd`

    def rewritten(self, text: str) -> str:
        self.text, self.edits = text, Edits(text)
        self.visit(parse(text), "")
        return self.edits.apply()

    def visit(self, node: Node, use: str) -> bool:
        """Returns whether a command in `node` is skipped."""
        if node.kind == "pipeline":
            lacks_input = False
            for index, stage in enumerate(node.children):
                own = use if stage is node.children[-1] else use.replace(IS_CAPTURED, "")
                if stage.kind == "command":
                    lacks_input = self.command(stage, own + IS_PIPED_INTO if index else own, lacks_input)
                else:
                    lacks_input |= self.visit(stage, own)
            return lacks_input
        if node.kind == "command":
            return self.command(node, use, lacks_input=False)
        if node.kind == "substitution":
            use = IS_CAPTURED if node.operator in ("$(", "`") else ""
        polled = node.of_kind("condition") if node.kind == "while" else []
        found = [self.visit(child, use + IS_POLLED if child in polled else use) for child in node.children]
        return any(found)

    def command(self, node: Node, use: str, lacks_input: bool) -> bool:
        lacks_words = False
        for child in node.children:
            lacks_words |= self.visit(child, "")
        if not (words := node.of_kind("word")):
            return lacks_input
        written = [as_written(word, self.text) for word in words]
        rule = next((str(index) for index, rule in enumerate(self.rules) if matches(rule, written)), "")
        follows = (lacks_input or lacks_words) and not _always_runs(unwrap(written).program)
        if rule or follows:
            self.edits.insert(words[0].start, f"{SKIP_PROGRAM} {use or '-'} {rule or FOLLOWER} ")
            self.has_cloned |= matches(["git", "clone"], written)
        elif node.program == "cd" and self.has_cloned:
            self.edits.insert(words[0].start, f"CDPATH=${CLONES_VARIABLE} ")
            self.has_cloned = False
        return bool(rule or follows)


def matches(rule: Sequence[str], written: Sequence[str]) -> bool:
    wanted = [_plain(word) for word in rule]
    wanted[1:] = _arguments(wanted[0], wanted[1:])
    *first, last = wanted
    command = unwrap(written)
    for name, start in (*command.layers, *filter(None, [interpreted(written, command)])):
        own, *arguments = map(_plain, written[start:] or [""])
        for program in [own] if "/" in wanted[0] else {_plain(name), _plain(basename(own))}:
            words = [program, *_arguments(program, arguments)]
            if len(words) >= len(wanted) and words[: len(first)] == first and _begins(words[len(first)], last):
                return True
    return False


def _always_runs(program: str) -> bool:
    """Later steps need the variables that it sets, or name the workload that it submits."""
    return program in DECLARERS or program in ("read", "mapfile") or bool(program in TOOLS and TOOLS[program].launcher)


def _plain(word: str) -> str:
    """One spelling for `python3.12` and `python`, `./a` and `a`, `${A?}` and `$A`."""
    word = re.sub(r"\$\{(\w+)(?::?\?)?\}", r"$\1", word.removeprefix("./"))
    return re.sub(r"^(python|pip)[\d.]+$", r"\1", word)


def _arguments(program: str, words: list[str]) -> list[str]:
    """Python's own switches, such as -u, make no difference."""
    return list(dropwhile(PYTHON_SWITCH.fullmatch, words)) if program == "python" else words


def _begins(word: str, last: str) -> bool:
    """A package stands for its modules, and a folder for its files."""
    if last.endswith("..."):
        return word.startswith(last.removesuffix("..."))
    return word == last or word.startswith((f"{last}.", f"{last.rstrip('/')}/"))
