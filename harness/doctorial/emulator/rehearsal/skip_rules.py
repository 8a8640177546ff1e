"""Rewrites a plan for a rehearsal, so that bash expands the words of each skipped command and does not run it."""

import contextlib
import re
import shlex
from collections.abc import Sequence
from dataclasses import replace
from itertools import dropwhile, takewhile
from posixpath import basename

from doctorial.commands.nested import quoted_scripts
from doctorial.commands.programs import PYTHON, PYTHON_SWITCH, SHELLS, words
from doctorial.commands.shell import DECLARERS
from doctorial.commands.words import as_written
from doctorial.commands.wrappers import Unwrapped, interpreted, unwrap
from doctorial.emulator.names import CLOUD_TOOLS
from doctorial.plan.model import Plan, Statement, Step
from doctorial.syntax import BashSyntaxError, Node, parse
from doctorial.syntax.edits import Edits
from doctorial.tools import TOOLS

# A skipped command becomes `doctorial-skip USE RULE WORD...`, so that bash still expands its words.
SKIP_PROGRAM = "doctorial-skip"
# USE holds these letters, or a dash.
IS_PIPED_INTO, IS_CAPTURED, IS_POLLED = "p", "c", "w"
FOLLOWER = "-"  # as RULE, for a command that only takes what a skipped one prints; else the index of the prefix
CLONES_VARIABLE = "__doctorial_clones"  # a folder of links, for a clone whose name the project's copy already uses
STAND_IN_VALUE = "rehearsed"  # what `$(skipped command)` gives
# Where only the run can tell, `$(doctorial-ask USE WORD...)` goes before a command. It prints nothing, or a program
# that takes the command as its arguments.
ASK_PROGRAM = "doctorial-ask"
CALLED_AS = "DOCTORIAL_CALLED_AS"  # tells a stand-in by which path the page called its tool

SOURCES = ("source", ".")
MOVERS = ("cd", "pushd")
WORK_ON_THEIR_FOLDER = ("git", "make")
PLAIN_WRAPPERS = words("sudo env timeout time nohup nice stdbuf exec")
PROGRAM_NAME = re.compile(r"[a-z][\w.+-]*")
EVERYWHERE = words(
    """alias break builtin cat chmod continue cp date echo eval exit false grep head kill logout ls mkdir mv popd printf
    pwd read return rm sed set shift shopt sleep tail tee test touch trap true type unset wait"""
)


def with_skips(plan: Plan, prefixes: Sequence[str]) -> Plan:
    skipper = Skipper(prefixes)

    def statement_of(old: Statement) -> Statement:
        new = old if old.error else replace(old, text=skipper.rewritten(old.text))
        return old if old.python and not new.text.startswith(SKIP_PROGRAM) else new

    def step_of(old: Step) -> Step:
        parts = (replace(part, statements=tuple(map(statement_of, part.statements))) for part in old.parts)
        return replace(old, parts=tuple(parts))

    return replace(plan, steps=tuple(map(step_of, plan.steps)), cleanup=tuple(map(step_of, plan.cleanup)))


