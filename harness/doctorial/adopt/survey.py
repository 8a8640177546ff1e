"""Goes through a page as a reader would, and decides what becomes of each block."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from doctorial.adopt import commands
from doctorial.adopt.block_text import (
    ELLIPSIS,
    commands_of,
    may_be_commands,
    shown_output,
    why_not_commands,
    why_not_typed,
)
from doctorial.adopt.context import Context, contexts
from doctorial.adopt.decision import Decision as Decision
from doctorial.adopt.dependence import why_it_cannot_follow, why_out_of_turn
from doctorial.adopt.logins import Logins, opens_a_shell
from doctorial.adopt.saved_files import saved_as
from doctorial.adopt.tagger import Tagger
from doctorial.checks.reading.prose import Prose
from doctorial.checks.reading.source import Source
from doctorial.commands.programs import AMBIENT
from doctorial.commands.shell import Call, Scope, Shell
from doctorial.errors import nearest
from doctorial.pages import Block, Line, Page, ReaderSettings
from doctorial.pages.markdown import why_not_a_step

VALUE_OF_A_KEY = re.compile(r'[a-z][\w.]*="?\$\{?(\w+)\}?"?')
VALUE_OF_A_FLAG = re.compile(r'--([\w-]+)[= ]"?\$\{?(\w+)')
HANDED_ON = re.compile(r'(?<![\w.-])([A-Z]\w+)="?\$\{?\1\}?"? +(?!#)\S')  # as in `TOKEN=$TOKEN program`
OF_THE_READER = re.compile(r"(?:\w+_)?(?:PROJECT|ZONE|REGION|CLUSTER|BUCKET)(?:_ID|_NAME)?")
SLIP = 0.7  # how alike two variables' names must be
BULLET = re.compile(r"[-*+] ")


@dataclass
class Survey:
    page: Page
    settings: ReaderSettings
    decisions: list[Decision] = field(default_factory=list)
    source: Source = field(default_factory=Source)
    options: dict[tuple[str, ...], str] = field(default_factory=dict)  # the one that is taken, of each set
    logins: Logins = field(default_factory=Logins)
    clone: str = ""  # the command for a hidden first step, where the reader stands beside the project's clone

    @property
    def tagged(self) -> list[Decision]:
        return [decision for decision in self.decisions if not decision.reason]

    def variables_from_outside(self, prose: Prose) -> dict[str, Line]:
        """Those that tagged blocks read, and that prose, a prerequisite or an untagged block has the reader set."""
        found: dict[str, Line] = {}
        ours = {one.name for decision in self.tagged for one in decision.shell.assignments}
        others = {one.name for decision in self.decisions if decision.reason for one in decision.shell.assignments}
        blanks = self._written_as_blanks(prose) | self._name_the_readers_own(ours | others)
        for read in (read for decision in self.tagged for read in decision.shell.reads):
            name, scope = read.name, read.scope
            is_met = read.is_set or read.is_optional or (scope.is_deferred and name in ours)
            if is_met or scope.launcher or AMBIENT.fullmatch(name) or name in self.page.front_matter.variables:
                continue
            is_asked = name not in ours and (
                prose.says_to_set(name) or any(page.assigns(name) for page in prose.linked(first=True))
            )
            if is_asked or name in others or name in blanks:
                found.setdefault(name, self.source.line(read.at))
        return found

    def _name_the_readers_own(self, assigned: set[str]) -> set[str]:
        """`$PROJECT_ID`, `$ZONE` and the like. A page that sets one of that sort has forgotten the others."""
        if any(map(OF_THE_READER.fullmatch, assigned)):
            return set()
        names = {read.name for decision in self.tagged for read in decision.shell.reads}
        return {name for name in names if OF_THE_READER.fullmatch(name) and not nearest(name, assigned, SLIP)}

    def _written_as_blanks(self, prose: Prose) -> set[str]:
        """`${NAME?}` and a program's `key=$NAME`, on a page that has no settings among which to have forgotten one."""
        reads = [read for decision in self.tagged for read in decision.shell.reads if not AMBIENT.fullmatch(read.name)]
        own = {one.name for decision in self.decisions for one in decision.shell.assignments}
        earlier = prose.linked(first=True) if reads else []
        if any(nearest(read.name, own) or any(page.assigns(read.name) for page in earlier) for read in reads):
            return set()
        words = (word for decision in self.tagged for call in decision.shell.calls for word in call.words[1:])
        of_keys = {found[1] for word in words if (found := VALUE_OF_A_KEY.fullmatch(word.spelling))}
        of_keys |= {name for decision in self.tagged for call in decision.calls for name in _named_like_flags(call)}
        of_keys |= {name for decision in self.tagged for name in HANDED_ON.findall(decision.block.text)}
        return of_keys | {read.name for read in reads if read.is_required}

    def decide(self, block: Block, context: Context, tagger: Tagger, file: str) -> None:
        """`file` is the path at which the reader saves the block, if it is no commands."""
        decision = Decision(block, self._follow(block, [] if file else commands_of(block)), file=file)
        decision.reason = (
            ("" if file else why_not_commands(block, context))
            or context.why_aside(is_saved=bool(file))
            or self._other_option(context)
        )
        if not decision.reason:
            before = [other for other in self.decisions if other.shows_with(decision)]
            earlier = [call for other in before if not other.reason for call in other.calls]
            decision.exits = self.logins.exits_before(decision, context)
            decision.reason = (
                self.logins.why_not_followed(decision, context)
                or (_why_not_saved(block) if file else why_not_typed(block))
                or _why_not_run(decision, earlier)
                or why_it_cannot_follow(decision, before)
                or why_not_a_step(block, self.page, self.settings)
                or tagger.obstacle(decision, after=self.tagged[-1].line if self.tagged else 0)
            )
            decision.is_missed = bool(decision.reason) and not decision.reason.startswith("it is typed in")
            self.logins.follow(decision, context)
            if not decision.reason:
                decision.skips = list(_skips(decision))
                decision.options = list(_options(decision, earlier))
        if not decision.reason and (option := context.option):
            self.options.setdefault(*option)
        self.decisions.append(decision)

    def _follow(self, block: Block, lines: Sequence[Line]) -> Shell:
        last = self.tagged[-1].shell if self.tagged else Shell()
        shell = Shell(values=dict(last.values), exported=set(last.exported), tested=set(last.tested))
        if lines:
            shell.follow(Scope(self.source.read(lines, block)))
        return shell

    def _other_option(self, context: Context) -> str:
        if (option := context.option) and (taken := self.options.get(option[0], option[1])) != option[1]:
            return f'it is an alternative to "{taken.strip("*_ -")}": put alternatives in tabs to run each'
        return ""


