"""What the repository's own programs would refuse in the page's calls to them."""

import re
from collections.abc import Iterator
from functools import lru_cache

from doctorial.checks.findings import Fault
from doctorial.checks.programs.interface import Kind, Verdict, judge
from doctorial.checks.programs.readers import interface_of
from doctorial.checks.reading.context import RuleContext
from doctorial.checks.reading.program_calls import ProgramCall, program_calls
from doctorial.commands.programs import KEY, STAND_IN
from doctorial.commands.words import Word

# How usage lines and examples ask for a value: MODEL_NAME, [flags], {name}, a|b, and patterns.
ASKS_FOR_VALUE = re.compile(r"(?:^|=)[A-Z][A-Z0-9_-]+$|[\[\]{}|*<>~]")
LEAVES_OUT = re.compile(r"\.{3,}|…|^\[|\]$")


def program_problems(context: RuleContext, kind: Kind) -> Iterator[Fault]:
    for use, verdict in verdicts(context):
        for problem in (problem for problem in verdict.problems if problem.kind == kind):
            at = use.call.at
            if problem.index is not None:
                word = use.arguments[problem.index]
                start = word.text.find("=") + 1 if kind == "invalid-value" and word.text[:1] == "-" else 0
                at = context.blame(word.origin(start), word.at)
            elif _is_excerpt(context, use):
                continue
            yield Fault(at, " ".join([use.name, *problem.path, problem.message]), problem.fix)


@lru_cache(maxsize=1)  # several rules ask in turn
def verdicts(context: RuleContext) -> list[tuple[ProgramCall, Verdict]]:
    found = []
    for use in program_calls(context):
        is_tagged = context.is_tagged(use.call.at)
        has_only_keys = use.arguments and all(KEY.match(word.text) for word in use.arguments[1:])
        if has_only_keys and use.arguments[1:] and not use.arguments[0].text.startswith("-"):
            continue  # reading a program takes time, and these are for its config to judge
        if not (use.arguments or is_tagged) or not (interface := interface_of(use.program)):
            continue
        blanks = {index for index, word in enumerate(use.arguments) if _is_blank(word, is_tagged)}
        verdict = judge(interface, [word.text for word in use.arguments], blanks)
        # A script that may be another's is known by its flags.
        if use.is_sure or len(verdict.known) >= max(2, 2 * len(verdict.problems)):
            found.append((use, verdict))
    return found


def _is_blank(word: Word, is_tagged: bool) -> bool:
    """Whether the reader, or the shell, would put other text in a word's place."""
    return not word.is_known or (not is_tagged and bool(STAND_IN.search(word.text) or ASKS_FOR_VALUE.search(word.text)))


def _is_excerpt(context: RuleContext, use: ProgramCall) -> bool:
    """Whether the page may have left words out on purpose, or a broken line has cut them off."""
    call = use.call
    if call.scope.script.breaks or call.scope.script.unreadable:
        return True
    return not context.is_tagged(call.at) and any(LEAVES_OUT.search(word.text) for word in use.arguments)
