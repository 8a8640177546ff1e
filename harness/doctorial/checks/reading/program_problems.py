"""What the repository's own programs would refuse in the page's calls to them."""

import re
from collections.abc import Iterator
from functools import lru_cache

from doctorial.checks.findings import Fault
from doctorial.checks.programs.glance import is_plainly_right
from doctorial.checks.programs.interface import Kind, Verdict, judge
from doctorial.checks.programs.readers import interface_of
from doctorial.checks.programs.shell_flags import shell_interface
from doctorial.checks.reading.context import RuleContext
from doctorial.checks.reading.program_calls import ProgramCall, program_calls
from doctorial.checks.reading.script_files import script_file
from doctorial.commands.programs import STAND_IN
from doctorial.commands.words import Word
from doctorial.tools import TOOLS

# How usage lines and examples ask for a value: MODEL_NAME, [flags], {name}, a|b, and patterns.
ASKS_FOR_VALUE = re.compile(r"(?:^|=)[A-Z][A-Z0-9_-]+$|[\[\]{}|*<>~]")
STANDS_FOR_A_WORD = re.compile(r"(?:^|=)(?:(?:sub)?command|value\d?|(?:\w+[_-])?name)$")
STANDS_FOR_FLAGS = re.compile(r"--(?:(?:other|more|additional)[\w-]*|(?:arg|option|flag|param|key)s?\d?)$")
LEAVES_OUT = re.compile(r"\.{3,}|…|\s\[")
SUBCOMMAND = re.compile(r"\w[\w-]*")


def program_problems(context: RuleContext, kind: Kind) -> Iterator[Fault]:
    for use, verdict in verdicts(context):
        for problem in (problem for problem in verdict.problems if problem.kind == kind):
            at = use.call.at
            if problem.index is not None:
                word = use.arguments[problem.index]
                start = word.text.find("=") + 1 if kind == "invalid-value" and word.text[:1] == "-" else 0
                at = context.blame(word.origin(start), word.at)
            elif _is_excerpt(context, use, verdict):
                continue
            message = " ".join([use.file if use.is_guess else use.name, *problem.path, problem.message])
            yield Fault(at, message, problem.fix, cause=message)


@lru_cache(maxsize=1)  # several rules ask in turn
def verdicts(context: RuleContext) -> list[tuple[ProgramCall, Verdict]]:
    found = []
    for use in program_calls(context):
        is_tagged = context.is_tagged(use.call.at)
        words = [word.text for word in use.arguments]
        blanks = {index for index, word in enumerate(use.arguments) if is_blank(word, is_tagged)}
        if not is_for_its_parser(context, use) or is_plainly_right(use.program, words, blanks):
            continue
        if not (interface := interface_of(use.program)):
            continue
        verdict = judge(interface, words, blanks)
        if use.is_sure or _mostly_fits(verdict):
            found.append((use, verdict))
    return found


def _mostly_fits(verdict: Verdict) -> bool:
    """A script that may be another's is known by its flags."""
    return len(verdict.known) >= max(2, 2 * len(verdict.unknown))


def shell_script_problems(context: RuleContext) -> Iterator[Fault]:
    """The flags that the repository's shell scripts refuse, or never read."""
    for mention in context.mentions:
        call, name = mention.call, mention.word.text
        if mention.role != "script" or mention.is_made or not name.endswith(".sh") or call.program == "sbatch":
            continue
        arguments = [word for word in call.words if word.at > mention.word.at]
        words = [word.text for word in arguments]
        if not any(word.startswith("--") for word in words):
            continue
        file = script_file(context, mention.word, mention.folder)
        if not file or not (interface := shell_interface(context.repository.text(file.path))):
            continue
        blanks = {index for index, word in enumerate(arguments) if is_blank(word, context.is_tagged(call.at))}
        verdict = judge(interface, words, blanks)
        for problem in verdict.problems if file.is_sure or _mostly_fits(verdict) else ():
            word = arguments[problem.index or 0]
            fix = problem.fix if interface.flags else "It reads no arguments, so set the values in the script."
            message = f"{name} {problem.message}"
            yield Fault(context.blame(word.origin(), word.at), message, fix, cause=message)


def is_for_its_parser(context: RuleContext, use: ProgramCall) -> bool:
    """Whether the program's parser could refuse the call in a way that is reported."""
    words = [word.text for word in use.arguments]
    if use.call.program in TOOLS or "--help" in words:  # a tool's grammar judges it
        return False
    if not words:
        return context.is_tagged(use.call.at)
    # Reading a program takes time, and paths, blanks and `key=value` are not for its parser to judge.
    return any(word.startswith("-") or SUBCOMMAND.fullmatch(word) for word in words)


def is_blank(word: Word, is_tagged: bool) -> bool:
    """Whether the reader, or the shell, would put other text in a word's place."""
    if not word.is_known or is_tagged:
        return not word.is_known
    is_a_word = not word.text.startswith("-") or "=" in word.text
    asks = STAND_IN.search(word.text) or ASKS_FOR_VALUE.search(word.text) or STANDS_FOR_FLAGS.match(word.text)
    return bool(asks or (is_a_word and STANDS_FOR_A_WORD.search(word.text)))


def _is_excerpt(context: RuleContext, use: ProgramCall, verdict: Verdict) -> bool:
    """Whether the page may have left words out on purpose, or a broken line has cut them off."""
    script = use.call.scope.script
    if script.breaks or script.unreadable or context.is_shown_in_part(use.call):
        return True
    shows_one_flag = len(verdict.known) < 2
    return not context.is_tagged(use.call.at) and (shows_one_flag or bool(LEAVES_OUT.search(script.text)))
