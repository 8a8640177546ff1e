"""Bash refuses the statement, for a reason that no other rule names."""

import re
from collections.abc import Iterator

from doctorial.checks.findings import Fault
from doctorial.checks.reading.context import RuleContext
from doctorial.checks.reading.source import OTHER_TEXT
from doctorial.checks.reading.statements import has_shell_arguments
from doctorial.commands.programs import KEY, STAND_IN
from doctorial.commands.script import Script, Unreadable

# `shape=(1,2)`, `--layers [(1, 2)]` or `--betas (0.9, 0.98)`, but not `train (optional)` or `pip install(s)`.
BRACKETED_VALUE = re.compile(r"(?<=[=\[,])\(|\([-\d.]+ ?,|(?<=\w)\((?:\)|[\w.]+[=,]|['\"\d])")
# A line in a list of versions, as `cuda>= 12.1 (gpu)`, or one that ends with an optional flag in round brackets.
DESCRIBES = re.compile(r"\s*[a-z][\w-]* ?[<>=]=? ?\d[\w.]* +\([^()]*\)\s*|.*\s\(--[a-z][^()]*\)\s*")
TABLE_ROW = re.compile(r"\s*\|.*\|\s*")


def check(context: RuleContext) -> Iterator[Fault]:
    for script in context.scripts:
        for statement in script.unreadable[:1]:  # later ones may only follow from the first
            error, text = statement.error, script.code[statement.start : statement.end]
            if error.message.startswith(("the quote", "the last line")) or script.has_curly_quotes(statement):
                continue
            if re.search(r"&(?:amp|lt|gt|quot);", text):  # markdown-in-command has said why
                continue
            at = script.at(error.offset)
            line = context.source.line(at).text
            if (TABLE_ROW.fullmatch(line) or DESCRIBES.fullmatch(line)) and not context.is_tagged(at):
                continue
            certain = context.is_surely_shell(script, statement) or has_shell_arguments(context, at)
            if not certain and OTHER_TEXT.match(text.strip()):
                continue
            certain &= context.is_tagged(at) or _is_surely_a_slip(script, statement)
            fix = "Quote the argument that holds this character, or give the block its true language."
            yield Fault(at, error.message, "Close it." if error.unfinished else fix, certain=certain)
        yield from _bad_substitutions(context, script)
    for call in context.calls:
        for word in call.words[1:] if call.program == "export" else ():
            if name := re.match(r"(\w+(?:[-.]\w+)+)=", word.spelling):
                yield Fault(word.at, f"{name[1]} is not a valid name for a variable", "Use letters, digits and `_`.")


def _is_surely_a_slip(script: Script, statement: Unreadable) -> bool:
    """Others may be a sketch, an excerpt, a remark in brackets, or a blank in a spelling of the page's own."""
    error, code = statement.error, script.code
    if re.search(r"\.\.\.|…", code if error.unfinished else code[statement.start : statement.end]):
        return False
    if script.is_quoted:  # it is the argument of a command
        return "<" not in code[statement.start : statement.end]
    if error.message == "unexpected `(`":
        return bool(BRACKETED_VALUE.match(code, error.offset))
    is_word = re.match(r"unexpected `[a-z]", error.message)  # as after a `for` that lacks its `do`
    is_in_a_loop = is_word and re.search(r"(?m)^\s*(?:for|if|while) ", code[: statement.start])
    is_unclosed = error.message.endswith(("is never closed", "is missing"))
    return is_unclosed or bool(is_in_a_loop)


def _bad_substitutions(context: RuleContext, script: Script) -> Iterator[Fault]:
    for match in re.finditer(r"(?<!\\)\$\{(?: +\w|\w+[ .])[^{}\n]*\}", script.code):
        if script.context[match.start()] == "$":
            at = script.at(match.start())
            # Outside `key=...`, where a config may expand it, a name with dots or spaces describes a value.
            is_for_a_config = KEY.match(script.code[: match.start() + 1].rsplit(None, 1)[-1].lstrip('"+'))
            is_a_slip = match[0].startswith("${ ") or (is_for_a_config and not STAND_IN.search(match[0]))
            if is_a_slip or context.is_tagged(at) or context.scripts[0].is_quoted:
                fix = "Put only a variable's name in the braces. Use single quotes if the program is to expand it."
                yield Fault(at, f"{match[0]} is a bad substitution", fix)
