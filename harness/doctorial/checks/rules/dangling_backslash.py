"""A backslash continues a command into nothing, a blank line or the next command."""

import re
from collections.abc import Iterator

from doctorial.checks.findings import Change, Fault
from doctorial.checks.reading.context import RuleContext
from doctorial.checks.reading.statements import is_cut_short, kind_of, statement_at
from doctorial.commands.continuations import ARGUMENT, line_start
from doctorial.commands.programs import is_command, words
from doctorial.commands.shell import Call
from doctorial.pages.model import Block

# These take no command as an argument, so one on their next line was meant to stand alone.
SELF_CONTAINED = words("cd export source mkdir git pip pip3 chmod gsutil xpk gcluster")
LINES_OF_A_REMARK = 6  # between two parts of one command, with the fences
VARIABLES = re.compile(r"(?:\s*+[A-Z][A-Z\d_]*+=(?:\"[^\"]*\"|'[^']*'|[^\s\"'])*+)+\s*")
GLUED = re.compile(r"\\(?<=[\w\"'}]\\)\n(--[a-z][\w-]*|[a-z][\w.]*=)")


def check(context: RuleContext) -> Iterator[Fault]:
    for script, gap in context.breaks("last"):
        block = context.source.block(script.at(gap.start))
        if block.runs_in != "terminal" or (block.text.startswith("#!") and not block.is_run):
            continue  # the shell of a notebook or a script comes to the end of its input, and runs the command
        if not script.text.lstrip().startswith("-") and not context.is_excerpt(script):
            message = "the last line ends with a backslash, so the shell waits for more"
            start = max(len(script.text[: gap.start].rstrip(" \t")), line_start(script.text, gap.start))
            change = Change(script.at(start), script.text[start : gap.start + 1], "")
            at, is_tagged = script.at(gap.start), context.is_tagged(change.at)
            if not is_tagged and (script.unreadable or _is_part_of_a_command(script.text[:start])):
                continue  # a console block ends at a syntax error
            if not is_tagged and kind_of(context, statement_at(context, at)) == "synopsis":
                continue  # its reader picks the lines, and so which one is the last
            is_cut, rest = is_cut_short(context.source.block(at), context.page), _rest_below(context, at)
            if is_cut or rest:
                is_near = rest and rest.opening.number - context.line_number(at) <= LINES_OF_A_REMARK
                certain = is_tagged or not (is_cut or is_near)
                yield Fault(at, message, "Keep the whole command in one block, evenly indented.", certain)
            elif not is_tagged and _has_a_blank_line_under(context, at):
                message = "the last line ends with a backslash, and only the blank line under it ends the command"
                yield Fault(at, message, "Delete the backslash.", certain=False, changes=(change,))
            else:
                last = [call for call in context.calls if call.scope.script is script][-1:]
                certain = not any(map(context.is_shown_in_part, last))
                yield Fault(at, message, "Delete the backslash.", certain, (change,))
    for script, gap in context.breaks("blank"):
        message = "a blank line follows the backslash, so the command ends there"
        yield Fault(script.at(gap.start), message, "Delete the blank line.")
    for call in context.calls:
        if "\\\n" in call.scope.script.text[call.node.start : call.node.end]:
            yield from _runs_into_next(call)
            yield from _glued(call)


def _is_part_of_a_command(text: str) -> bool:
    """Whether the last command has an ellipsis, or is only variables to put before one."""
    last = text.replace("\\\n", " ").rpartition("\n")[2]
    return last.endswith(("...", "…")) or bool({"...", "…"} & set(last.split()) or VARIABLES.fullmatch(last))


def _has_a_blank_line_under(context: RuleContext, at: int) -> bool:
    lines = context.source.block(at).lines
    return any(line.number == context.line_number(at) + 1 and not line.text.strip() for line in lines)


def _rest_below(context: RuleContext, at: int) -> Block | None:
    """The next block, if it starts with more arguments."""
    own = context.source.block(at).opening
    later = (one for one in context.page.blocks if one.opening.path == own.path and one.opening.number > own.number)
    return block if (block := next(later, None)) and ARGUMENT.match(block.text) else None


def _runs_into_next(call: Call) -> Iterator[Fault]:
    script, start = call.scope.script, call.node.start
    margin = script.text[line_start(script.text, start) : start]
    for joint in re.compile(rf"\\\n{re.escape(margin)}(\S+) +[^\s\\]").finditer(script.text, start, call.node.end):
        is_argument = re.search(r"\s--?[\w-]+\s*$", script.text[start : joint.start()])
        # Another program may launch what follows it, but hardly a second copy of the same command.
        opening = [word.spelling for word in call.words[: 3 if call.texts[1:2] == ["-m"] else 2]]
        is_again = script.text[joint.start(1) :].split()[: len(opening)] == opening and "--" not in call.texts
        if script.at(joint.start()) < call.at or (call.program not in SELF_CONTAINED and not is_again):
            continue
        if is_command(joint[1]) and script.is_bare(joint.start()) and not is_argument:
            message = f"this backslash makes the next command, `{joint[1]}`, an argument of `{call.program}`"
            # `export A=1 export B=2` does set both.
            is_harmless = call.program == joint[1] == "export"
            yield Fault(script.at(joint.start()), message, "Delete the backslash.", certain=not is_harmless)


def _glued(call: Call) -> Iterator[Fault]:
    script = call.scope.script
    for joint in GLUED.finditer(script.text, call.node.start, call.node.end):
        if script.context[joint.start()] == "w":
            at = script.at(joint.start())
            message = f"no space stands beside this backslash, so `{joint[1]}` becomes part of the word before it"
            yield Fault(at, message, "Put a space before the backslash.", changes=(Change(at, "\\", " \\"),))