def survey(page: Page, tagger: Tagger, settings: ReaderSettings) -> Survey:
    result = Survey(page, settings)
    own = [(block, context) for block, context in contexts(page) if block.opening.path == page.path]
    for index, (block, context) in enumerate(own):
        file = saved_as(block, context, (later for later, _ in own[index + 1 :]))
        if file or may_be_commands(block):
            result.decide(block, context, tagger, file)
    # Only the deletes that end a page are cleanup. One in the middle makes room for what follows.
    for decision in reversed(result.tagged):
        if not decision.calls or decision.is_remote or not all(map(commands.deletes, decision.calls)):
            break
        decision.role = "cleanup"
    bulleted = {block.opening.number for block, context in own if BULLET.match(context.lead)}
    for decision in [one for one in result.tagged if one.line in bulleted and one.role == "test"]:
        decision.reason = why_out_of_turn(decision, result.tagged)
    if not any(_tests_something(decision) for decision in result.tagged):
        for decision in result.tagged:
            decision.reason = "no command that can be tagged goes with it, so a pass would mean nothing"
    return result


def _named_like_flags(call: Call) -> Iterator[str]:
    """The variables of `--config_path $CONFIG_PATH`. Those of a cloud tool have rules of their own."""
    typed = " ".join(word.spelling for word in call.words) if not call.invocation else ""
    yield from (name for flag, name in VALUE_OF_A_FLAG.findall(typed) if flag.replace("-", "_").upper() == name)


def _tests_something(decision: Decision) -> bool:
    waiting = [call for call, why in decision.skips if why == commands.WAITS]
    return decision.role == "test" and any(call not in waiting for call in decision.acting_calls)


def _why_not_saved(block: Block) -> str:
    is_abridged = any(ELLIPSIS.fullmatch(line.text.strip(" #-")) for line in block.lines)
    return "it is abridged with ..." if is_abridged else ""


def _why_not_run(decision: Decision, earlier: Sequence[Call]) -> str:
    calls = decision.calls
    if calls and all(map(commands.takes_the_screen, calls)):
        return f"`{calls[0].program}` is interactive"
    reasons = (commands.why_left_alone(call, [*earlier, *calls[:at]]) for at, call in enumerate(calls))
    return next(filter(None, reasons), "")


def _skips(decision: Decision) -> Iterator[tuple[Call, str]]:
    for call in decision.calls:
        if why := commands.why_skipped(call):
            yield call, why
        elif commands.is_endless(call) and not _is_background(decision):
            yield call, "runs until it is stopped"


def _is_background(decision: Decision) -> bool:
    """A second shell would take with it whatever else the block does, so the endless command must be all."""
    acting = decision.acting_calls
    return len(acting) == 1 and commands.is_endless(acting[0]) and not shown_output(decision.block)


def _options(decision: Decision, earlier: Sequence[Call]) -> Iterator[str]:
    calls = decision.calls
    if decision.file:
        yield f'file="{decision.file}"'
    elif _is_background(decision):
        yield ".background"
    elif any(map(commands.asks_a_server, calls)) and any(map(commands.is_endless, earlier)):
        yield "retry=2s timeout=2m"  # a reader waits for the server to come up
    if not decision.file and re.search(r"\d", shown_output(decision.block)):
        yield "tolerance=any"
    prompts = dict.fromkeys(filter(None, map(commands.confirmation, calls)))
    if prompts and not opens_a_shell(decision):  # a step with answers= cannot hand its login on
        yield f'answers="{" ;; ".join(f"{prompt} => y" for prompt in prompts)}"'
    submits = [call for call in calls if call.invocation and call.invocation.submit]
    inside = (call for call in decision.shell.calls if call.words and call.scope.place == "workload")
    if any("--headless" in call.texts for call in submits) or any(map(commands.is_endless, inside)):
        yield "workload=stopped"
    if decision.is_remote or opens_a_shell(decision) or any(map(commands.needs_emulation, calls)):
        yield "only=emulated"
