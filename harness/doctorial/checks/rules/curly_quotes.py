"""Bash takes curly quotes as ordinary letters."""

import re
from collections.abc import Iterator
from itertools import groupby

from doctorial.checks.findings import Change, Fault
from doctorial.checks.reading.context import RuleContext
from doctorial.commands.continuations import line_end, line_start
from doctorial.commands.script import STRAIGHT, Script

# An `echo` whose text has begun without quotes, and in which nothing needs them.
SENTENCE = re.compile(r"""\s*echo(?: -\w+)* +\w[^"'<>|;&()*#\\]*(?:>>? *[\w./-]+ *)?""")
# What lies between two marks that are arguments themselves, as in `grep “ a.txt | grep ” b.txt` or `tr -d “”`.
IS_THE_TEXT = re.compile(r"\s(?:.*\s)?", re.DOTALL)
SIGNS = re.compile(r"(?: \\?[^\w\s]){4}")
FILTER = re.compile(r"\b(?:tr|grep)\s")


def check(context: RuleContext) -> Iterator[Fault]:
    for script in context.scripts:
        marks = [at for at in script.curly_quotes if not _is_punctuation(script.text, at)]
        safe = _quoting(script) if marks else set()
        for _, group in groupby(marks, key=lambda at: context.source.line_end(script.at(at))):
            on_line = list(group)
            changes = (
                Change(script.at(at), script.text[at], STRAIGHT[script.text[at]]) for at in on_line if at in safe
            )
            message = "curly quotes do not quote anything"
            # Marks that stand alone among other signs are a list of characters.
            is_data = all(not script.text[at - 1 : at + 2].strip(" \n" + script.text[at]) for at in on_line)
            is_sure = not (is_data and SIGNS.search(context.source.line(script.at(on_line[0])).text))
            yield Fault(script.at(on_line[0]), message, "Use straight quotes.", is_sure, tuple(changes))


def _is_punctuation(text: str, at: int) -> bool:
    return bool(SENTENCE.fullmatch(text, line_start(text, at), line_end(text, at)))


def _quoting(script: Script) -> set[int]:
    """The marks that stand round a whole argument or value. Those between such a pair are its text."""
    # Inside another pair of quotes a straight one may need escaping, and a lone one would open a string.
    if script.is_quoted or script.unreadable:
        return set()
    pairs = [(node.start, node.end - 1) for node in script.tree.walk() if node.kind in ("single", "double")]
    pairs = [pair for pair in pairs if any(at in script.curly_quotes for at in pair)]
    text = f" {script.text} "  # one ahead
    is_plain = all(re.match(r"[\s=(]", text[start]) and not text[end + 2].isalnum() for start, end in pairs)
    is_text = any(IS_THE_TEXT.fullmatch(script.text, start + 1, end) for start, end in pairs)
    is_text |= bool(FILTER.search(script.text)) and any(end == start + 1 for start, end in pairs)
    return {at for pair in pairs for at in pair} if is_plain and not is_text else set()
