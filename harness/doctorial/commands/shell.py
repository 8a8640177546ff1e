"""Follows scripts in order, as one shell would, and notes what they run, set and read."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from posixpath import basename
from typing import NamedTuple

from doctorial.commands import nested
from doctorial.commands.nested import Place
from doctorial.commands.programs import NAME
from doctorial.commands.script import HOLE, Script, read_script
from doctorial.commands.words import Word, expand
from doctorial.commands.wrappers import Unwrapped, unwrap
from doctorial.syntax import Node
from doctorial.tools import TOOLS, Invocation

DECLARERS = frozenset({"export", "declare", "local", "readonly", "typeset"})
READERS = frozenset({"read", "mapfile", "readarray", "getopts", "let"})
LOOKS_ASSIGNED = re.compile(r"(?:(?<![\w$.-])|(?<=\\n))([A-Za-z_]\w*)\+?=|\b(?:for|read(?: -\w+)*) +(\w+)", re.ASCII)
REPEATING = {"for": "a loop", "while": "a loop", "function": "a function"}
DEEPEST_QUOTING = 4


class Scope(NamedTuple):
    """What surrounds a command."""

    script: Script
    place: Place = "here"
    subshells: tuple[int, ...] = ()  # a `cd` lasts to the end of the innermost
    is_guarded: bool = False  # its failure is handled, or it may never run
    repeats_in: str = ""  # "a loop" or "a function"
    launcher: Call | None = None  # the command whose argument this script is
    depth: int = 0
    function: str = ""  # the one that it lies in, if nothing else guards it

    @property
    def is_deferred(self) -> bool:
        """Whether later assignments may come first."""
        return bool(self.repeats_in)


@dataclass(frozen=True)
class Call:
    """A simple command. `words` starts at the program itself, after any wrappers."""

    words: Sequence[Word]
    node: Node
    scope: Scope
    unwrapped: Unwrapped
    outputs: Sequence[Word] = ()  # the files that it redirects to
    environment: Sequence[Word] = ()  # the values of the assignments before it

    @cached_property
    def program(self) -> str:
        return self.unwrapped.program

    @cached_property
    def invocation(self) -> Invocation | None:
        """What it does, if its program is a known tool."""
        unknown = [index for index, word in enumerate(self.words[1:]) if not word.is_known]
        return TOOLS[self.program].read(self.texts[1:], unknown) if self.program in TOOLS else None

    @property
    def lineage(self) -> list[Call]:
        """The commands in whose arguments it lies, outermost first, and last itself."""
        return [*self.scope.launcher.lineage, self] if self.scope.launcher else [self]

    @cached_property
    def texts(self) -> list[str]:
        return [word.text for word in self.words]

    @property
    def at(self) -> int:
        return self.words[0].at if self.words else self.scope.script.at(self.node.start)


class Assignment(NamedTuple):
    name: str
    at: int
    value: Word
    is_exported: bool
    scope: Scope


class Read(NamedTuple):
    name: str
    at: int
    spelling: str
    is_set: bool
    is_required: bool  # written ${NAME?}
    is_optional: bool  # it has a default, or is being tested
    scope: Scope


@dataclass
class Shell:
    scripts: list[Script] = field(default_factory=list)
    calls: list[Call] = field(default_factory=list)
    assignments: list[Assignment] = field(default_factory=list)
    reads: list[Read] = field(default_factory=list)
    values: dict[str, Word] = field(default_factory=dict)
    exported: set[str] = field(default_factory=set)
    functions: set[str] = field(default_factory=set)
    tested: set[str] = field(default_factory=set)  # the page asks whether they are set, so it copes if they are not
    set_by_functions: set[str] = field(default_factory=set)

    @classmethod
    def starting_with(cls, environment: Mapping[str, str]) -> Shell:
        values = {name: Word(text, [0] * len(text), 0) for name, text in environment.items()}
        return cls(values=values, exported=set(environment))

    def calls_in(self, statement: str) -> list[Call]:
        """Follow a statement that is about to run. A word of its calls is known only where its value is certain."""
        before = len(self.calls)
        self.follow(Scope(read_script(statement, range(len(statement)), is_exact=True)))
        return self.calls[before:]

    def follow(self, scope: Scope) -> None:
        script = scope.script
        self.scripts.append(script)
        for statement in script.unreadable:  # one fault is enough: what it meant to set counts as set
            for match in LOOKS_ASSIGNED.finditer(script.code, statement.start, statement.end):
                self.forget_value(match[1] or match[2], script.at(match.start()))
        self.visit(script.tree, scope)

    def forget_value(self, name: str, at: int) -> None:
        self.values[name] = Word(HOLE, [at], at)

    def visit(self, node: Node, scope: Scope) -> None:
        kind = node.kind
        if kind == "command":
            self.command(node, scope)
            return
        if kind == "parameter":
            self.parameter(node, scope)
        elif kind == "name":
            self.arithmetic_name(node, scope)
        elif kind == "test":
            self.tested.update(part.value for part in node.walk() if part.kind == "parameter" and _asks(node, scope))
        elif kind == "function":
            self.functions.add(node.value)
            self.set_by_functions.update(part.value for part in node.walk() if part.kind == "assignment")
        elif kind == "for" and node.value:
            self.forget_value(node.value, scope.script.at(node.start))
        if not node.children:
            return
        if kind in ("subshell", "substitution", "function"):
            scope = scope._replace(subshells=(*scope.subshells, scope.script.at(node.start)))
        if kind in REPEATING:
            scope = scope._replace(repeats_in=REPEATING[kind])
        if scope.script.is_exact and (scope.subshells or (kind in ("list", "pipeline") and len(node.children) > 1)):
            scope = scope._replace(is_guarded=True)  # so that what it assigns is not taken for certain
        if kind in ("if", "case", "function", "condition") or (kind == "list" and _has_fallback(node)):
            function = node.value if kind == "function" and not scope.is_guarded else ""
            scope = scope._replace(is_guarded=True, function=function)
        for child in node.children:
            if child.kind != "literal":
                self.visit(child, scope)

    def parameter(self, node: Node, scope: Scope) -> None:
        name, at = node.value.partition("[")[0], scope.script.at(node.start)
        is_malformed = node.children and not node.operator and "[" not in node.value  # ${YOUR TOKEN} names nothing
        if not NAME.fullmatch(name) or is_malformed:
            return
        operator, spelling = node.operator.removeprefix(":"), scope.script.code[node.start : node.end]
        is_optional = operator in ("-", "=", "+") or name in self.tested or spelling.startswith("${!")
        self.reads.append(Read(name, at, spelling, name in self.values, operator == "?", is_optional, scope))
        if operator == "=" and name not in self.values:
            self.forget_value(name, at)

    def arithmetic_name(self, node: Node, scope: Scope) -> None:
        at = scope.script.at(node.start)
        changes = re.compile(r"\s*(?:[-+*/]?=(?!=)|\+\+|--)").match(scope.script.code, node.end)
        self.reads.append(Read(node.value, at, node.value, node.value in self.values, False, bool(changes), scope))
        if changes:
            self.forget_value(node.value, at)

    def command(self, node: Node, scope: Scope) -> None:
        script, program = scope.script, node.program
        if program in ("[", "test") and _asks(node, scope):
            self.tested.update(part.value for part in node.walk() if part.kind == "parameter")
        for name in self.set_by_functions if script.is_exact else ():
            self.forget_value(name, 0)
        stands_alone = not node.of_kind("word")
        words, outputs, environment = [], [], []
        for child in node.children:
            self.visit(child, scope)
            if child.kind == "word":
                words += expand(child, script, self.values)
            elif child.kind == "assignment":
                environment.append(value := expand(child.children[0], script, self.values, split=False)[0])
                # `NAME= value` is a fault of its own, and was meant to set NAME.
                if stands_alone or (not value.spelling and len(node.of_kind("word")) == 1):
                    self.assign(child, value, scope, is_exported=False)
            elif child.kind == "redirect" and ">" in child.operator and child.children:
                outputs += expand(child.children[0], script, self.values)
        if program in DECLARERS:
            is_exported = program == "export" or any(word.text == "-x" for word in words)
            for child, value in zip(node.of_kind("assignment"), environment, strict=True):
                self.assign(child, value, scope, is_exported=is_exported)
        self.builtin(words)
        self.run(_call(words, node, scope, outputs, environment))
        if script.is_exact and program in ("source", ".", "eval"):
            self.values = {}

    def assign(self, node: Node, value: Word, scope: Scope, *, is_exported: bool) -> None:
        name, at = node.value, scope.script.at(node.start)
        if is_exported:
            self.exported.add(name)
        self.assignments.append(Assignment(name, at, value, name in self.exported, scope))
        self.values[name] = value
        is_whole = scope.script.code.startswith(f"{name}=", node.start)
        if scope.is_guarded or scope.is_deferred or not is_whole or not value.text:  # an empty one is left to fill in
            self.forget_value(name, at)

    def builtin(self, words: Sequence[Word]) -> None:
        texts = [word.text for word in words]
        names = [match[0] for text in texts[1:] if (match := NAME.match(text))]
        if not texts:
            return
        if texts[0] == "unset":
            self.values = {name: value for name, value in self.values.items() if name not in names}
        elif texts[0] in READERS or texts[:2] == ["printf", "-v"]:
            for name in names:
                self.forget_value(name, words[0].at)
        elif texts[0] in DECLARERS:
            self.exported.update(names if texts[0] == "export" else ())
            if texts[0] != "export" or any("=" in text for text in texts):
                for name in names:
                    self.forget_value(name, words[0].at)
        elif len(texts) > 1 and texts[1].startswith("="):  # `NAME = value`, which has a rule of its own
            self.forget_value(texts[0], words[0].at)

    def run(self, call: Call) -> None:
        self.calls.append(call)
        scope = call.scope
        if scope.depth >= DEEPEST_QUOTING:
            return
        inside = scope._replace(subshells=(*scope.subshells, call.at), launcher=call, depth=scope.depth + 1)
        submit = nested.trailing_submit(call.program, call.texts)  # whose arguments are not this program's
        quoted = [] if submit else list(nested.quoted_scripts(call.program, call.texts))
        for index, offset, place in quoted:
            word = call.words[index].after(offset)
            if word.text.strip(f"{HOLE} \n"):
                script = read_script(word.text, word.origins, is_quoted=True, is_exact=scope.script.is_exact)
                self.child_shell(inside._replace(script=script, place=scope.place if place == "here" else place))
        if not quoted and (trailing := submit or nested.trailing_command(call.program, call.texts)):
            place = scope.place if trailing.place == "here" else trailing.place
            end = nested.trailing_end(call.program, call.texts, trailing.word)
            self.run(_call(call.words[trailing.word : end], call.node, inside._replace(place=place)))

    def child_shell(self, scope: Scope) -> None:
        outer, self.values = self.values, {}
        if not scope.launcher or scope.place == scope.launcher.scope.place:
            self.values = {name: value for name, value in outer.items() if name in self.exported}
        if scope.launcher:  # what the launcher names is passed on: `NAME=x bash -c`, `--env NAME=x`, `-e NAME`
            passed = [node.value for node in scope.launcher.node.of_kind("assignment") if scope.place == "here"]
            spelt = (scope.launcher.scope.script.code[node.start : node.end] for node in scope.launcher.node.children)
            for text in (*scope.launcher.texts, *(text for text in spelt if "=" in text and scope.place == "here")):
                passed += re.findall(r"^(?:--env=)?([A-Za-z_]\w*)(?:=|$)", text) if text != scope.script.text else []
            for name in passed:
                self.forget_value(name, scope.launcher.at)
        exported = set(self.exported)
        self.follow(scope)
        self.values, self.exported = outer, exported


def _call(
    words: Sequence[Word], node: Node, scope: Scope, outputs: Sequence[Word] = (), environment: Sequence[Word] = ()
) -> Call:
    unwrapped = unwrap([word.text for word in words])
    own, wrappers = list(words[unwrapped.start :]), unwrapped.wrappers
    if wrappers and own and basename(own[0].text) != unwrapped.program:  # as after `python -m`
        own[0] = Word(unwrapped.program, (), own[0].at)
    if "xargs" in wrappers and own:
        own = _with_input(own, words[: unwrapped.start])
    if "xargs" in wrappers or "watch" in wrappers:
        scope = scope._replace(repeats_in="a loop")
    if not unwrapped.keeps_folder:
        scope = scope._replace(place="elsewhere")
    return Call(own, node, scope, unwrapped, outputs, environment)


def _with_input(command: Sequence[Word], wrappers: Sequence[Word]) -> list[Word]:
    """xargs puts words that are not known in place of the mark that -I names, or else at the end."""
    if mark := re.search(r"\0-I\0?([^\0]+)", "\0".join(word.text for word in wrappers)):
        return [word._replace(text=word.text.replace(mark[1], HOLE * len(mark[1]))) for word in command]
    return [*command, Word(HOLE, (), command[-1].at)]


def _has_fallback(commands: Node) -> bool:
    """Whether a list has an `||`, or starts with a test."""
    if len(commands.children) == 1:
        return False
    first = commands.children[0].children[:1]
    starts_with_test = bool(first) and (first[0].kind == "test" or first[0].program in ("[", "test"))
    return starts_with_test or any(child.value == "||" for child in commands.children)


def _asks(test: Node, scope: Scope) -> bool:
    return bool(re.search(r" -[znv] ", scope.script.code[test.start : test.end]))
