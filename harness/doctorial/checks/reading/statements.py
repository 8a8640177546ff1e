"""Tells the commands of an untagged block from its other text: output, usage lines and other languages."""

import re
from bisect import bisect_right
from functools import lru_cache
from typing import Literal, NamedTuple

from doctorial.checks.reading.bad_examples import is_called_a_part
from doctorial.checks.reading.context import RuleContext
from doctorial.commands.programs import is_command, words
from doctorial.commands.script import HOLE, Script
from doctorial.pages.model import Block, Page

Kind = Literal["command", "synopsis", "other"]
# Words that also start sentences and other languages count only with the syntax that bash gives them.
SHELL_SYNTAX = re.compile(
    r"(?:if|elif|while|until) +(?:! +)?(?:\[|\(\(|.*; *(?:then|do)\b)|for +(?:\w+ +in\b(?!.*: *$)|\(\()|case .* in\b"
    r"|(?:fi|done|esac|then|do)\b *(?:$|[;<>|&#])|(?:function +)?[\w-]+ *\(\) *\{|\[\[? |\(\(|\"?\$[{(\w]",
    re.MULTILINE,
)
ASSIGNMENT = re.compile(r"\+*[A-Za-z_][\w.]*(?:\+?=| +=(?![=~]))", re.ASCII)
PROGRAM = re.compile(rf"[a-z_.~/{HOLE}][\w.~/+${{}}{HOLE}-]*(?<![.])|\.|[\w./-]+\.(?:sh|py)", re.ASCII)
NO_PROGRAM = words(
    """a an and the this that these those or to of in on at is are it you we see note where with when if else elif for
    while then import from def class return assert const var usage error warning"""
)
# A flag, a `key=value`, a variable, an operator or a continued line.
SHELL_ARGUMENT = re.compile(r"\s(?:-{1,3}|[\u2010-\u2015\u2212])[A-Za-z]|\s[\w.+]+=\S|\$[{(A-Za-z]|\s&&|\s\\\s")
SENTENCE = re.compile(r"(?:[^\W\d]+,? ){5}|[\w./-]+(?: \w+)?: ")
OPTIONAL_PART = re.compile(
    r"\s\[(?:--?[A-Za-z]|(?i:options?|flags?|args?|arguments|command|overrides)\b)|\.\.\.\]|\] ?\.\.\."
    r"|[\s=][({\[]-{0,2}[\w=-]+(?: \S+)? ?\| ?-{0,2}[\w=-]+(?: \S+)?(?: ?\| ?[\w=-]+)*[)}\]]"
)
PYTHON_CALL = re.compile(r"[a-z_][\w.]* = [\w.]+\(")
LOG_LINE = re.compile(r"(?:[(\[][^()\[\]\n]*[)\]] *)*\[?\d{4}-\d\d-\d\d[ T]\d\d:|[\w.]+ pid=\d+\)")
# An ellipsis for whole arguments or lines: it starts a line or a comment, or ends a line of code.
ELLIPSIS = re.compile(r"(?m)^[ \t]*(?:#+ *)?[(\[]?(?:\.\.\.|…)(?![/\w])|^[^#\n]* (?:\.\.\.|…) *\\? *$")
# In a continued command, a line that stands for more of them: `# other options ...` or `<other args>`.
MORE_LINES = re.compile(
    r"(?mi)\\\n[ \t]*(?:#.*(?:\.\.\.|…)|[<\[](?:other|more|additional|remaining|rest)[ _-].*[>\]]) *\\? *$"
)
OPTION = re.compile(r"\s*(?:--?[A-Za-z]|\+*[a-z][\w.]*=)")
INVISIBLE = re.compile("[\u200b-\u200d\u2060\ufeff]")


class Statement(NamedTuple):
    """A command with its continued lines, as it was meant."""

    at: int  # in the page's shell text
    script: Script
    start: int
    end: int

    @property
    def text(self) -> str:
        return self.script.text[self.start : self.end]

    @property
    def bare(self) -> str:
        """Its code, without what lies in quotes, expansions and comments."""
        code, context = self.script.code[self.start : self.end], self.script.context[self.start : self.end]
        return "".join(letter if place in ".w" else " " for letter, place in zip(code, context, strict=False))


