"""Bash refuses the statement, for a reason that no other rule names."""

import re
from collections.abc import Iterator

from doctorial.checks.findings import Fault
from doctorial.checks.reading.context import RuleContext
from doctorial.checks.reading.source import OTHER_TEXT
from doctorial.commands.programs import STAND_IN
from doctorial.commands.script import Script


def check(context: RuleContext) -> Iterator[Fault]:
    for script in context.scripts:
        for statement in script.unreadable[:1]:  # later ones may only follow from the first
            error, text = statement.error, script.code[statement.start : statement.end]
            if error.message.startswith(("the quote", "the last line")) or script.has_curly_quotes(statement):
                continue
            if re.search(r"&(?:amp|lt|gt|quot);", text):  # markdown-in-command has said why
                continue
            at, certain = script.at(error.offset), context.is_surely_shell(script, statement)
            if not certain and OTHER_TEXT.match(text.strip()):
                continue
            # A sketch such as `if ...; then ...` is not for typing.
            certain &= context.is_tagged(at) or "..." not in text
            fix = "Quote the argument that holds this character, or give the block its true language."
            yield Fault(at, error.message, "Close it." if error.unfinished else fix, certain=certain)
        yield from _bad_substitutions(context, script)
    for call in context.calls:
        for word in call.words[1:] if call.program == "export" else ():
            if name := re.match(r"(\w+(?:[-.]\w+)+)=", word.spelling):
                yield Fault(word.at, f"{name[1]} is not a valid name for a variable", "Use letters, digits and `_`.")


def _bad_substitutions(context: RuleContext, script: Script) -> Iterator[Fault]:
    for match in re.finditer(r"(?<!\\)\$\{(?: +\w|\w+[ .])[^{}\n]*\}", script.code):
        if script.context[match.start()] == "$":
            at = script.at(match.start())
            fix = "Put only a variable's name in the braces. Use single quotes if the program is to expand it."
            yield Fault(
                at, f"{match[0]} is a bad substitution", fix, context.is_tagged(at) or not STAND_IN.search(match[0])
            )
