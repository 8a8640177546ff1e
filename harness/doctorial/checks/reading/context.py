"""What a rule is given: one way through a page, read as one shell, with the repository around it."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import takewhile
from posixpath import basename
from typing import Literal

from doctorial.checks.reading.notebooks import KERNEL, follow_block, kernel_folder
from doctorial.checks.reading.paths import Folder, Mention, PathFinder
from doctorial.checks.reading.prose import Prose
from doctorial.checks.reading.prose_files import ProseFiles
from doctorial.checks.reading.repository import Repository
from doctorial.checks.reading.source import Source, typed_lines
from doctorial.commands.continuations import Break, Kind
from doctorial.commands.programs import starts_like_command
from doctorial.commands.script import Script, Unreadable
from doctorial.commands.shell import Call, Shell
from doctorial.pages.model import Block, Page, Tags
from doctorial.pages.requirements import Requirement, parse_requirement
from doctorial.plan.model import installed_for, starting_place
from doctorial.plan.variants import choose_tabs, is_shown
from doctorial.tools import TOOLS

LOOKS_LIKE_SHELL = re.compile(
    r"(?:if|for|while|case) .*(?:\$|; *(?:do|then))|(?:fi|done|esac)$|[a-z][\w./-]*(?: [\w./-]+)* --?[a-z]"
)
Rehearsed = Literal["skipped", "admitted"]
SETTING = re.compile(r"-|\+*[a-z][\w.]*=")


@dataclass(eq=False)
class RuleContext:
    page: Page
    repository: Repository
    source: Source
    start: int  # the text before this offset is that of required pages
    shell: Shell
    required: Sequence[Page] = ()
    rehearsed_as: Rehearsed | None = None  # for one command that a rehearsal does not run

    @property
    def scripts(self) -> list[Script]:
        return self.shell.scripts

    @property
    def calls(self) -> list[Call]:
        return self.shell.calls

    @cached_property
    def prose(self) -> Prose:
        return Prose(self.page.text, self.page.path, self.repository)

    @cached_property
    def names(self) -> set[str]:
        """Every variable that is set somewhere."""
        return {assignment.name for assignment in self.shell.assignments} | self.shell.values.keys()

    @cached_property
    def installed(self) -> list[Requirement]:
        """What readers have before the first command."""
        return [parse_requirement(line.text) for line in installed_for((*self.required, self.page))]

    @property
    def mentions(self) -> list[Mention]:
        return self._paths.mentions

    def folder_of(self, call: Call) -> Folder:
        return self._paths.call_folders[call.at]

    @cached_property
    def _paths(self) -> PathFinder:
        blocks = [block for page in (*self.required, self.page) for block in page.blocks]
        made = {basename(block.tags.file) for block in blocks if block.tags and block.tags.file}
        start, folder = starting_place((*self.required, self.page))
        is_known = start == "clone" and self.repository.is_folder(folder)
        finder = PathFinder(self.repository, made, Folder(folder if is_known else None))
        if any(block.runs_in != "terminal" for block in self.page.blocks):
            finder.folders[KERNEL] = Folder(kernel_folder(self.page, self.calls, self.repository))
        for call in self.calls:
            finder.follow(call)
        return finder

    @cached_property
    def prose_files(self) -> ProseFiles:
        return ProseFiles(self.page, self.prose)

    def shows_file(self, name: str) -> bool:
        """Whether the page shows a file of this name, or tells the reader to make it."""
        return self.prose_files.is_shown(name)

    def breaks(self, kind: Kind) -> Iterator[tuple[Script, Break]]:
        return ((script, gap) for script in self.scripts for gap in script.breaks if gap.kind == kind)

    def is_surely_shell(self, script: Script, statement: Unreadable) -> bool:
        """Blocks marked as bash also hold output and other languages, which no reader types."""
        text = script.code[statement.start : statement.end].strip()
        block = self.source.block(script.at(statement.start))
        is_typed = script.is_quoted or block.is_run or block.runs_in != "terminal"
        return is_typed or starts_like_command(text) or bool(LOOKS_LIKE_SHELL.match(text))

    def is_excerpt(self, script: Script) -> bool:
        """Whether a block only shows flags or lower-case settings, to be pasted into a command or script."""
        calls = [call for call in self.calls if call.scope.script is script]
        if not calls or script.is_quoted or self.is_tagged(calls[0].at):
            return False
        starts = (script.code[call.node.start : call.node.end] for call in calls)
        programs = (call.texts[0] for call in calls if call.words)
        return all(map(SETTING.match, starts)) and all(map(SETTING.match, programs))

    def is_shown_in_part(self, call: Call) -> bool:
        """Whether an untagged command only shows some flags of one that the page gives elsewhere in full."""
        head = list(takewhile(lambda text: not text.startswith("--"), call.texts))
        others = (other for other in self.calls if other.texts[: len(head)] == head and other.program not in TOOLS)
        is_longer = any(len(other.words) - len(head) >= 2 * (len(call.words) - len(head)) + 2 for other in others)
        return len(head) > 1 and is_longer and not self.is_tagged(call.at)

    def is_tagged(self, at: int) -> bool:
        """A skipped block is only for readers, so it is judged as an untagged one."""
        return self.source.block(at).is_run

    def line_number(self, at: int) -> int:
        return self.source.line(at).number

    def blame(self, written: int, used: int) -> int:
        """Where a value was written, unless that is on a required page, and then where it is used."""
        return written if written >= self.start else used


def rule_contexts(
    page: Page, required: Sequence[Page], repository: Repository, given: Collection[str] = ()
) -> Iterator[RuleContext]:
    """One context for each choice of tabs, since tabs are alternatives."""
    source, start = Source({*given, *(key for one in (*required, page) for key in one.front_matter.values)}), 0
    scripts: list[tuple[Block, Script]] = []
    for current in (*required, page):
        start = len(source.text)
        for block in current.blocks:
            for lines in typed_lines(block):
                scripts.append((block, source.read(lines, block)))
    if len(source.text) == start:
        return
    choices = choose_tabs([replace(block, tags=Tags("test")) for block, _ in scripts if block.tabs])
    for choice in choices:
        shell = Shell(exported={*given, *(name for one in (*required, page) for name in one.front_matter.variables)})
        for name in shell.exported:
            shell.forget_value(name, 0)
        for block, script in scripts:
            if is_shown(block.tabs, choice):
                follow_block(shell, block, script)
        yield RuleContext(page, repository, source, start, shell, required)
