"""Follows the tagged blocks of a page with its blanks filled, and goes into the project's scripts that they run."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from posixpath import basename, dirname

from doctorial.adopt.block_text import commands_of
from doctorial.adopt.survey import Decision, Survey
from doctorial.checks.reading.paths import Folder, Mention, PathFinder, inside
from doctorial.checks.reading.repository import Repository, canonical
from doctorial.commands.programs import SHELLS
from doctorial.commands.script import HOLE, read_script
from doctorial.commands.shell import Call, Scope, Shell
from doctorial.pages.model import Tags, join_lines
from doctorial.plan.blanks import Offers
from doctorial.plan.filling import offers_for
from doctorial.plan.placeholders import blank_out, find_blanks
from doctorial.syntax.edits import Edits

DEEPEST_SCRIPT = 4
SHELL_SCRIPT = re.compile(rb"#!.*\b(?:ba|da|z)?sh\b")
# A whole line that gives a variable a value with no command in it.
SETTING = re.compile(
    r"""^[ \t]*(?:export +)?([A-Za-z_]\w*)=("[^"\n]*"|'[^'\n]*'|<[^<>\n]*>|[^\s"'(`;]*)(?=[ \t]*(?:#.*)?$)""", re.M
)


@dataclass
class Command:
    call: Call
    decision: Decision
    mentions: Sequence[Mention]  # the files and modules that it names
    script: str = ""  # the project's shell script that it runs or sources
    inner: list["Command"] = field(default_factory=list)  # the commands of that script

    def scripts_in(self, repository: Repository) -> Iterator[str]:
        """The scripts that it names, from the project's root. From outside it, a path may lead through its clone."""
        for one in (one for one in self.mentions if one.role == "script"):
            first, _, rest = one.path.partition("/")
            if one.folder.path is not None:
                yield one.path
            elif one.folder.entered is None and canonical(first) in repository.names:
                yield rest

    def walk(self) -> Iterator["Command"]:
        yield self
        for command in self.inner:
            yield from command.walk()


class Reading:
    """`values` fill blanks, by name or by text, and replace the first assignment of a variable, as in a run."""

    def __init__(
        self, survey: Survey, repository: Repository, folder: str | None = "", values: Mapping[str, str] | None = None
    ) -> None:
        self.survey, self.repository, self.values = survey, repository, values or {}
        self.shell = Shell.starting_with({name: text for name, text in self.values.items() if name.isidentifier()})
        self.offers = offers_of(survey)._replace(keys=self.values.keys())
        self.commands: list[Command] = []
        finder, replaced = PathFinder(repository, set(), Folder(folder)), set[str]()
        self.commands += self._follow(survey.clone, survey.tagged[0], finder, ()) if survey.clone else []
        for decision in survey.tagged:
            text = self._filled(join_lines(commands_of(decision.block)), replaced) if not decision.file else ""
            self.commands += self._follow(text, decision, finder, ())

    def walk(self) -> Iterator[Command]:
        return (inner for command in self.commands for inner in command.walk())

    @property
    def scripts(self) -> list[str]:
        return list(dict.fromkeys(command.script for command in self.walk() if command.script))

    def _filled(self, text: str, replaced: set[str]) -> str:
        def assign(line: re.Match[str]) -> str:
            if line[1] not in self.values or line[1] in replaced or re.search(rf"\$\{{?{line[1]}\b", line[2]):
                return line[0]
            replaced.add(line[1])
            return line[0].removesuffix(line[2]) + _typed(self.values[line[1]])

        edits = Edits(text := SETTING.sub(assign, text))
        for blank in find_blanks(text, self.offers)[1]:
            keys = (*blank.names, text[blank.start : blank.end])
            if (value := next((self.values[key] for key in keys if key in self.values), None)) is not None:
                edits.replace(blank.start, blank.end, _typed(value))
            elif not blank.is_optional:
                edits.replace(blank.start, blank.end, HOLE)
        return blank_out(edits.apply())

    def _follow(self, text: str, decision: Decision, finder: PathFinder, within: tuple[str, ...]) -> list[Command]:
        first = len(self.shell.calls)
        self.shell.follow(Scope(read_script(text, range(len(text) + 1))))
        commands = []
        for call in [call for call in self.shell.calls[first:] if call.words]:
            seen = len(finder.mentions)
            finder.follow(call)
            commands.append(command := Command(call, decision, finder.mentions[seen:]))
            script = self._script_of(command, within)
            if script and script not in within and len(within) < DEEPEST_SCRIPT:
                start = next((mention.folder for mention in command.mentions), Folder(dirname(script)))
                own = PathFinder(self.repository, finder.made, Folder(start.path))
                command.script = script
                command.inner = self._follow(
                    self._filled(self.repository.text(script), set()), decision, own, (*within, script)
                )
        return commands

    def _script_of(self, command: Command, within: tuple[str, ...]) -> str:
        call = command.call
        paths = list(command.scripts_in(self.repository))
        is_sourced_or_run = call.program in SHELLS | {"source", "."}
        named = call.words[1 if is_sourced_or_run and call.words[1:] else 0]
        if within and not named.is_known:  # as in "$(dirname "$0")/common.sh"
            paths.append(inside(dirname(within[-1]), named.text.rpartition(HOLE)[2].lstrip("/")))
        for path in (path for path in paths if path in self.repository.files and call.scope.place == "here"):
            if is_sourced_or_run or basename(path).endswith(".sh") or SHELL_SCRIPT.match(self.repository.data(path)):
                return path
        return ""


def offers_of(survey: Survey) -> Offers:
    """What the blocks will say about their blanks once they are tagged."""
    blocks = tuple(replace(decision.block, tags=Tags("test")) for decision in survey.tagged)
    return offers_for([replace(survey.page, blocks=blocks)])


def _typed(value: str) -> str:
    return value if re.fullmatch(r"[\w@%+:./,=-]+", value) else HOLE
