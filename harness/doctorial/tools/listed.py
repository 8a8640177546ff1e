"""Reads a command line by the list of a tool's names, and finds the slips in it.

A list may lack a hidden name, or a newer one. So a slip is sure only if it is all but a listed name, or is of a kind
that the list is known to hold all of.
"""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from doctorial.errors import nearest
from doctorial.tools.catalog import TRACKS, Entry, entry_for, version_of, without_track
from doctorial.tools.parser import Kind

COMMAND_NAME = re.compile(r"[a-z][a-z\d_-]+")
LONG_FLAG = re.compile(r"--[A-Za-z][\w-]*", re.ASCII)
SHORT_FLAGS = re.compile(r"-[A-Za-z]")
# What one package manager calls its chores, writers expect of the next. Each was tried on each real tool.
USUAL_VERBS = frozenset({"install", "uninstall", "update", "upgrade", "add", "remove", "activate"})
# Neither hides a flag of the other.
TWINS: dict[tuple[str, ...], tuple[str, ...]] = {
    ("pip", "install"): ("uv", "pip", "install"),
    ("uv", "pip", "install"): ("pip", "install"),
}
# gcloud's groups share their verbs. Where a group has the verb on the left, it has none of these for the same job.
OTHER_WORDS = {
    "create": ("make", "new", "add", "mk", "mb"),
    "delete": ("remove", "rm", "destroy", "del"),
    "list": ("ls", "show"),
    "describe": ("get", "show", "info", "inspect", "status"),
    "update": ("modify", "change"),
    "enable": ("activate",),
    "set": ("put", "use"),
    "cp": ("copy", "upload", "download"),
    "ls": ("list",),
    "rm": ("remove", "delete"),
    "login": ("signin", "sign-in"),
}
USUAL_GROUPS = ("compute", "container", "storage", "iam", "auth", "artifacts", "config")
SHORTEST_SLIP = 4  # of shorter names, one is often a letter away from another: gpu, cpu, tpu


class Habits(NamedTuple):
    """What a tool's parser accepts beyond the listed names."""

    abbreviates: bool = False  # the start of a long flag will do
    negates: bool = False  # a flag may gain or lose `no-`
    has_plugins: bool = False  # which add subcommands
    lists_short_flags: bool = True
    lists_all_commands: bool = False  # it hides none, and has gained none that a page would use for years
    ends_at_operand: tuple[str, ...] = ()  # the subcommands whose first operand starts a command of its own


HABITS = {
    "gcloud": Habits(negates=True, lists_short_flags=False),
    "pip": Habits(abbreviates=True, lists_all_commands=True),
    "uv": Habits(ends_at_operand=("run",)),
    "conda": Habits(abbreviates=True, has_plugins=True),
    "mamba": Habits(abbreviates=True, has_plugins=True),
    "poetry": Habits(has_plugins=True),
    "apt": Habits(negates=True, lists_short_flags=False),
    "apt-get": Habits(negates=True, lists_short_flags=False),
}


@dataclass(frozen=True)
class Slip:
    kind: Kind
    index: int
    message: str
    fix: str
    is_sure: bool


@dataclass(frozen=True)
class Given:
    """A flag on the line. Its value, if it takes one, is the word at `index` from `offset` on."""

    name: str
    index: int
    offset: int


@dataclass
class Listed:
    path: tuple[str, ...] = ()
    given: list[Given] = field(default_factory=list)
    operands: list[int] = field(default_factory=list)  # up to the first flag that was not understood
    slips: list[Slip] = field(default_factory=list)


def read_listed(tool: str, words: Sequence[str], unknown: Collection[int] = ()) -> Listed:
    """Read the words that follow the tool's name. `unknown` holds the indexes of those whose text is not certain."""
    return _Reader(tool, words, unknown).read()


def slip_for(word: str, names: Iterable[str]) -> str | None:
    """The name that differs only by case, by `_` for `-`, or by one letter added, lost, changed or swapped."""
    spelt = word.lower().replace("_", "-")
    near = [name for name in names if name == spelt or _is_one_edit(spelt, name)]
    return spelt if spelt in near else next(iter(near), None)


