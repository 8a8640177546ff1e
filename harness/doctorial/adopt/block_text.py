"""Whether a block's text can be typed as it stands."""

import re
from collections.abc import Sequence

from doctorial.adopt.context import Context
from doctorial.checks.reading.source import PLACEHOLDER, PROMPT, SESSIONS, SHELLS, typed_lines
from doctorial.commands.programs import starts_like_command
from doctorial.errors import Refusal
from doctorial.pages.model import CONSOLE_LANGUAGES, SHELL_LANGUAGES, Block, Line, join_lines
from doctorial.plan.placeholders import blank_out, find_blanks
from doctorial.plan.statements import split_console
from doctorial.syntax import Node, parse_until_error

TO_REPLACE = re.compile(r"(?<![a-z])your[-_]|\bpath[/_-]to[/_-]|gs://my[-_]|(?<![a-z])x{3,}(?![a-z])", re.IGNORECASE)
WITH_FLAGS = re.compile(r"[a-z][\w-]*(?: [a-z][\w./-]*){0,3} --?[a-z]")  # a command, though its program is not known
ELLIPSIS = re.compile(r"(?<!\S)(?:\.\.\.|\u2026)(?!\S)")
SYNOPSIS = re.compile(
    r"(?<!\S)(?:\[--?[a-z][^\]\n]*\]|\[(?:[-.\w]{3,}|\w+=[^\]\s]+)\](?!\S)|<[^<>\n]*\w ?\| ?\w[^<>\n]*>)"
)
CONTAINER_ID = re.compile(r"\bdocker (?:cp|exec|logs|stop|kill|rm|attach|commit) (?:-\S+ )*([0-9a-f]{12})\b")
EXAMPLE_LOGIN = re.compile(r"(?m)^\s*(?:ssh|scp|rsync)\b.* (user(?:name)?@[\w.-]+)")
FROM_OUTPUT = re.compile(r"(?<![a-z])(?:pod(?![-_ ]?(?:slice|type))|container[-_ ]id|pid)(?![a-z])", re.IGNORECASE)
# A branch of a directory tree, a rule of a table, or a line of a log or a traceback.
PLAIN_TEXT = re.compile(
    r"^[ \t|]*(?:[\u2500-\u257f]|[|`+\\]--+[ +]|\[?\d{4}-\d\d-\d\d[ T]\d\d:|[IWE]\d{4} \d\d:|Traceback \(most)",
    re.MULTILINE,
)


def may_be_commands(block: Block) -> bool:
    return bool(commands_of(block)) or (block.language in SHELLS | SESSIONS and bool(block.text.strip()))


def commands_of(block: Block) -> list[Line]:
    if not block.language and not block.tags and WITH_FLAGS.match(block.text):
        return list(block.lines)
    return [line for lines in typed_lines(block) for line in lines]


def shown_output(block: Block) -> str:
    """What a block with prompts shows under its commands."""
    typed = {line.number for line in commands_of(block)}
    others = (line for line in block.lines if line.number not in typed and not line.text.startswith("#"))
    return join_lines(others).strip()


def why_not_commands(block: Block, context: Context) -> str:
    """Why no reader would type it."""
    text = join_lines(commands_of(block))
    first = next((line for line in map(str.strip, text.split("\n")) if line and not line.startswith("#")), "")
    tree, error = parse_until_error(blank_out(text))
    is_doubtful = context.introduces_output or (error and not PLACEHOLDER.search(text))
    quoted = [node for node in tree.walk() if node.kind in ("single", "double", "heredoc")]
    is_doubtful = is_doubtful or bool(PLAIN_TEXT.search(_bare(text, quoted)))
    if not first or (is_doubtful and (not starts_like_command(first) or _is_a_trees_root(first, text))):
        return "it is output or other text, not commands"
    if text.startswith("#!"):
        return 'it is the text of a script: tag it .test file="PATH"'
    if context.introduces_settings and all(re.match(r"\s*(?:\w+=|#|$)", line) for line in text.split("\n")):
        return 'it is the text of an env file: tag it .test file="PATH"'
    commands = [node for node in tree.walk() if node.kind == "command"]
    has_no_program = all(not command.of_kind("word") for command in commands)
    if first.startswith("-") or (has_no_program and re.match(r"[a-z][\w.]*=[^$]*$", first)):
        return "it shows arguments, not a command"
    return ""


def _is_a_trees_root(first: str, text: str) -> bool:
    """A folder may be named like a program, as `docker` is, or begin with `./`."""
    return len(first.partition("#")[0].split()) == 1 and bool(PLAIN_TEXT.search(text))


def why_not_typed(block: Block) -> str:
    """Why a run cannot type what a reader would. A slip in its syntax is no reason, since the reader meets it too."""
    if unfit := _unfit_language(block):
        return unfit
    if re.search(r"\u2026|\bx{2,}\b", shown_output(block)):
        return "its output is abridged: write `...` for what varies"
    text = join_lines(commands_of(block))
    tree, blanks = find_blanks(text)
    error = parse_until_error(blank_out(text))[1]
    bare = _bare(text, [node for node in tree.walk() if node.kind in ("single", "double", "heredoc")])
    spans = [range(blank.start, blank.end) for blank in blanks]
    for match in SYNOPSIS.finditer(bare):
        if "|" in match[0] or not any(match.start() in span for span in spans):
            return f"it is a synopsis, with {match[0]}"
    if abridged := ELLIPSIS.search(bare):
        return f"it is abridged with {abridged[0]}"
    if error and (text.rstrip().endswith("\\") or PLACEHOLDER.search(text)):  # these may be no slip for a reader
        return f"it does not parse ({error.message}): see `doctorial check`"
    for match in PLACEHOLDER.finditer(bare):
        if not any(match.start() < span.stop and span.start < match.end() for span in spans):
            return f"the reader must replace {match[0]}: write it like <NAME>"
    if shown := CONTAINER_ID.search(bare):
        return f"the reader copies their own ID from earlier output, in place of {shown[1]}"
    if login := EXAMPLE_LOGIN.search(bare):
        return f"the reader must replace {login[1]} with a machine of their own"
    copied = (text[span.start : span.stop] for span in spans if FROM_OUTPUT.search(text[span.start : span.stop]))
    return next((f"the reader copies {blank} from earlier output" for blank in copied), "")


def _bare(text: str, quoted: Sequence[Node]) -> str:
    """The text with `_` for all that is in quotes or comments."""
    for node in quoted:
        text = text[: node.start] + "_" * (node.end - node.start) + text[node.end :]
    return re.sub(r"(?<!\S)#.*", lambda comment: "_" * len(comment[0]), text)


def _unfit_language(block: Block) -> str:
    if block.language not in SHELL_LANGUAGES | CONSOLE_LANGUAGES | {""}:
        return f"a {block.language} block cannot be run: call it bash or console"
    if block.has_prompts or (not block.language and PROMPT.match(block.text)):
        try:
            split_console(block.lines)
        except Refusal:
            return "a console block needs `$ ` before each command"
    elif list(block.lines) != commands_of(block) and any(PROMPT.match(line.text) for line in block.lines):
        return "only some of its commands have prompts: call it console"
    return ""
