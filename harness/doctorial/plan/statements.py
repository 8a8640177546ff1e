"""Cuts a block into what a reader enters one at a time."""

import re
import shlex
from collections.abc import Sequence

from doctorial.pages.model import PROMPT, Line, join_lines
from doctorial.plan.model import Statement
from doctorial.plan.placeholders import blank_out
from doctorial.syntax import BashSyntaxError, parse_until_error

COMMENT_OR_EMPTY = re.compile(r"\s*(?:#(?:\s.*)?)?")
PRINTS_TEXT = re.compile(r"""(?:^|[|;&])\s*(?:(?:cat|head|tail|grep|sed|awk|curl)\s|(?:echo|printf)\s.*["'\\]#)""")
PRINTS_NOTHING = re.compile(
    r"(?:cd|mkdir|export|source|unset|touch|cp|mv|rm|ln|chmod|sleep|test|sed +-i\S*|grep +-\w*q\w*"
    r"|curl\s(?:.*\s)?-[a-zA-Z]*[oO])\s[^|;&]*"
)


def split_statements(text: str, lines: Sequence[Line]) -> tuple[Statement, ...]:
    """The top-level statements of `text`. After a syntax error, one last statement holds the rest and the error."""
    tree, error = parse_until_error(text)
    spans: list[list[int]] = []
    for commands in tree.children:
        end = max(node.end for node in commands.walk())
        if spans and commands.start < spans[-1][1]:  # it shares its line with a heredoc's command
            spans[-1][1] = max(spans[-1][1], end)
        else:
            spans.append([commands.start, end])

    def statement(start: int, end: int, error: BashSyntaxError | None = None) -> Statement:
        first = text.count("\n", 0, start)
        return Statement(text[start:end], tuple(lines[first : first + text.count("\n", start, end) + 1]), error)

    statements = [statement(start, end) for start, end in spans]
    if error:
        start = text.find("\n", spans[-1][1]) + 1 if spans else 0
        statements.append(statement(start, len(text), BashSyntaxError(error.message, max(0, error.offset - start))))
    return tuple(statements)


def split_console(lines: Sequence[Line]) -> list[tuple[list[Line], list[Line]]]:
    """Each command of a console block, without its prompts, and the output that is shown after it."""
    exchanges: list[tuple[list[Line], list[Line]]] = []
    unfinished, margin = False, ""
    for line in lines:
        prompt = PROMPT.match(line.text)
        if unfinished:
            exchanges[-1][0].append(line._replace(text=re.sub(rf"^(?:{margin})?>(?: |$)", "", line.text)))
        elif prompt and (not exchanges or len(prompt[1]) <= len(margin)):  # tools print indented commands as advice
            margin = margin if exchanges else prompt[1]
            exchanges.append(([line._replace(text=line.text[prompt.end() :])], []))
        elif exchanges:
            exchanges[-1][1].append(line)
            continue
        elif line.text.strip()[:1] not in ("", "#"):
            raise line.refuse("this console block does not start with a command", "Start each command with `$ `.")
        else:
            continue
        _, error = parse_until_error(blank_out(join_lines(exchanges[-1][0])))
        unfinished = bool(error and error.unfinished)
    return [(typed, _without_comments(typed, output, typed is exchanges[-1][0])) for typed, output in exchanges]


def _without_comments(typed: Sequence[Line], output: list[Line], is_last: bool) -> list[Line]:
    """Drop the `# ...` lines after a command's output, unless they are what it prints, as in `head -1 README.md`."""
    if PRINTS_NOTHING.fullmatch(typed[0].text):
        return [line for line in output if not line.text.lstrip().startswith("#")]
    end = len(output)
    while end and COMMENT_OR_EMPTY.fullmatch(output[end - 1].text):
        end -= 1
    attached = next((at for at in range(end, len(output)) if not output[at].text.strip()), len(output))
    leads_to_prompt = attached == len(output) and not is_last
    is_printed = PRINTS_TEXT.search(typed[0].text) and not re.search(r"<<|(?<!2)>(?!&)", blank_out(typed[0].text))
    keeps_attached = (is_printed or not leads_to_prompt) if end == 0 else (is_printed and not leads_to_prompt)
    return output[: attached if keeps_attached else end]


def file_statement(path: str, content: Sequence[str], where: Line) -> Statement:
    """The command that writes a file block from the shell's current folder. `content` is bash words to join."""
    # `~/` and plain variables expand in the path, as they would for a reader. All else is text.
    pieces = re.split(r"(^~(?=/)|\$[A-Za-z_]\w*|\$\{[A-Za-z_]\w*\})", path)
    target = "".join(
        f'"{"$HOME" if piece == "~" else piece}"' if index % 2 else shlex.quote(piece)
        for index, piece in enumerate(pieces)
        if piece
    )
    words = "".join(content) or "''"
    return Statement(f'mkdir -p -- "$(dirname -- {target})"; printf %s {words} >| {target}', (where,))
