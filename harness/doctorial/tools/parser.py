"""Reads a command line by a tool's grammar, and says what the real tool would refuse."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Literal

from doctorial.errors import nearest, suggest
from doctorial.tools.grammar import Command, Flag, Grammar

Kind = Literal[
    "unknown-command",
    "unknown-flag",
    "ambiguous-flag",
    "missing-flag",
    "conflicting-flags",
    "missing-value",
    "invalid-value",
    "missing-argument",
    "extra-argument",
    "not-modelled",
]
NEGATIVE_NUMBER = re.compile(r"-\d+|-\d*\.\d+")
POSIX_STYLES = ("cobra", "click")
TRUTH = dict.fromkeys(["1", "t", "true"], "true") | dict.fromkeys(["0", "f", "false"], "false")


@dataclass(frozen=True)
class Problem:
    """A fault, unless its kind is "not-modelled": then the grammar ends here, and the command may well be right."""

    kind: Kind
    index: int | None  # of the word at fault; None when something is missing
    message: str
    fix: str = ""
    status: int = 1  # the real tool's exit status


@dataclass
class Parsed:
    command: Command
    path: tuple[str, ...] = ()  # the subcommands, such as ("workload", "create")
    given: dict[str, list[str]] = field(default_factory=dict)  # by each flag's first name; switches hold true or false
    positions: dict[str, int] = field(default_factory=dict)  # the word that holds each flag's last value
    arguments: list[str] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)

    def value(self, name: str) -> str:
        """The flag's last value, or its default, or the empty string."""
        if name in self.given:
            return self.given[name][-1]
        return next((flag.default or "" for flag in self.command.flags if flag.name == name), "")

    def on(self, name: str) -> bool:
        return self.value(name) == "true"

    @property
    def is_beyond_grammar(self) -> bool:
        return any(problem.kind == "not-modelled" for problem in self.problems)


def parse(tool: Grammar, words: Sequence[str], unknown: Collection[int] = ()) -> Parsed:
    """Read the words that follow the tool's name.

    `unknown` holds the indexes of words whose text is not certain, such as `$FLAGS` or `--zone=$ZONE` on a page
    that is not being run. Nothing is reported that some expansion of them would mend.
    """
    return Reader(tool, words, unknown).read()


