"""With a space beside its `=`, an assignment sets nothing."""

import re
from collections.abc import Iterator
from itertools import pairwise

from doctorial.checks.findings import Change, Fault
from doctorial.checks.reading.context import RuleContext
from doctorial.checks.reading.paths import python_target
from doctorial.commands.programs import KEY, is_command
from doctorial.commands.script import HOLE
from doctorial.commands.shell import Call

SPACED = re.compile(r"(export +)?([A-Za-z_]\w*)( +=(?![=~]) *|= +)(?=[^\s\\#])", re.ASCII)


def check(context: RuleContext) -> Iterator[Fault]:
    for call in context.calls:
        yield from _in_arguments(call)
        script = call.scope.script
        if not (match := SPACED.match(script.code, call.node.start, call.node.end)) or is_command(match[2]):
            continue
        export, name, equals = match.groups()
        value = script.code[match.end() : call.node.end]
        if equals.startswith("=") and not _is_value(value, is_exported=bool(export)):
            continue
        # `DEVICES= train` runs a program that we may not know, with DEVICES empty.
        is_read = any(read.name == name for read in context.shell.reads)
        may_run = equals.startswith("=") and not export and not is_read and re.match(r"[a-z./][\w./-]*$", value)
        at = script.at(match.start(3))
        # A list of settings in some other language has names that no command reads.
        certain = bool(export) or is_read or (name.isupper() and (script.is_quoted or context.is_tagged(at)))
        if not (certain or name.isupper() or context.is_tagged(at)):
            continue
        is_one_word = call.node.children[-1].start <= match.end()  # or the fix would make a command of the rest
        if not certain and (not is_one_word or equals.startswith("  ")) and not context.is_tagged(at):
            continue  # a legend, or a column of printed settings
        changes = (Change(at, equals, "="),) if certain and is_one_word and not may_run else ()
        fix = f"Write {name}=VALUE, with no spaces."
        yield Fault(at, f"a space beside the `=` keeps {name} from being set", fix, certain, changes)


def _in_arguments(call: Call) -> Iterator[Fault]:
    """`python train.py steps = 5`."""
    arguments = target[2] if (target := python_target(call.words)) else ()
    for key, equals in pairwise(arguments):
        if equals.spelling.startswith("=") and KEY.fullmatch(f"{key.spelling}="):
            message = f"a space beside the `=` splits {key.text} from its value"
            yield Fault(key.at, message, f"Write {key.text}=VALUE, with no spaces.")


def _is_value(text: str, *, is_exported: bool) -> bool:
    """`NAME= command` runs a command with NAME empty, and `export A= B=1` sets both."""
    first, *rest = text.split() or [""]
    if KEY.match(first):
        return False
    if is_exported or first.startswith(('"', "'", "$(", HOLE)) or "://" in first:
        return not rest or is_exported or not first.startswith('"$')
    return not rest and not is_command(first) and not first.endswith((".sh", ".py")) and first not in ("read", "set")
