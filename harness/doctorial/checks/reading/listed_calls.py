"""The page's calls to gcloud and to package managers, read by the lists of their names."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from posixpath import basename
from typing import NamedTuple

from doctorial.checks.findings import Fault
from doctorial.checks.reading.context import RuleContext
from doctorial.commands.programs import is_command
from doctorial.commands.shell import Call
from doctorial.commands.words import Word, expand
from doctorial.tools.listed import HABITS, Listed, read_listed
from doctorial.tools.parser import Kind
from doctorial.tools.requirements import requirement_slip

OTHER_NAMES = re.compile(r"(pip)3[.\d]*|micro(mamba)")
ELLIPSIS = re.compile(r"\.{3}|…")
EDITABLE = ("-e", "--editable")
TAKE_REQUIREMENTS = ("pip install", "pip download", "pip wheel", "uv pip install", "uv add")
TAKE_ONLY_FLAGS = ("uv sync", "uv lock", "poetry install", "poetry sync", "poetry lock")
NAME = re.compile(r"[a-z][\w-]*")


class ListedCall(NamedTuple):
    call: Call
    tool: str
    arguments: Sequence[Word]
    listed: Listed

    @property
    def name(self) -> str:
        return " ".join([self.tool, *self.listed.path])

    def has(self, *flags: str) -> bool:
        return any(given.name in flags for given in self.listed.given)

    def values(self, *flags: str) -> list[Word]:
        return [self.arguments[given.index].after(given.offset) for given in self.listed.given if given.name in flags]

    @property
    def operands(self) -> list[Word]:
        return [self.arguments[index] for index in self.listed.operands]

    @property
    def requirements(self) -> list[Word]:
        if self.name not in TAKE_REQUIREMENTS:
            return []
        editable = [] if self.name == "uv add" else self.values(*EDITABLE)  # there, it is a switch
        return sorted([*self.operands, *editable], key=lambda word: word.at)


@lru_cache(maxsize=1)  # several rules ask in turn
def package_manager_calls(context: RuleContext) -> list[ListedCall]:
    found = []
    for call in context.calls:
        if "uv" in call.unwrapped.wrappers and (arguments := _after_uv(call)):
            found.append(read_call(call, "uv", arguments))
        other = OTHER_NAMES.fullmatch(call.program)
        tool = (other[1] or other[2]) if other else call.program
        if tool in HABITS and tool != "gcloud" and call.program not in context.shell.functions:
            found.append(read_call(call, tool, call.words[1:]))
    return found


def read_call(call: Call, tool: str, arguments: Sequence[Word]) -> ListedCall:
    unknown = {index for index, word in enumerate(arguments) if not word.is_known}
    return ListedCall(call, tool, arguments, read_listed(tool, [word.text for word in arguments], unknown))


def listed_problems(context: RuleContext, use: ListedCall, kinds: Sequence[Kind]) -> Iterator[Fault]:
    def fault(word: Word, message: str, fix: str, is_sure: bool = True) -> Fault:
        return Fault(context.blame(word.origin(), word.at), f"{use.name}: {message}", fix, is_sure)

    for slip in use.listed.slips:
        is_excused = _follows_another_command(use, slip.index) or (slip.kind == "missing-value" and _may_go_on(use))
        if slip.kind in kinds and not is_excused:
            yield fault(use.arguments[slip.index], slip.message, slip.fix, slip.is_sure)
    if "extra-argument" in kinds and use.name in TAKE_ONLY_FLAGS:
        for word in [word for word in use.operands if NAME.fullmatch(word.text)][:1]:
            fix = f"Repeat a flag for each of its values. To add a package, use `{use.tool} add`."
            yield fault(word, f"it takes only flags, and {word.text} is none", fix)
    if "invalid-value" in kinds and (words := use.requirements) and not _is_sketch(use):
        has_own_index = use.has("-i", "--index-url", "--index", "--default-index", "--no-index")
        wrong = requirement_slip(use.tool, [word.text for word in words], has_own_index=has_own_index)
        if wrong and not _follows_another_command(use, len(use.arguments)):
            yield fault(words[wrong.index], wrong.message, wrong.fix, wrong.is_sure)


def _after_uv(call: Call) -> list[Word]:
    """A call's own words start after `uv run`, so these are read from the page again, with no variable filled in."""
    words = [word for node in call.node.of_kind("word") for word in expand(node, call.scope.script, {})]
    start = next((index for index, word in enumerate(words) if basename(word.text) == "uv"), len(words))
    return words[start + 1 :]


def _follows_another_command(use: ListedCall, index: int) -> bool:
    """A stray backslash joins the next command to this one, which a rule of its own reports."""
    node, script = use.call.node, use.call.scope.script
    starts = re.findall(r"\\\n\s*(\S+) +[^\s\\]", script.text[node.start : node.end])
    return any(word.text in starts and is_command(word.text) for word in use.arguments[1:index])


def _is_sketch(use: ListedCall) -> bool:
    return any(ELLIPSIS.fullmatch(word.text) for word in use.arguments)


def _may_go_on(use: ListedCall) -> bool:
    """Whether its last value may be a blank that bash takes for a redirection, or lie past a backslash."""
    node, script = use.call.node, use.call.scope.script
    is_cut = any(node.start <= gap.start <= node.end + 1 and gap.kind == "last" for gap in script.breaks)
    return is_cut or bool(node.of_kind("redirect"))
