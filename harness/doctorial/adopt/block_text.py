"""Whether a block's text can be typed as it stands."""

import re
from collections.abc import Sequence

from doctorial.adopt.context import Context
from doctorial.checks.reading.source import PLACEHOLDER, PROMPT, SESSIONS, SHELLS, typed_lines
from doctorial.commands.programs import starts_like_command
from doctorial.errors import Refusal
from doctorial.pages.model import SHELL_LANGUAGES, Block, Line, join_lines
from doctorial.plan.placeholders import blank_out, find_blanks, find_placeholders
from doctorial.plan.statements import split_console
from doctorial.syntax import Node, parse_until_error

TO_REPLACE = re.compile(r"(?<![a-z])your[-_]|\bpath[/_-]to[/_-]|gs://my[-_]|(?<![a-z])x{3,}(?![a-z])", re.IGNORECASE)
CHOICE_IN_COMMENT = re.compile(r"^\s*#+\s*(?:or\b|alternative|(?:option|method) +(?:2|B)\b)", re.IGNORECASE | re.M)


def may_be_commands(block: Block) -> bool:
    return bool(typed_lines(block)) or (block.language in SHELLS | SESSIONS and bool(block.text.strip()))


def commands_of(block: Block) -> list[Line]:
    return [line for lines in typed_lines(block) for line in lines]


def why_not_typed(block: Block, context: Context) -> str:
    lines = commands_of(block)
    text = join_lines(lines)
    first = next((line for line in map(str.strip, text.split("\n")) if line and not line.startswith("#")), "")
    if not first or (context.introduces_output and not starts_like_command(first)):
        return "it is output or other text, not commands"
    if unfit := _unfit_language(block):
        return unfit
    if text.startswith("#!"):
        return 'it is the text of a script: tag it .test file="PATH"'
    tree, placeholders = find_placeholders(text)
    quoted = [node for node in tree.walk() if node.kind in ("single", "double", "heredoc")]
    for match in PLACEHOLDER.finditer(text):
        in_comment = re.search(r"(?:^|\s)#", text[text.rfind("\n", 0, match.start()) + 1 : match.start()])
        is_text = ("</" in text or match[0][0] != "<") and any(n.start <= match.start() < n.end for n in quoted)
        if not in_comment and not is_text and not any(one.start == match.start() for one in placeholders):
            return f"the reader must replace {match[0]}: write it like <NAME>"
    if error := parse_until_error(blank_out(text))[1]:
        return f"it does not parse ({error.message}): see `doctorial check`"
    if CHOICE_IN_COMMENT.search(text):
        return "it holds alternatives: put them in tabs to run each"
    commands = [node for node in tree.walk() if node.kind == "command"]
    return _why_incomplete(commands, text, first) or _nameless_blank(commands, text)


def _nameless_blank(commands: Sequence[Node], text: str) -> str:
    """A run would ask for it. One in an `export` is spared, since the profile gets a value for the whole variable."""
    exports = [range(command.start, command.end) for command in commands if command.program == "export"]
    for blank in find_blanks(text)[1]:
        spelling = text[blank.start : blank.end]
        if not blank.is_optional and blank.names[0] == spelling and not any(blank.start in span for span in exports):
            return f"the reader must replace {spelling}: write it like <NAME>"
    return ""


def _unfit_language(block: Block) -> str:
    if block.has_prompts:
        try:
            split_console(block.lines)
        except Refusal:
            return "a console block needs `$ ` before each command"
    elif block.language not in SHELL_LANGUAGES | {""}:
        return f"a {block.language} block cannot be run: call it bash or console"
    elif list(block.lines) != commands_of(block) and any(PROMPT.match(line.text) for line in block.lines):
        return "only some of its commands have prompts, or it has no language: call it console"
    return ""


def _why_incomplete(commands: Sequence[Node], text: str, first: str) -> str:
    has_no_program = all(not command.of_kind("word") for command in commands)
    if first.startswith("-") or (has_no_program and re.match(r"[a-z][\w.]*=[^$]*$", first)):
        return "it shows arguments, not a command"
    for command in commands:
        for word in command.of_kind("word"):
            spelling = text[word.start : word.end]
            if spelling in ("...", "\u2026") or re.fullmatch(r"\[[-.\w]{3,}\]", spelling):
                return f"it is abridged with {spelling}"
            if command.program not in ("echo", "printf") and TO_REPLACE.search(
                re.sub(r"\$\{?\w+|<[^<>]*>", "", spelling)
            ):
                part = next((part for part in spelling.split() if TO_REPLACE.search(part)), spelling)
                return f"the reader must replace {part[:60]}: write it like <NAME>"
    return ""
