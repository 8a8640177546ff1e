"""A no-break or zero-width space becomes part of a word."""

import re
from collections.abc import Iterator

from doctorial.checks.findings import Change, Fault
from doctorial.checks.reading.context import RuleContext
from doctorial.commands.continuations import line_end, line_start
from doctorial.commands.script import HOLE

MARKS = "\xa0\u2002-\u200d\u202f\u2060\u3000\ufeff"
INVISIBLE = re.compile(f"[{MARKS}]")
JOINERS = "\u200c\u200d"
HAS_NO_WIDTH = f"\u200b{JOINERS}\u2060\ufeff"
ENDS_A_WORD = re.compile(r"^\s*[\w./-]*$|\s(?:--?[\w-]*|[&|;<>]+)?$")  # the program, a flag or an operator
SUBCOMMANDS = re.compile(r"\s*(?!echo|printf|cd|ls|cat|rm|mkdir|touch)[a-z][a-z0-9 -]*")
STARTS_A_WORD = re.compile(rf"[{MARKS}]*(?:$|[\s\\&|<>#]|--?[A-Za-z])")


def check(context: RuleContext) -> Iterator[Fault]:
    for script in context.scripts:
        by_line: dict[int, list[tuple[Change, bool]]] = {}
        for match in INVISIBLE.finditer(script.code):
            at, mark, code = match.start(), match[0], script.code
            before, after = code[line_start(code, at) : at], code[at + 1 : line_end(code, at)]
            if script.is_bare(at) and not _is_spelling(before, mark, after):
                change = Change(script.at(at), mark, "" if mark in HAS_NO_WIDTH else " ")
                is_safe = _is_stray(before, mark, after) if mark in HAS_NO_WIDTH else _parts_words(before, after)
                by_line.setdefault(context.source.line_end(change.at), []).append((change, is_safe))
        for found in by_line.values():
            first, changes = found[0][0], tuple(change for change, is_safe in found if is_safe)
            message = f"bash does not take U+{ord(first.old):04X} as a space, and keeps it in the word"
            yield Fault(first.at, message, "Type the line again with plain spaces.", changes=changes)


def _is_spelling(before: str, mark: str, after: str) -> bool:
    """Whether it belongs to the text, as a joiner does in Persian and in emoji, and a wide space in Chinese."""
    neighbours = (INVISIBLE.sub("", before)[-1:], INVISIBLE.sub("", after)[:1])
    is_foreign = [not letter.isascii() and letter != HOLE for letter in neighbours]
    return any(is_foreign) if mark in JOINERS else all(is_foreign)


def _is_stray(before: str, mark: str, after: str) -> bool:
    """Within an argument's text, it may keep German letters apart or end a Thai word."""
    if ENDS_A_WORD.search(INVISIBLE.sub("", before)) or STARTS_A_WORD.match(after):
        return True
    if mark in JOINERS:
        return bool(SUBCOMMANDS.fullmatch(before))
    return INVISIBLE.sub("", before)[-1:].isascii() and INVISIBLE.sub("", after)[:1].isascii()


def _parts_words(before: str, after: str) -> bool:
    """Whether a plain space was meant. It was not in `cat My File.txt` or `TITLE=10 GB`."""
    before = INVISIBLE.sub(" ", before)
    return bool(STARTS_A_WORD.match(after) or ENDS_A_WORD.search(before) or SUBCOMMANDS.fullmatch(before))