def _is_one_edit(one: str, other: str) -> bool:
    short, long = sorted((one, other), key=len)
    if len(long) - len(short) > 1 or len(long.lstrip("-")) < SHORTEST_SLIP:
        return False
    at = next((at for at, pair in enumerate(zip(short, long, strict=False)) if pair[0] != pair[1]), len(short))
    if long[at : at + 1].isdigit() or short[at : at + 1].isdigit():  # ipv4 and ipv6, v1 and v2
        return False
    if len(short) < len(long):
        return short[at:] == long[at + 1 :]
    is_swapped = short[at : at + 2] == long[at : at + 2][::-1]
    return short[at + 1 + is_swapped :] == long[at + 1 + is_swapped :]


class _Reader:
    def __init__(self, tool: str, words: Sequence[str], unknown: Collection[int]) -> None:
        self.tool, self.habits, self.words, self.unknown = tool, HABITS[tool], words, unknown
        self.listed = Listed()
        self.flags: dict[str, bool] = {}
        self.commands: list[str] = []
        self.next = 0
        self.is_lost = False  # a flag was not understood, so the next word may be its value
        self.enter(entry_for(tool, ()))

    def enter(self, entry: Entry | None) -> None:
        if entry:
            self.commands, self.flags = entry.commands, self.flags | entry.flags
        else:
            self.stop()

    def stop(self) -> None:
        self.next = len(self.words)

    def read(self) -> Listed:
        while self.next < len(self.words):
            index, word = self.next, self.words[self.next]
            self.next += 1
            if word == "--":
                self.stop()
            elif word.startswith("--"):
                self.read_long_flag(index, word)
            elif word.startswith("-") and word != "-":
                self.read_short_flags(index, word)
            elif self.commands:
                self.read_command(index, word)
            elif " ".join(self.listed.path) in self.habits.ends_at_operand:
                self.stop()
            elif not self.is_lost:
                self.listed.operands.append(index)
        return self.listed

    def read_command(self, index: int, word: str) -> None:
        if word in self.commands:
            self.listed.path += (word,)
            self.enter(entry_for(self.tool, self.listed.path))
            return
        self.stop()
        if index in self.unknown or not COMMAND_NAME.fullmatch(word):
            return
        track = self.track_with(word)
        meant = None if track else slip_for(word, self.commands) or self.other_wording(index, word)
        is_usual = word in USUAL_VERBS and self.tool != "gcloud" and not self.habits.has_plugins
        if meant or not self.habits.has_plugins:
            fix = self.fix(meant or nearest(word, self.commands, 0.75), track)
            is_sure = bool(meant) or is_usual or self.habits.lists_all_commands
            self.note("unknown-command", index, f"subcommand {word}", fix, is_sure=is_sure)

    def other_wording(self, index: int, word: str) -> str | None:
        """The gcloud command that the words name, but for their verb, a group left out, or one group too many."""
        if self.tool != "gcloud":
            return None
        if verb := next((one for one in self.commands if word in OTHER_WORDS.get(one, ())), None):
            return verb
        if len(rest := self.whole_command(self.listed.path, index + 1)) > 1:
            return " ".join(rest)
        is_top = not without_track(self.listed.path)  # where trying every group would open the whole list
        for group in USUAL_GROUPS if is_top else self.commands:
            rest = self.whole_command((*self.listed.path, group), index)
            if len(rest) > 1 or (rest and group == "auth"):
                return " ".join([group, *rest])
        return None

    def whole_command(self, path: tuple[str, ...], start: int) -> Sequence[str]:
        """The words from `start` on that lead from a group to one of its commands, or none."""
        end = start
        while (entry := entry_for(self.tool, (*path, *self.words[start:end]))) and entry.commands:
            if end == len(self.words) or self.words[end] not in entry.commands:
                return ()
            end += 1
        return self.words[start:end] if entry else ()

    def read_long_flag(self, index: int, word: str) -> None:
        spelling, equals, _ = word.partition("=")
        if name := self.long_flag(spelling):
            self.take(name, index, len(spelling) + 1 if equals else None)
            return
        twin = TWINS.get((self.tool, *self.listed.path))
        if twin and (entry := entry_for(twin[0], twin[1:])) and spelling in entry.flags:
            self.note("unknown-flag", index, f"flag {spelling}", f"Only `{' '.join(twin)}` has it.", is_sure=True)
        elif LONG_FLAG.fullmatch(spelling) and not self.commands:
            track = self.track_with(spelling)
            meant = None if track else slip_for(spelling, self.spellings())
            fix = self.fix(meant or nearest(spelling, self.flags, 0.75), track)
            self.note("unknown-flag", index, f"flag {spelling}", fix, is_sure=bool(meant))
        self.lose_track()

    def spellings(self) -> list[str]:
        negated = [f"--no-{name[2:]}" for name, takes_value in self.flags.items() if not takes_value]
        return [*self.flags, *(negated if self.habits.negates else ())]

    def long_flag(self, spelling: str) -> str | None:
        if spelling in self.flags:
            return spelling
        opposite = f"--{spelling[5:]}" if spelling.startswith("--no-") else f"--no-{spelling[2:]}"
        if self.habits.negates and opposite in self.flags:
            return spelling
        return next((name for name in self.flags if self.habits.abbreviates and name.startswith(spelling)), None)

    def read_short_flags(self, index: int, word: str) -> None:
        for at, letter in enumerate(word[1:], 2):
            name = f"-{letter}"
            if name not in self.flags:
                is_judged = self.habits.lists_short_flags and not self.commands and (at == 2 or word[1:].isalpha())
                if is_judged and SHORT_FLAGS.fullmatch(name):
                    meant = self.long_flag(f"-{word}") if len(word) > 3 else None
                    self.note("unknown-flag", index, f"flag {word if meant else name}", self.fix(meant), is_sure=True)
                elif self.tool == "gcloud" and not self.is_lost and f"-{word.partition('=')[0]}" in self.flags:
                    self.note("unknown-flag", index, f"flag {word}", self.fix(f"-{word}"), is_sure=True)
                self.lose_track()
                return
            is_attached = self.flags[name] and at < len(word)
            self.take(name, index, at + word.startswith("=", at) if is_attached else None)
            if is_attached:
                return

    def take(self, name: str, index: int, offset: int | None) -> None:
        if offset is not None or not self.flags.get(name):
            self.listed.given.append(Given(name, index, offset or 0))
        elif self.next < len(self.words):
            self.listed.given.append(Given(name, self.next, 0))
            self.next += 1
        elif self.tool != "gcloud":  # whose list does not tell the values that may be left out
            slip = Slip("missing-value", index, f"{name} needs a value", "Give it one.", is_sure=True)
            self.listed.slips.append(slip)

    def lose_track(self) -> None:
        self.is_lost = True
        if self.commands or " ".join(self.listed.path) in self.habits.ends_at_operand:
            self.stop()

    def track_with(self, name: str) -> str:
        """Another release track of gcloud, on which the present command has this subcommand or flag."""
        for track in TRACKS[::-1] if self.tool == "gcloud" else ():
            entry = entry_for(self.tool, (track, *without_track(self.listed.path)))
            if entry and (name in entry.commands or name in entry.flags):
                return track
        return ""

    def fix(self, meant: str | None, track: str = "") -> str:
        if track:
            return f"`{' '.join([self.tool, track, *without_track(self.listed.path)])}` has it."
        return f"Did you mean {meant}?" if meant else f"See `{' '.join([self.tool, *self.listed.path])} --help`."

    def note(self, kind: Kind, index: int, what: str, fix: str, *, is_sure: bool) -> None:
        message = f"there is no {what}" if is_sure else f"release {version_of(self.tool)} lists no {what}"
        self.listed.slips.append(Slip(kind, index, message, fix, is_sure))
