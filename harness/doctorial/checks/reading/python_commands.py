"""The Python that a page's commands run: the argument of `python -c`, or the here-document of `python -`."""

import re
from collections.abc import Iterator

from doctorial.checks.reading.context import RuleContext
from doctorial.checks.reading.python_blocks import PythonBlock
from doctorial.commands.programs import PYTHON
from doctorial.commands.shell import Call
from doctorial.commands.words import Word, expand


def python_in_commands(context: RuleContext) -> Iterator[PythonBlock]:
    """Code that may be meant to fail is left out, and so is code that runs on another machine."""
    for call in context.calls:
        is_plain = call.at >= context.start and call.scope.place == "here" and not call.scope.is_guarded
        if is_plain and PYTHON.fullmatch(call.program) and (word := _code_of(call)) and word.text.strip():
            block = context.source.block(call.at)
            if not (block.tags and block.tags.exit):
                rows = re.finditer(r"(?m)^(?!\Z).*", word.text)
                lines = [context.source.line(word.origin(row.start()))._replace(text=row[0]) for row in rows]
                yield PythonBlock(block, lines)


def _code_of(call: Call) -> Word | None:
    if call.texts[1:2] == ["-c"] and len(call.words) > 2:
        return call.words[2]
    bodies = [body for redirect in call.node.of_kind("redirect") for body in redirect.of_kind("heredoc")]
    if bodies and call.texts[1:2] in ([], ["-"]):
        return expand(bodies[-1], call.scope.script, {}, split=False)[0]
    return None