class Reader:
    def __init__(self, tool: Grammar, words: Sequence[str], unknown: Collection[int]) -> None:
        self.tool, self.words, self.unknown = tool, words, unknown
        self.parsed = Parsed(tool.root)
        self.next = 0
        self.seen_all = True  # every word was understood, so what is absent is missing
        self.argument_indexes: list[int] = []
        self.enter(tool.root)

    def enter(self, command: Command) -> None:
        self.parsed.command = command
        self.flags = {name: flag for flag in (*self.tool.everywhere, *command.flags) for name in flag.spellings}

    def read(self) -> Parsed:
        flags_ended = False
        while self.next < len(self.words):
            index, word = self.next, self.words[self.next]
            self.next += 1
            if word == "--" and not flags_ended and self.tool.style != "argparse":
                flags_ended = True
            elif not flags_ended and self.is_flag(word):
                self.read_flag(index, word)
            elif self.parsed.command.commands:
                self.read_command(index, word)
            else:
                self.seen_all &= index not in self.unknown
                self.parsed.arguments.append(word)
                self.argument_indexes.append(index)
                flags_ended |= self.parsed.command.ends_with_command and self.seen_all
        self.check_whole()
        if self.parsed.on("--help"):
            self.parsed.problems = [problem for problem in self.parsed.problems if problem.kind == "unknown-command"]
        return self.parsed

    def is_flag(self, word: str) -> bool:
        if not word.startswith("-") or word == "-":
            return False
        if self.tool.style in POSIX_STYLES or self.matches(word.partition("=")[0]):
            return True
        return " " not in word and not NEGATIVE_NUMBER.fullmatch(word)

    def matches(self, spelling: str) -> list[str]:
        if spelling in self.flags:
            return [spelling]
        is_prefix = self.tool.style == "argparse" and spelling != "--"
        return [name for name in self.flags if is_prefix and name.startswith(spelling)]

    def read_command(self, index: int, word: str) -> None:
        group = self.parsed.command
        if word in group.commands:
            self.parsed.path += (word,)
            self.enter(group.commands[word])
            return
        if index not in self.unknown and group.complete:
            self.report("unknown-command", index, f"invalid choice: {word!r}", suggest(word, group.commands))
        elif index not in self.unknown:
            self.report("not-modelled", index, " ".join([self.tool.name, *self.parsed.path, word]))
        self.give_up()

    def read_flag(self, index: int, word: str) -> None:
        spelling, equals, value = word.partition("=")
        if self.tool.style in POSIX_STYLES and not word.startswith("--"):
            while len(word) > 2 and word[2] != "=" and (flag := self.flags.get(word[:2])) and not flag.takes_value:
                self.record(flag, index, "true")
                word = "-" + word[2:]
            spelling, equals, value = word[:2], word[2:3], word[2:].removeprefix("=")
        if len(matches := self.matches(spelling)) != 1:
            self.refuse_flag(index, spelling, matches, has_value=bool(equals))
            return
        flag = self.flags[matches[0]]
        if flag.takes_value and equals:
            self.record(flag, index, value)
        elif flag.takes_value and self.value_follows():
            self.record(flag, self.next, self.words[self.next])
            self.next += 1
        elif flag.takes_value:
            self.parsed.given.setdefault(flag.name, [""])
            fix = "Give it a value. A variable that is empty and unquoted leaves none."
            self.report("missing-value", index, f"argument {flag.name}: expected one argument", fix)
        elif not equals:
            self.record(flag, index, "true" if matches[0] in (flag.name, *flag.aliases) else "false")
        elif self.tool.style == "cobra" and value.lower() in TRUTH:
            self.record(flag, index, TRUTH[value.lower()])
        elif flag.default is not None:  # a switch that may be given a value, as in --dry-run=client
            self.record(flag, index, value)
        elif index not in self.unknown:
            message = f"argument {flag.name}: ignored explicit argument {value!r}"
            self.report("invalid-value", index, message, f"Write {flag.name} alone.")

    def value_follows(self) -> bool:
        if self.next == len(self.words):
            return False
        return self.tool.style in POSIX_STYLES or not self.is_flag(self.words[self.next])

    def refuse_flag(self, index: int, spelling: str, matches: list[str], *, has_value: bool) -> None:
        command, match = self.parsed.command, nearest(spelling, self.flags, 0.75)
        fix = f"Did you mean {match}?" if match else ""
        if index in self.unknown and not re.fullmatch(r"[\w-]+", spelling):
            pass
        elif matches:
            message = f"ambiguous option: {spelling} could match {', '.join(matches)}"
            self.report("ambiguous-flag", index, message, "Spell the flag in full.")
        elif command.complete and not (command.commands and self.tool.style in ("gcloud", "cobra")):
            self.report("unknown-flag", index, f"unrecognized arguments: {spelling}", fix)
        else:  # before a subcommand, gcloud and cobra also take that subcommand's flags
            self.report("not-modelled", index, " ".join([self.tool.name, *self.parsed.path, spelling]), fix)
        self.seen_all = False
        if command.commands:
            self.give_up()
        elif not has_value and self.next < len(self.words) and not self.words[self.next].startswith("-"):
            self.next += 1  # most likely its value

    def record(self, flag: Flag, index: int, value: str) -> None:
        self.parsed.given.setdefault(flag.name, []).append(value)
        self.parsed.positions[flag.name] = index
        if flag.check and index not in self.unknown and (complaint := flag.check(value)):
            self.report("invalid-value", index, f"argument {flag.name}: {complaint}")

    def give_up(self) -> None:
        self.next, self.seen_all = len(self.words), False

    def check_whole(self) -> None:
        command, given = self.parsed.command, self.parsed.given
        for group in command.one_of:
            present = [name for name in given if name in group.names]
            if len(present) > 1:
                message = f"argument {present[1]}: not allowed with argument {present[0]}"
                self.report("conflicting-flags", self.parsed.positions.get(present[1]), message, "Keep one of them.")
            elif group.required and not present and self.seen_all:
                self.report("missing-flag", None, f"one of the arguments {' '.join(group.names)} is required")
        if not self.seen_all:
            return
        if missing := [flag.name for flag in command.flags if flag.required and flag.name not in given]:
            self.report("missing-flag", None, f"the following arguments are required: {', '.join(missing)}")
        if command.commands and self.tool.style in ("gcloud", "click") and not self.parsed.on("--version"):
            self.report("missing-argument", None, "Command name argument expected.", suggest("", command.commands))
        if command.complete or command.arguments:
            self.check_arguments(command)

    def check_arguments(self, command: Command) -> None:
        names, indexes = command.arguments.split(), self.argument_indexes
        if missing := [name for name in names if not name.startswith("[")][len(indexes) :]:
            self.report("missing-argument", None, f"the following arguments are required: {' '.join(missing)}")
        elif "..." not in command.arguments and (extra := indexes[len(names) :]):
            listed = " ".join(self.words[index] if self.words[index].strip() else "' '" for index in extra)
            fix = "Quote a value that holds spaces, and check that nothing follows a backslash at a line's end."
            self.report("extra-argument", extra[0], f"unrecognized arguments: {listed}", fix)
        elif command.check_argument:
            for index in indexes:
                if complaint := command.check_argument(self.words[index]):
                    self.report("invalid-value", index, complaint)

    def report(self, kind: Kind, index: int | None, message: str, fix: str = "") -> None:
        about_flag = kind in ("unknown-flag", "missing-value", "invalid-value") and index not in self.argument_indexes
        status = (about_flag and self.tool.flag_status) or self.tool.usage_status
        self.parsed.problems.append(Problem(kind, index, message, fix, 1 if kind == "not-modelled" else status))
