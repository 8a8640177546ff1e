"""A space after a backslash ends the command there."""

import re
from collections.abc import Iterator

from doctorial.checks.findings import Change, Fault
from doctorial.checks.reading.context import RuleContext
from doctorial.commands.continuations import ARGUMENT, Break, indent, line_end, line_start
from doctorial.commands.programs import KEY, is_command
from doctorial.commands.script import Script

SPACE_AS_VALUE = re.compile(r"(?:\s-[dtF] ?|=|\btr(?: \S+)? )$")


def check(context: RuleContext) -> Iterator[Fault]:
    for script, gap in context.breaks("space"):
        at = script.at(gap.start)
        change = Change(at, script.text[gap.start : gap.end], "\\")
        message = "a space follows the backslash, so the line is not continued"
        if _has_own_command_under(script.text, gap.start, gap.end):
            yield Fault(at, message, "Delete the space, or the backslash if the next line is a command of its own.")
        elif _may_be_meant(script, gap):
            yield Fault(at, message, "Delete the space.", certain=context.is_tagged(at))
        else:
            certain = context.is_tagged(at) or not _is_in_a_sentence(context, script, gap)
            yield Fault(at, message, "Delete the space.", certain, (change,))


def _is_in_a_sentence(context: RuleContext, script: Script, gap: Break) -> bool:
    """Quoted text that is neither flags nor a command only gains a backslash."""
    is_run = any(one.is_quoted and script.at(gap.start) in one.origins for one in context.scripts)
    return not (script.is_bare(gap.start) or is_run or ARGUMENT.match(script.text, gap.end + 1))


def _may_be_meant(script: Script, gap: Break) -> bool:
    """As in `cut -d\\ `, or in a drawing between quotes."""
    text = script.text
    own, under = text[line_start(text, gap.start) : gap.start], text[gap.end + 1 : line_end(text, gap.end + 1)]
    if ARGUMENT.match(under) or own.rstrip().endswith(("&&", ";")):
        return False
    if not script.is_bare(gap.start):
        return not re.search(r"\w\S* +$", own) or not re.match(r"\s*[\w$&]", under)
    return bool(SPACE_AS_VALUE.search(own)) and indent(text, gap.end + 1) <= indent(text, gap.start)


def _has_own_command_under(text: str, start: int, end: int) -> bool:
    """Deleting the space would then join two commands."""
    own, under = text[line_start(text, start) : start].split(), text[end + 1 : line_end(text, end + 1)].split()
    leads_on = not own or KEY.match(own[0]) or own[-1].endswith(("&&", "|", ";"))
    return bool(under) and is_command(under[0]) and not leads_on and indent(text, end + 1) <= indent(text, start)
