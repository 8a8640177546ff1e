"""Finds what breaks a continued line, and mends it, so that the other rules see the command that was meant."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Literal, NamedTuple

from doctorial.commands.programs import FLAG, KEY, PYTHON, is_command
from doctorial.syntax import Node

Kind = Literal["space", "comment", "text", "swallowed", "missing", "blank", "last"]
AFTER_BACKSLASH = re.compile(
    r"\\(?<!\\\\)(?:(?P<space>[ \t\xa0]+$)|(?P<comment>(?:[ \t]+#|(?<=\s\\)#).*)|(?<=\s\\)(?P<text>[ \t]+(?=\S)))",
    re.MULTILINE,
)
TAKES_A_SPACE = re.compile(r"(?:\s-[dtF]|\btr(?: \S+)?) $")  # as in `cut -d \  -f1`
ARGUMENT = re.compile(r"[ \t]*(?:--?[A-Za-z]|[a-z_+][\w.]*=)")
FILE_MODE = re.compile(r"-(?:[r-][w-][xsStT-]){3}")  # in the output of `ls -l`
OPERATOR_FIRST = re.compile(r"\n[ \t]*(?:&&|\|\|?) ")


class Break(NamedTuple):
    """From `start` to `end` lies what is in the way. `end` is the end of its line, unless text follows a backslash."""

    kind: Kind
    start: int
    end: int


def mend(code: str, breaks: Sequence[Break]) -> str:
    """The code as it was meant, with every offset kept."""
    letters = list(code)
    for gap in breaks:
        end = gap.end + (gap.kind in ("missing", "blank"))
        letters[gap.start : end] = " " * (end - gap.start)
        if gap.kind in ("space", "comment", "swallowed"):
            letters[end - 1] = "\\"
    return "".join(letters)


def line_start(text: str, at: int) -> int:
    return text.rfind("\n", 0, at) + 1


def line_end(text: str, at: int) -> int:
    return end if (end := text.find("\n", at)) >= 0 else len(text)


def indent(text: str, at: int) -> int:
    line = text[line_start(text, at) : line_end(text, at)].expandtabs(4)
    return len(line) - len(line.lstrip())


def broken_backslashes(code: str, context: str) -> list[Break]:
    """Backslashes that do not continue their line. `context` has a letter for each character: see `Script`."""
    found = []
    for match in AFTER_BACKSLASH.finditer(code):
        start, end = match.span()
        if match["text"]:
            if context[start] in ".w" and not TAKES_A_SPACE.search(code, max(0, start - 20), start):
                found.append(Break("text", start, end))
        elif context[start] in ".w" or (context[start] == '"' and set(context[start : end + 1]) == {'"'}):
            found.append(Break("space" if match["space"] else "comment", start, end))
    covered = {gap.end for gap in found}
    found += (gap for gap in _swallowing_comments(code, context) if gap.end not in covered)
    if not found and (last := re.search(r"\\(?<!\\\\)(?=\n\s*\Z)", code)) and context[last.start()] in ".w":
        found.append(Break("last", *last.span()))
    return found


def _swallowing_comments(code: str, context: str) -> Iterator[Break]:
    for comment in re.finditer("#+", context):
        start, end = comment.span()
        before = code[: line_start(code, start)]
        own = code[len(before) : start].strip()
        if own:
            is_inside = code[start:end].rstrip().endswith("\\") and not own.endswith(("&&", "|", ";", "("))
        else:
            is_inside = before.endswith("\\\n") and context[len(before) - 2] != "#"
            is_inside &= not before[:-2].rstrip().endswith(("&&", "|", ";", "("))
        if is_inside and (following := re.compile(r"(?:\n[ \t]*#.*)*\n(.+)").match(code, end)):
            first = (following[1].split() or ["#"])[0]
            is_argument = following[1][0].isspace() and not is_command(first) and not first.startswith("#")
            if ARGUMENT.match(following[1]) or is_argument:
                # The break takes in the comment lines under this one.
                yield Break("swallowed", start, following.start(1) - 1)


def operators_first(code: str, context: str) -> list[Break]:
    """Lines that start with `&&` or `|`, under a line that is not continued."""
    return [
        Break("missing", _code_end(code, context, match.start()), match.start())
        for match in OPERATOR_FIRST.finditer(code)
        if context[match.start()] == "." and re.search(r"[^\\\s][ \t]*\Z", code[: match.start()][-200:])
    ]


def orphaned_arguments(text: str, code: str, context: str, commands: Sequence[Node]) -> Iterator[Break]:
    """Lines that hold more arguments for the command above them, which has already ended."""
    head: Node | None = None
    outer, inner = list[Node](), list[Node]()  # those in a `$(...)` do not stand between two lines of a command
    for node in commands:
        if context[node.start - 1 : node.start] in ("", "."):
            (inner if outer and outer[-1].start <= node.start < outer[-1].end else outer).append(node)
    yield from orphaned_arguments(text, code, context, inner) if inner else ()
    for above, command in pairwise(outer):
        if not (head and above.end <= head.end):
            head = above
        between = code[above.end : command.start]
        gap = re.fullmatch(r"[ \t]*(?:#.*)?\n[ \t]*|([ \t]*\\\n\s*\n[ \t]*)", between)
        if gap and _continues(text, code, head, above, command):
            newline = line_start(code, command.start) - 1
            start = above.end + between.index("\\") if gap[1] else above.end
            yield Break("blank" if gap[1] else "missing", start, newline)
            head = Node("command", head.start, command.end, head.children + command.children)


def _continues(text: str, code: str, head: Node, above: Node, command: Node) -> bool:
    words = [code[word.start : word.end] for word in head.of_kind("word")]
    own = [code[child.start : child.end] for child in command.children]
    if not words or words[0].startswith("-") or KEY.match(words[0]):
        return False  # a list of options on its own
    if FLAG.match(own[0]) or own[0] == "--":
        return not FILE_MODE.match(own[0])
    if is_command(own[0]) or (KEY.match(own[0]) and any(is_command(word) for word in own)):
        return False
    is_continued = "\\" in text[head.start : above.end + 2] and "\n" in text[head.start : above.end]
    is_deeper = indent(text, command.start) > indent(text, head.start)
    if key := KEY.match(own[0]):
        if re.search(rf"\$\{{?{re.escape(key[1])}\b", code) or not all("=" in word for word in own):
            return is_continued and is_deeper
        takes_keys = any(KEY.match(word) for word in words[1:]) or bool(PYTHON.fullmatch(words[0]))
        goes_on = code[command.start : line_end(code, command.start)].endswith("\\")
        return takes_keys and (is_deeper or (not key[1].isupper() and (is_continued or goes_on)))
    return is_continued and is_deeper and indent(text, command.start) == indent(text, above.end - 1)


def _code_end(code: str, context: str, newline: int) -> int:
    start = line_start(code, newline)
    comment = context.find("#", start, newline)
    return start + len(code[start : newline if comment < 0 else comment].rstrip())
