"""Bash takes the `>` of a version bound, the `&` of an address, or a `;` in a value as an operator."""

import re
from collections.abc import Iterator
from itertools import pairwise

from doctorial.checks.findings import Fault
from doctorial.checks.reading.context import RuleContext
from doctorial.commands.programs import is_command, words
from doctorial.commands.script import Script
from doctorial.syntax import Node

FIX = "Put the argument in quotes."
BOUND = re.compile(r"[<>]=\d|<(?<=[a-z]<)\d")
NEXT_PARAMETER = re.compile(r"&(?<=\w&)\w+=")
# No program is named by a number, or has a `=` or a count such as `gpu:8` in its name.
NO_PROGRAM = re.compile(r"\d[\d.]*[a-z]?(?:\+PTX)?$|[\w./-]+(?:=|:\d)")
MARKER = re.compile(r"; *(?:python_(?:full_)?version|sys_platform|platform_(?:system|machine)|os_name) *[<>=!]")
UTILITIES = words(
    """awk break clear cmake continue date df du eval exec exit false find head kill less ninja nvidia-smi popd ps pushd
    pwd read reboot return set shift sleep sort tail tee test time true wait wc which"""
)


def check(context: RuleContext) -> Iterator[Fault]:
    for script in context.scripts:
        for match in BOUND.finditer(script.code):
            if _is_operator(script, match.start()) and ("=" in match[0] or " install " in script.code):
                message = f"this unquoted `{match[0][0]}` is a redirection, and the version bound is lost"
                yield Fault(script.at(match.start()), message, FIX, certain=match[0][0] != ">")
        for match in NEXT_PARAMETER.finditer(script.code):
            if _is_operator(script, match.start()):
                at, word = script.at(match.start()), script.code[: match.start()].rsplit(None, 1)[-1]
                message = "this unquoted `&` ends the command, and the rest of the address is lost"
                yield Fault(at, message, FIX, certain="=" in word or "?" in word or context.is_tagged(at))
        if ";" not in script.code:
            continue
        markers = [match.start() for match in MARKER.finditer(script.code) if _is_operator(script, match.start())]
        for at in markers:
            yield Fault(script.at(at), "this unquoted `;` ends the command, and the requirement's marker is lost", FIX)
        if not markers:
            yield from _semicolons(context, script)


def _is_operator(script: Script, at: int) -> bool:
    return script.context[at] == "." and not any(one.start <= at < one.end for one in script.unreadable)


def _semicolons(context: RuleContext, script: Script) -> Iterator[Fault]:
    """A `;` with no space beside it, between a value and what is no command."""
    starts = {command.start: command for command in script.commands}
    for command in script.commands:
        rest = starts.get(command.end + 1) if script.code.startswith(";", command.end) else None
        if not rest or not _ends_with_a_value(script, command):
            continue
        first, *others = (script.code[child.start : child.end] for child in rest.children)
        if rest.children[0].kind == "assignment":
            # `A=1;B=2` sets both, and `train --a=1;B=2 serve` runs two programs.
            is_read = any(read.name == rest.children[0].value for read in context.shell.reads)
            runs_another = any(not word.startswith("-") and "=" not in word for word in others[:1])
            if is_read or runs_another or command.children[-1].kind == "assignment":
                continue
        elif not NO_PROGRAM.match(first) and _may_be_a_program(context, first, others):
            continue
        is_sure = bool(NO_PROGRAM.match(first)) and not (rest.children[0].kind == "assignment" and first.isupper())
        message = f"this unquoted `;` ends the command, so `{first[:40]}` is not part of the value"
        yield Fault(script.at(command.end), message, FIX, certain=is_sure)


def _ends_with_a_value(script: Script, command: Node) -> bool:
    texts = [script.code[child.start : child.end] for child in command.children]
    before, last = list(pairwise(["", *texts]))[-1]
    return not last.endswith(("'", '"')) and ("=" in last or "://" in last or before.startswith("--"))


def _may_be_a_program(context: RuleContext, word: str, arguments: list[str]) -> bool:
    known = UTILITIES | context.shell.functions | context.repository.console_scripts.keys()
    has_operand = any(not argument.startswith("-") for argument in arguments[:1])
    return is_command(word) or word in known or has_operand or not re.fullmatch(r"[\w.,:-]+", word)
