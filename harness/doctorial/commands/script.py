"""Parses one block or quoted command, going on past its faults."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from doctorial.commands import continuations
from doctorial.commands.continuations import Break, line_end, line_start
from doctorial.pages.model import HOLE as HOLE
from doctorial.syntax import BashSyntaxError, Node, parse_until_error

MARKDOWN_LINK = re.compile(r"\[([^\[\]\n]+)\]\(([^()\s]+)\)")
STRAIGHT = {"\u2018": "'", "\u2019": "'", "\u201c": '"', "\u201d": '"'}
CURLY = re.compile("[\u2018\u201c\u201d]|\u2019(?!(?<=[^\\W\\d].)[^\\W\\d])")  # but not an apostrophe
CONTEXTS = {"single": "'", "ansi": "'", "double": '"', "heredoc": "h", "parameter": "$", "arithmetic": "$", "test": "t"}
CONTEXTS |= {"word": "w", "substitution": ".", "array": "."}
PASSES = 12  # how many times one script is mended or cut, and read again


class Unreadable(NamedTuple):
    """A statement that bash refuses."""

    start: int
    end: int
    error: BashSyntaxError


@dataclass(eq=False)
class Script:
    """`text` is as written, with holes for placeholders. `code` is what was meant, at the same offsets.

    `context` has a letter for each character of the code: `'` and `"` in quotes, `h` in a heredoc, `$` in an
    expansion, `t` in `[[ ]]`, `w` elsewhere in a word, `#` in a comment, and `.` between words.
    """

    text: str
    origins: Sequence[int]  # each character's offset in the page's shell text
    is_quoted: bool = False  # it is the argument of --command, bash -c or the like
    is_exact: bool = False  # it is about to run, so nothing in it is mended, and no value is guessed
    code: str = ""
    context: str = ""
    tree: Node = field(default_factory=lambda: Node("script", 0))
    commands: list[Node] = field(default_factory=list)
    breaks: list[Break] = field(default_factory=list)
    links: list[re.Match[str]] = field(default_factory=list)
    curly_quotes: list[int] = field(default_factory=list)
    unreadable: list[Unreadable] = field(default_factory=list)

    def at(self, offset: int) -> int:
        return self.origins[min(offset, len(self.origins) - 1)]

    def is_bare(self, offset: int) -> bool:
        return self.context[offset] in ".w"

    def has_curly_quotes(self, statement: Unreadable) -> bool:
        return bool(CURLY.search(self.text, statement.start, statement.end))


def read_script(text: str, origins: Sequence[int], *, is_quoted: bool = False, is_exact: bool = False) -> Script:
    script = Script(text, origins, is_quoted, is_exact, code=text)
    _parse(script)
    if is_exact:
        return script
    script.links = [link for link in MARKDOWN_LINK.finditer(text) if script.is_bare(link.start())]
    for link in script.links:
        target = link[2] if link[1] == link[2] else HOLE
        script.code = script.code[: link.start()] + target.rjust(len(link[0])) + script.code[link.end() :]
    script.curly_quotes = [quote.start() for quote in CURLY.finditer(text) if script.is_bare(quote.start())]
    for at in script.curly_quotes:
        script.code = script.code[:at] + STRAIGHT[text[at]] + script.code[at + 1 :]
    if script.links or script.curly_quotes:
        _parse(script)
    for _ in range(PASSES):
        code, context = script.code, script.context
        breaks = (
            continuations.broken_backslashes(code, context)
            or continuations.operators_first(code, context)
            or list(continuations.orphaned_arguments(text, code, context, script.commands))
        )
        if not breaks:
            break
        script.breaks += [gap for gap in breaks if not any(old.start <= gap.start <= old.end for old in script.breaks)]
        script.code = continuations.mend(code, breaks)
        _parse(script)
    return script


def _parse(script: Script) -> None:
    """Read all the statements that bash would take, and note the others."""
    code, script.unreadable = script.code, []
    for _ in range(PASSES):
        script.tree, error = parse_until_error(code)
        if not error:
            break
        start, end = _statement_at_fault(code, script.tree, error)
        script.unreadable.append(Unreadable(start, end, error))
        code = code[:start] + re.sub(r"[^\n]", " ", code[start:end]) + code[end:]
    nodes = list(script.tree.walk())
    script.commands = [node for node in nodes if node.kind == "command"]
    script.context = _context(script.code, nodes)


def _statement_at_fault(code: str, tree: Node, error: BashSyntaxError) -> tuple[int, int]:
    at = min(error.offset, len(code.rstrip()) - 1)
    if error.message.startswith("the quote"):
        read = max((node.end for node in tree.walk() if node is not tree), default=0)
        error.offset = at = _unpaired_quote(code, read, at, error.message.split()[2][-1])
    start, end = line_start(code, at), line_end(code, at)
    while code[:start].endswith("\\\n"):
        start = line_start(code, start - 1)
    while code[:end].endswith("\\") and end < len(code):
        end = line_end(code, end + 1)
    return start, end


def _unpaired_quote(code: str, start: int, last: int, quote: str) -> int:
    """Bash pairs a stray quote with the next one, and blames the last. The fault is where a line first leaves one."""
    other = "'" if quote == '"' else '"'
    tokens = re.compile(rf"\\.|(?<!\S)#.*|(?<![\w{quote}]){other}[^{other}\n]*{other}|({quote})")
    opened = None
    for line in re.compile(".+").finditer(code, start, line_end(code, last)):
        quotes = [token.start() for token in tokens.finditer(code, *line.span()) if token[1]]
        if quotes and opened is not None:
            if code[quotes[0] + 1 : quotes[0] + 2].strip(" \t\n;)|&"):
                return opened  # this quote opens a word of its own
            opened, quotes = None, quotes[1:]
        if len(quotes) % 2:
            opened = quotes[-1]
    return last if opened is None else opened


def _context(code: str, nodes: Sequence[Node]) -> str:
    letters = ["."] * len(code)
    for node in nodes:
        if (letter := CONTEXTS.get(node.kind)) and not (
            letter == "w" and letters[node.start : node.start + 1] == ["t"]
        ):
            letters[node.start : node.end] = letter * (node.end - node.start)
    for mark in re.finditer(r"#(?<![^\s;&|(]#)", code):
        if letters[mark.start()] == ".":
            end = line_end(code, mark.start())
            letters[mark.start() : end] = "#" * (end - mark.start())
    return "".join(letters)