class Skipper:
    """Takes a page's statements in order, or a script."""

    def __init__(self, prefixes: Sequence[str], *, may_lack: bool = False) -> None:
        self.prefixes, self.rules = prefixes, [shlex.split(prefix) for prefix in prefixes]
        self.text, self.edits = "", Edits("")
        self.may_lack = may_lack  # whether a command may need what was left out before it
        self.only_skips = False  # within quotes, where nothing else can be written
        self.has_cloned = False  # since the last `cd`

    def rewritten(self, text: str) -> str:
        """Text that bash would refuse stays as it is."""
        self.text, self.edits = text, Edits(text)
        with contextlib.suppress(BashSyntaxError):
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
        if not (nodes := node.of_kind("word")):
            return lacks_input
        written = [as_written(word, self.text) for word in nodes]
        command = unwrap(written)
        rule = next((str(index) for index, rule in enumerate(self.rules) if matches(rule, written)), "")
        if rule or ((lacks_input or lacks_words) and not _always_runs(command.program)):
            self.edits.insert(nodes[0].start, f"{SKIP_PROGRAM} {use or '-'} {rule or FOLLOWER} ")
            self.has_cloned |= matches(["git", "clone"], written)
            self.may_lack = True
            return True
        if not self.only_skips:
            self._reach_into(nodes[command.start :], written[command.start :], command.program)
            self._follow(nodes, written, command, use or "-")
        return False

    def _reach_into(self, nodes: list[Node], written: list[str], program: str) -> None:
        """The string of `bash -c`, where it is written out in one pair of quotes."""
        for found in quoted_scripts(program, written) if program in SHELLS else ():
            word, inner = nodes[found.word], Skipper(self.prefixes)
            if [part.kind for part in word.children] not in (["single"], ["double"]) or _cannot_be_repeated(word):
                continue
            inner.only_skips, text = True, self.text[word.start + 1 : word.end - 1]
            if (new := inner.rewritten(text)) != text:
                self.edits.replace(word.start + 1, word.end - 1, new)
                self.may_lack = True

    def _follow(self, nodes: list[Node], written: list[str], command: Unwrapped, use: str) -> None:
        """Lead a tool's path to its stand-in, and have the run look at what may be missing or may be a script."""
        program, start = command.program, command.start
        first = next((layer.start for layer in command.layers if layer.program not in PLAIN_WRAPPERS), len(nodes))
        if first >= len(nodes) or any(_cannot_be_repeated(word) for word in nodes[first : start + 1]):
            return
        place, is_python = nodes[first].start, bool(PYTHON.fullmatch(basename(written[first])))
        self.may_lack |= program in ("gcloud", "docker")  # which may log in to an assumed machine
        if program in TOOLS and program in CLOUD_TOOLS:
            if written[first] != program and (first == start or is_python):
                self.edits.replace(place, nodes[start].start, f"env {CALLED_AS}=")
                self.edits.insert(nodes[start].end, f" {program}")
        elif first == start or is_python:
            asked = list(takewhile(lambda word: not _cannot_be_repeated(word), nodes[first:]))
            script = interpreted(written, command)
            count = script.start + 1 - first if script else 1 if "/" in written[first] else 3
            spelt = " ".join(self.text[word.start : word.end] for word in asked[:count])
            if not any(part.kind == "parameter" and part.value in ("?", "_") for n in nodes for part in n.walk()):
                self._ask(nodes, first, written[first:], f"{ASK_PROGRAM} {use}", spelt)

    def _ask(self, nodes: list[Node], first: int, written: list[str], ask: str, spelt: str) -> None:
        name, place = written[0], nodes[first].start
        if "\n" in spelt:
            spelt = self.text[place : nodes[first].end]
        runs_a_file = name in SHELLS and not any(re.fullmatch(r"-\w*[cns]\w*", word) for word in written[1:3])
        if name in SOURCES and len(written) > 1:
            self.edits.insert(nodes[first + 1].start, f"$({ask} {spelt}) ")
        elif "/" in name or (runs_a_file and len(written) > 1):
            self.edits.insert(place, f"$({ask} {spelt}) ")
        elif not self.may_lack:
            return
        elif name in MOVERS:
            if self.has_cloned:
                self.edits.insert(place, f"CDPATH=${CLONES_VARIABLE} ")
            self.edits.insert(nodes[0].start, f"__doctorial_asked=$({ask} {spelt}) ")
            self.has_cloned = False
        elif name in WORK_ON_THEIR_FOLDER or re.fullmatch(r"(python|pip)[\d.]*|uv", name):
            self.edits.insert(place, f"$({ask} {spelt}) ")
        elif PROGRAM_NAME.fullmatch(name) and name not in EVERYWHERE | DECLARERS | SHELLS:
            self.edits.insert(nodes[0].start, f"__doctorial_asked=$(command -v {name} || {ask} {name}) ")


def _cannot_be_repeated(word: Node) -> bool:
    return any(part.kind in ("substitution", "arithmetic") for part in word.walk())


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
        return word.lstrip().startswith(last.removesuffix("...").lstrip())
    return word == last or word.startswith((f"{last}.", f"{last.rstrip('/')}/"))
