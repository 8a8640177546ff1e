"""Goes through a page as a reader would, and decides what becomes of each block."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from doctorial.adopt.block_text import commands_of, may_be_commands, why_not_typed
from doctorial.adopt.commands import deletes, why_not_unattended
from doctorial.adopt.context import Context, contexts
from doctorial.adopt.tagging import Tagger
from doctorial.checks.reading.prose import Prose
from doctorial.checks.reading.source import Source
from doctorial.commands.nested import opens_a_shell_elsewhere
from doctorial.commands.programs import AMBIENT
from doctorial.commands.shell import DECLARERS, Call, Scope, Shell
from doctorial.commands.words import flag_values
from doctorial.pages import Block, Line, Page, ReaderSettings
from doctorial.pages.markdown import why_not_a_step


@dataclass
class Decision:
    block: Block
    shell: Shell  # what this block alone runs, sets and reads
    reason: str = ""  # why it is left alone
    role: str = "test"

    @property
    def calls(self) -> list[Call]:
        return [call for call in self.shell.calls if call.words and call.scope.place == "here"]

    @property
    def does_something(self) -> bool:
        return any(call.program not in DECLARERS | {"cd", "unset", "set"} for call in self.calls)


@dataclass
class Survey:
    page: Page
    settings: ReaderSettings
    decisions: list[Decision] = field(default_factory=list)
    source: Source = field(default_factory=Source)
    options: dict[tuple[str, ...], str] = field(default_factory=dict)  # the one that is taken, of each set
    left_at: int = 0  # the line at which the reader went to another machine

    @property
    def tagged(self) -> list[Decision]:
        return [decision for decision in self.decisions if not decision.reason]

    def variables_from_outside(self, prose: Prose) -> dict[str, Line]:
        """Those that tagged blocks read, and that prose, a prerequisite or an untagged block has the reader set."""
        found: dict[str, Line] = {}
        ours = {one.name for decision in self.tagged for one in decision.shell.assignments}
        others = {one.name for decision in self.decisions if decision.reason for one in decision.shell.assignments}
        for read in (read for decision in self.tagged for read in decision.shell.reads):
            name, scope = read.name, read.scope
            is_met = read.is_set or read.is_optional or (scope.is_deferred and name in ours)
            if is_met or scope.launcher or AMBIENT.fullmatch(name) or name in self.page.front_matter.variables:
                continue
            is_asked = name not in ours and (
                prose.says_to_set(name) or any(page.assigns(name) for page in prose.linked(first=True))
            )
            if is_asked or name in others:
                found.setdefault(name, self.source.line(read.at))
        return found

    def decide(self, block: Block, context: Context, tagger: Tagger) -> None:
        tagged = self.tagged
        shell = Shell()
        if tagged:
            last = tagged[-1].shell
            shell = Shell(values=dict(last.values), exported=set(last.exported), tested=set(last.tested))
        if lines := commands_of(block):
            shell.follow(Scope(self.source.read(lines, block)))
        decision = Decision(block, shell)
        before = [other for other in tagged if _can_both_show(other.block, block)]
        decision.reason = (
            why_not_typed(block, context)
            or (f"it is typed in the shell that line {self.left_at} opens" if self.left_at else "")
            or context.why_aside()
            or self._other_option(context)
            or _unsafe(decision, before)
            or self._same_workload(decision, before)
            or why_not_a_step(block, self.page, self.settings)
            or tagger.obstacle(block)
        )
        leaves = any(opens_a_shell_elsewhere(call.program, call.texts) for call in decision.calls)
        if leaves and not context.why_aside():
            self.left_at = self.left_at or block.opening.number
        if any(call.program in ("exit", "logout") for call in decision.calls):
            self.left_at = 0
        if not decision.reason and (option := context.option):
            self.options.setdefault(*option)
        self.decisions.append(decision)

    def _other_option(self, context: Context) -> str:
        if (option := context.option) and (taken := self.options.get(option[0], option[1])) != option[1]:
            return f'it is an alternative to "{taken.strip("*_ -")}": put alternatives in tabs to run each'
        return ""

    def _same_workload(self, decision: Decision, before: Sequence[Decision]) -> str:
        """Two submissions under one name are a choice, unless something deletes or renames in between."""
        names = _workload_names(decision)
        changed = {one.name for one in decision.shell.assignments}
        for other in reversed(before):
            if any(map(deletes, other.calls)):
                break
            if any(not changed & set(re.findall(r"\w+", name)) for name in names & _workload_names(other)):
                line = other.block.opening.number
                return f"it submits the workload of line {line} again: put alternatives in tabs to run each"
            changed |= {one.name for one in other.shell.assignments}
        return ""


def survey(page: Page, tagger: Tagger, settings: ReaderSettings) -> Survey:
    result = Survey(page, settings)
    for block, context in contexts(page):
        if block.opening.path == page.path and may_be_commands(block):
            result.decide(block, context, tagger)
    # Only the deletes that end a page are cleanup. One in the middle makes room for what follows.
    for decision in reversed(result.tagged):
        if not decision.calls or not all(map(deletes, decision.calls)):
            break
        decision.role = "cleanup"
    if not any(decision.does_something for decision in result.tagged if decision.role == "test"):
        for decision in result.tagged:
            decision.reason = "no command that can be tagged goes with it, so a pass would mean nothing"
    return result


def _unsafe(decision: Decision, before: Sequence[Decision]) -> str:
    earlier = [call for other in before for call in other.calls]
    for call in decision.calls:
        if reason := why_not_unattended(call, earlier):
            return reason
        earlier.append(call)
    return ""


def _workload_names(decision: Decision) -> set[str]:
    named = (
        (call, call.invocation.tool.launcher) for call in decision.calls if call.invocation and call.invocation.submit
    )
    words = (word for call, launcher in named if launcher for word in flag_values(call.words, *launcher.name.split()))
    return {re.sub(r'^--\w+=|["{}?]', "", word.spelling) for word in words if "$(" not in word.spelling}


def _can_both_show(first: Block, second: Block) -> bool:
    labels = dict(first.tabs)
    return all(labels.get(among, label) == label for among, label in second.tabs)
