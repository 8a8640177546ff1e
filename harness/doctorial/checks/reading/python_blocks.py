"""The Python that a page shows, parsed, with each line of it tied to a line of the page."""

import ast
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

from doctorial.checks.programs.modules import parse
from doctorial.pages.model import PYTHON_LANGUAGES, Block, Line, Page, dedent_lines, join_lines

SESSIONS = frozenset({"pycon", "python-repl"})
PROMPT = re.compile(r"\s*(>>>|\.\.\.)(?: |$)")
BLANK = re.compile(r"<[^\W\d][^<>\n]*(?<! )>")
FAILURE = re.compile(r"(?m)^[\s#]*(?:Traceback \(most|(?:Import|ModuleNotFound|Attribute|Syntax)Error:)")
IMPORT = re.compile(r"(?m)^[ \t]*(from +[\w.]+ +import +(?:\([^()]*\)|.*)|import +.*)")


@dataclass(frozen=True)
class PythonCode:
    block: Block
    lines: Sequence[Line]

    @cached_property
    def text(self) -> str:
        return join_lines(self.lines)

    @cached_property
    def parsed(self) -> ast.Module | SyntaxError:
        """A blank such as `<your model>` counts as a value, where the code does not parse without that."""
        try:
            return parse(self.text)
        except SyntaxError:
            try:
                return parse(BLANK.sub("_", self.text))
            except SyntaxError as error:
                return error

    @cached_property
    def tree(self) -> ast.Module:
        """All of the code, or only its imports if it does not parse."""
        if isinstance(self.parsed, ast.Module):
            return self.parsed
        imports = []
        for found in IMPORT.finditer(self.text):
            with suppress(SyntaxError):
                imports += parse("\n" * self.text.count("\n", 0, found.start()) + found[1]).body
        return ast.Module(imports, [])

    def line(self, number: int | None) -> Line:
        return self.lines[min(max(number or 1, 1), len(self.lines)) - 1]


def python_code(page: Page) -> list[PythonCode]:
    """Each Python block, or what is typed after its prompts. Expected output and code shown to fail are left out."""
    found = []
    for block in page.blocks:
        is_wanted = not (block.tags and (block.tags.role == "expect" or block.tags.exit))
        if (
            is_wanted
            and block.language in PYTHON_LANGUAGES | SESSIONS
            and (block.is_run or not FAILURE.search(block.text))
        ):
            has_prompts = any(line.text.lstrip().startswith(">>>") for line in block.lines)
            lines = list(_after_prompts(block.lines)) if has_prompts else block.lines
            if lines and (has_prompts or block.language not in SESSIONS):
                found.append(PythonCode(block, dedent_lines(lines)))
    return found


def _after_prompts(lines: Sequence[Line]) -> Iterator[Line]:
    is_typing = False
    for line in lines:
        prompt = PROMPT.match(line.text)
        is_typing = bool(prompt) and (is_typing or line.text.lstrip().startswith(">>>"))
        if prompt and is_typing:
            yield line._replace(text=line.text[prompt.end() :])
