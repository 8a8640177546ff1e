"""The shell text of a page, laid end to end, so that one offset names a block, a line and a column."""

import re
from bisect import bisect_right
from collections.abc import Collection, Iterator, Sequence

from doctorial.commands.programs import starts_like_command
from doctorial.commands.script import HOLE, Script, read_script
from doctorial.errors import Refusal
from doctorial.pages.model import CONSOLE_LANGUAGES, SHELL_LANGUAGES, Block, Line
from doctorial.plan.blanks import ASKING, Offers, candidates, takes_given_value, words_of
from doctorial.plan.filling import is_literal
from doctorial.plan.statements import split_console

SHELLS = SHELL_LANGUAGES | {"zsh", "shellscript", "shell-script"}
SESSIONS = CONSOLE_LANGUAGES | {"sh-session", "bash-session", "shellsession", "terminal"}
PROMPT = re.compile(r"\s*(?:\([\w.-]+\) ?)?(?:(?:[\w.-]+@[\w.-]+:\S*?)?\$|root@[\w.-]+:\S*?#) (?=\S)")
OUTPUT_FOLLOWS = re.compile(r"(?i)\s*#+ *(?:(?:example|expected|sample) )?(?:outputs?|输出)\W*")
OTHER_TEXT = re.compile(
    r"""[\w"'. -]+:(?:\s|$)|[A-Z][a-z]+ [A-Za-z]|[{\["|+>*\d├└│]|- |[\w.]+\(.*\)(?!\s*\{)|(?:import|from|def|class) """
    r"|FROM |RUN |[\w./-]+/\s*$"
)
# `<any words>`, but not `<in >out`, `<in 2>err`, `<<END >out` or `<(command)`. Then a site generator's `{{ name }}`.
PLACEHOLDER = re.compile(
    r"<<[\w -]+>>|<(?<!<<)(?![\s(&<$])(?:[^<>\n]*[^<>\s&])?(?<! \d)>|<(?<==<)[ A-Za-z][^<>\n]+>"
    r"|\$\{\{[^{}\n]*\}\}|\{\{[^{}\n]*\}\}|\{%[^{}\n]*%\}"
)
# Words in other brackets, where an argument or a value stands. Bash has no use for `${two words}` or `[TWO WORDS]`.
WORDS = r"(?:[^\W\d]|/)(?:[\w /.'-]|:(?=//)){0,100}"
BRACKETED_WORDS = re.compile(
    rf"""[$\[{{(](?<![^\s=:/"'].)(?:(?<=\$)[{{(])?{WORDS}[]}})](?!\()|<>|< [A-Za-z][\w -]* >(?= +-|\s*$)|\?\?\?""",
    re.MULTILINE,
)
ASKS_OUTRIGHT = re.compile(r"(?:your|insert|enter|path to) ")


class Source:
    def __init__(self, given: Collection[str] = ()) -> None:
        self.given = given  # the keys of values, among them the blanks that a run fills
        self.text = ""
        self._starts: list[int] = []
        self._lines: list[tuple[Line, Block]] = []

    def add(self, lines: Sequence[Line], block: Block) -> range:
        """Append some lines, and give their offsets."""
        start = at = len(self.text)
        for line in lines:
            self._starts.append(at)
            self._lines.append((line, block))
            at += len(line.text) + 1
        self.text += "".join(f"{line.text}\n" for line in lines)
        return range(start, at)

    def read(self, lines: Sequence[Line], block: Block) -> Script:
        """Append some lines, and parse them with holes for their placeholders."""
        span = self.add(lines, block)
        text, offers = self.text[span.start :], Offers(self.given)
        spans = [match.span() for match in PLACEHOLDER.finditer(text)]
        if self.given and block.is_run:
            spans += [(one.start, one.end) for one in candidates(text, offers) if takes_given_value(one, offers)]
        elif not block.is_run:
            spans += _loose_blanks(text)
        for start, end in [(start, end) for start, end in spans if not is_literal(text[start:end], block.tags)]:
            text = text[:start] + HOLE * (end - start) + text[end:]
        return read_script(text, span)

    def line(self, at: int) -> Line:
        return self._lines[bisect_right(self._starts, at) - 1][0]

    def block(self, at: int) -> Block:
        return self._lines[bisect_right(self._starts, at) - 1][1]

    def line_end(self, at: int) -> int:
        return self.text.index("\n", at)


def _loose_blanks(text: str) -> Iterator[tuple[int, int]]:
    """The blanks that a reader knows for what they are, in spellings that are not always one."""
    for match in BRACKETED_WORDS.finditer(text):
        blank, words = match[0], words_of(match[0])
        if blank[0] in "$[{(" and blank.lstrip("$")[0] + blank[-1] not in ("[]", "{}", "()"):
            continue
        if blank.startswith(("(", "$(")):  # or else an array, or a command
            is_blank = bool(ASKS_OUTRIGHT.match(words))
        elif blank.startswith("$"):  # a variable's name is judged as a variable
            is_blank = not re.match(r"\$\{\w+[-/}]", blank) and (" " in blank or "/" in blank)
            is_blank |= "path to" in words and "/" in blank
        else:
            is_blank = not words or " " in blank or bool(ASKING.search(words)) or (blank[0] == "[" and blank.isupper())
        if is_blank:
            yield match.span()


def typed_lines(block: Block) -> list[Sequence[Line]]:
    """What a reader would type from a block: all of it, each command after a prompt, or nothing."""
    first = next((text for line in block.lines if (text := line.text.strip()) and not text.startswith("#")), "")
    if not first or (block.tags and (block.tags.role == "expect" or block.tags.file)):
        return []
    if block.language not in SHELLS | SESSIONS | {""}:
        return []
    if block.runs_in != "terminal" or (block.is_run and block.language in SHELLS and not block.has_prompts):
        return [block.lines]
    if PROMPT.match(first) or (block.language in SESSIONS and any(PROMPT.match(line.text) for line in block.lines)):
        return _after_prompts(block.lines)
    if starts_like_command(first) or (block.language in SHELLS and not OTHER_TEXT.match(first)):
        return [_before_output(block.lines)]
    has_commands = block.language in SHELLS and first.startswith(("[ ", "[[ ", "{", '"$')) and "$" in block.text
    return [block.lines] if has_commands and not re.match(r'\{\s*"', block.text.strip()) else []


def _before_output(lines: Sequence[Line]) -> Sequence[Line]:
    """The lines down to a `# Output` comment, if what stands under it is not a comment, a setting or a command."""
    for index in (index for index, line in enumerate(lines) if OUTPUT_FOLLOWS.fullmatch(line.text)):
        under = next((text for line in lines[index + 1 :] if (text := line.text.strip())), "#")
        if not re.match(r"#|-+[a-z]|[\w.+]+=", under) and not starts_like_command(under):
            return lines[: index + 1]
    return lines


def _after_prompts(lines: Sequence[Line]) -> list[Sequence[Line]]:
    plain = [
        line._replace(text=f"$ {line.text[prompt.end() :]}") if (prompt := PROMPT.match(line.text)) else line
        for line in lines
    ]
    plain = plain[next(index for index, line in enumerate(plain) if line.text.startswith("$ ")) :]
    try:
        exchanges = split_console(plain)
    except Refusal:
        return []
    # Flags under a command are its own, cut off by a broken continuation. They are not its output.
    for command, output in exchanges:
        while output and re.match(r"\s+--[a-z]", output[0].text) and any("\\" in line.text for line in command):
            command.append(output.pop(0))
    return [command for command, _ in exchanges]
