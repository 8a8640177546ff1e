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
from doctorial.tools import TOOLS, Parsed, Tool, parse
from doctorial.tools.parser import Kind

# How usage lines and examples ask for a value: CLUSTER_NAME, [flags], {name}, a|b, cluster-name, and patterns.
ASKS_FOR_VALUE = re.compile(r"(?:^|[=/:])[A-Z][A-Z0-9_-]+(?:$|[/:])|[\[\]{}|*]")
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
            if problem.index is not None:
                word = use.call.words[problem.index + 1]
                start = word.text.find("=") + 1 if problem.kind == "invalid-value" and word.text[:1] == "-" else 0
                at = context.blame(word.origin(start), word.at)
            if problem.kind == "extra-argument" and not use.parsed.command.arguments:
                fix = f"`{use.name}` takes only flags. Quote a value that holds spaces."
            # A command's bare name may be an entry in a list of commands.
            is_bare = is_about_count and len(use.call.words) == len(use.parsed.path) + 1 and not context.is_tagged(at)
            yield Fault(at, f"{use.name}: {problem.message}", fix, certain=not is_bare)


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
    is_stand_in = STAND_IN.search(word.text) and not re.search(r"(?i)(?:^|=)my[_-]", word.text)
    return not is_tagged and bool(is_stand_in or ASKS_FOR_VALUE.search(word.text))
