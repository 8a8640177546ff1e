"""The page's calls to the tools that have a grammar, read by that grammar."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from doctorial.checks.findings import Fault
from doctorial.checks.reading.context import RuleContext
from doctorial.checks.reading.listed_calls import ListedCall, listed_problems, package_manager_calls, read_call
from doctorial.commands.programs import STAND_IN
from doctorial.commands.script import HOLE
from doctorial.commands.shell import Call
from doctorial.commands.words import Word
from doctorial.tools import TOOLS, Parsed, Problem, Tool, parse
from doctorial.tools.listed import slip_for
from doctorial.tools.parser import Kind

# How usage lines and examples ask for a value: CLUSTER_NAME, [flags], {name}, a|b, cluster-name, and patterns.
ASKS_FOR_VALUE = re.compile(r"(?:^|[=/:])[A-Z][A-Z0-9_-]+(?:$|[/:])|[\[\]{}|*]")
EXAMPLE_NAME = re.compile(r"(?i)(?:^|=)my[_-]")
LEAVES_OUT = re.compile(r"\.{3,}|…|^\[|\]$")
FIXES = {
    "missing-flag": "Add what is missing.",
    "missing-argument": "Add what is missing.",
    "invalid-value": "Use a value that the tool accepts.",
}


class ToolCall(NamedTuple):
    call: Call
    tool: Tool
    parsed: Parsed
    is_whole: bool  # no word stands for others, and every word was understood
    is_sketch: bool  # it has an ellipsis or optional parts, or trails off with a backslash

    @property
    def name(self) -> str:
        return " ".join([self.call.program, *self.parsed.path])


@lru_cache(maxsize=1)  # several rules ask in turn
def tool_calls(context: RuleContext) -> list[ToolCall]:
    names = TOOLS.keys() - context.shell.functions
    return [_read(call, context.is_tagged(call.at)) for call in context.calls if call.program in names]


@lru_cache(maxsize=1)
def _listed_calls(context: RuleContext) -> list[ListedCall]:
    beyond = (use.call for use in tool_calls(context) if use.tool.name == "gcloud" and use.parsed.is_beyond_grammar)
    return [*package_manager_calls(context), *(read_call(call, "gcloud", call.words[1:]) for call in beyond)]


def problems(context: RuleContext, *kinds: Kind) -> Iterator[Fault]:
    """What the grammars refuse, and past their ends, what the lists of names do."""
    for listed in _listed_calls(context):
        yield from listed_problems(context, listed, kinds)
    for use in tool_calls(context):
        for problem in use.parsed.problems:
            is_about_count = problem.kind in ("missing-flag", "missing-argument", "extra-argument", "missing-value")
            if problem.kind not in kinds or (is_about_count and use.is_sketch):
                continue
            at, fix = use.call.at, problem.fix or FIXES.get(problem.kind, f"See `{use.name} --help`.")
            is_sure = True
            if problem.index is not None:
                word = use.call.words[problem.index + 1]
                if (variable := use.tool.switched_on.get(word.text)) and variable in context.source.text:
                    continue
                is_sure = context.is_tagged(at) or not _may_be_mended(context, use, problem, word)
                start = word.text.find("=") + 1 if problem.kind == "invalid-value" and word.text[:1] == "-" else 0
                at = context.blame(word.origin(start), word.at)
            if problem.kind == "extra-argument" and not use.parsed.command.arguments:
                fix = f"`{use.name}` takes only flags. Quote a value that holds spaces."
            # A command's bare name may be an entry in a list of commands.
            is_bare = is_about_count and len(use.call.words) == len(use.parsed.path) + 1 and not context.is_tagged(at)
            yield Fault(at, f"{use.name}: {problem.message}", fix, certain=is_sure and not is_bare)


def _may_be_mended(context: RuleContext, use: ToolCall, problem: Problem, word: Word) -> bool:
    """By the reader's own name in place of an example's, or by the older release that the page or the project pins."""
    if problem.kind == "invalid-value":
        return bool(EXAMPLE_NAME.search(word.text))
    if problem.kind not in ("unknown-flag", "unknown-command"):
        return False
    names = [*use.parsed.command.commands, *(name for flag in use.parsed.command.flags for name in flag.spellings)]
    if slip_for(word.text.partition("=")[0], names):
        return False
    pin = re.compile(rf"(?<![\w-]){use.tool.name}(?:\[[\w, ]*\])? *(?:==|<|~=)|/{use.tool.name}(?:\.git)?@")
    return bool(pin.search(context.source.text) or pin.search(context.repository.requirements))


def _read(call: Call, is_tagged: bool) -> ToolCall:
    arguments = call.words[1:]
    unknown = {index for index, word in enumerate(arguments) if _is_open(word, is_tagged)}
    parsed = parse(TOOLS[call.program], [word.text for word in arguments], unknown)
    leaves_out = any(LEAVES_OUT.search(word.text) and " " not in word.text for word in arguments)
    breaks = call.scope.script.breaks
    trails_off = any(gap.kind == "last" and gap.start <= call.node.end + 1 for gap in breaks)
    is_sketch = not is_tagged and (leaves_out or trails_off)
    is_understood = all(problem.kind == "invalid-value" for problem in parsed.problems)
    may_hold_flags = bool(parsed.arguments) or any(re.match(rf"-[\w-]*{HOLE}", word.text) for word in arguments)
    is_whole = is_understood and not (is_sketch or may_hold_flags or parsed.on("--help"))
    return ToolCall(call, TOOLS[call.program], parsed, is_whole, is_sketch)


def _is_open(word: Word, is_tagged: bool) -> bool:
    """Whether the reader, or the shell, would put other text in a word's place."""
    if not word.is_known or word.text.startswith("~") or word.text == "..":
        return True
    # my_cluster is an example to copy the form of, so it must be valid.
    is_stand_in = STAND_IN.search(word.text) and not EXAMPLE_NAME.search(word.text)
    return not is_tagged and bool(is_stand_in or ASKS_FOR_VALUE.search(word.text))