def statement_at(context: RuleContext, at: int) -> Statement:
    statements = _statements(context)
    return statements[max(bisect_right(statements, at, key=lambda one: one.at) - 1, 0)]


def kind_of(context: RuleContext, statement: Statement) -> Kind:
    """A `command` is what we can tell to be one. A `synopsis` shows a command's optional parts or choices."""
    text = INVISIBLE.sub("", statement.script.code[statement.start : statement.end]).lstrip("({! \t")
    if PYTHON_CALL.match(text) or LOG_LINE.match(text):
        return "other"
    if not (SHELL_SYNTAX.match(statement.text.lstrip()) or ASSIGNMENT.match(text) or _runs_a_program(context, text)):
        return "other"
    return "synopsis" if OPTIONAL_PART.search(statement.bare) else "command"


def is_abridged(context: RuleContext, statement: Statement) -> bool:
    """Whether an ellipsis, or the words that introduce its block, say that the code is not all there."""
    block = context.source.block(statement.at)
    has_a_gap = ELLIPSIS.search(statement.script.text) or MORE_LINES.search(block.text)
    return bool(has_a_gap) or is_called_a_part(block, context.page)


def only_lists_options(context: RuleContext, statement: Statement) -> bool:
    """Whether its block has flags or settings and no command to take them."""
    code = re.sub(r"(?m)^\s*#.*", "", statement.script.code)
    starts_with_one = code.lstrip().startswith("-") and OPTION.match(statement.bare)
    return bool(starts_with_one) or context.is_excerpt(statement.script)


def has_shell_arguments(context: RuleContext, at: int) -> bool:
    return bool(SHELL_ARGUMENT.search(statement_at(context, at).text))


def is_cut_short(block: Block, page: Page) -> bool:
    """Whether uneven indentation ends the block before its author meant to. Renderers differ on that."""
    last = block.lines[-1]
    under = next((one.text for one in page.lines if (one.path, one.number) == (last.path, last.number + 1)), "")
    return bool(re.match(r"[\s>]*(?!--+>)(?:--?)?[\w$]", under))


def _runs_a_program(context: RuleContext, text: str) -> bool:
    program, *arguments = text.split() or [""]
    if is_command(program) or program in context.repository.console_scripts or program in context.shell.functions:
        return True
    if program.startswith("--"):  # an excerpt of flags
        return bool(re.match(r"--[A-Za-z]", program)) and not re.search(r"\S  +[A-Z][a-z]+ ", text)  # with no help
    if not PROGRAM.fullmatch(program) or program in NO_PROGRAM or arguments[:1] == ["="] or SENTENCE.match(text):
        return False
    return bool(SHELL_ARGUMENT.search(text)) or not any(word in NO_PROGRAM or word[-1] in ":," for word in arguments)


@lru_cache(maxsize=1)  # each finding asks
def _statements(context: RuleContext) -> list[Statement]:
    blocks = [script for script in context.scripts if script is context.scripts[0] or not script.is_quoted]
    return [
        Statement(script.at(start), script, start, end)
        for script in blocks
        for start, end in _logical_lines(script)
        if script.text[start:end].strip()
    ] or [Statement(0, context.scripts[0], 0, 0)]


def _logical_lines(script: Script) -> list[tuple[int, int]]:
    """A line goes on after a backslash, and inside quotes or a here-document."""
    code, context = script.code, script.context
    ends = [
        newline.end()
        for newline in re.finditer(r"\n", code)
        if context[newline.start()] in ".#"
        and not (code.endswith("\\", 0, newline.start()) and context[newline.start() - 1] != "#")
        and context[newline.end() : newline.end() + 1] != "h"
    ]
    return list(zip([0, *ends], [*ends, len(code)], strict=True))
