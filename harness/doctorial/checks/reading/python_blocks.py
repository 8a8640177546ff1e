"""The Python that a page shows, parsed, with each line of it tied to a line of the page."""

import ast
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

from doctorial.pages.model import PYTHON_LANGUAGES, Block, Line, Page, dedent_lines, join_lines
from doctorial.plan.python_sessions import typed_in
from doctorial.python_trees import parse

SESSIONS = frozenset({"pycon", "python-repl"})
CELLS = frozenset({"ipython", "ipython2", "ipython3"})
STARTS_AS_PYTHON = re.compile(r"(?:\s*#.*\n)*\s*(?:>>> |from [\w.]+ import |import [\w.]+(?: as \w+)?\n)")
BLANK = re.compile(r"<[^\W\d][^<>\n]*(?<! )>")
FAILURE = re.compile(r"(?m)^[\s#]*(?:Traceback \(most|(?:Import|ModuleNotFound|Attribute|Syntax)Error:)")
IMPORT = re.compile(r"(?m)^[ \t]*(from +[\w.]+ +import +(?:\([^()]*\)|.*)|import +.*)")


@dataclass(frozen=True)
class PythonBlock:
    block: Block
    lines: Sequence[Line]

    @property
    def is_marked(self) -> bool:
        """Whether the page calls it Python. Other blocks may hold what only IPython takes, or output."""
        return self.block.language in PYTHON_LANGUAGES | SESSIONS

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
            if found[0][0] in " \t" and "try:" in self.text:  # it may be guarded
                continue
            with suppress(SyntaxError):
                imports += parse("\n" * self.text.count("\n", 0, found.start()) + found[1]).body
        return ast.Module(imports, [])

    def line(self, number: int | None) -> Line:
        return self.lines[min(max(number or 1, 1), len(self.lines)) - 1]


def python_code(page: Page) -> list[PythonBlock]:
    """Each Python block, or what is typed after its prompts. Expected output and code shown to fail are left out."""
    found = []
    for block in page.blocks:
        is_wanted = not (block.tags and (block.tags.role == "expect" or block.tags.exit))
        if is_wanted and _is_python(block, page) and (block.is_run or not FAILURE.search(block.text)):
            found += [PythonBlock(block, dedent_lines(lines))] if (lines := typed_in(block)) else []
    return found


def _is_python(block: Block, page: Page) -> bool:
    if block.language in SESSIONS:
        return ">>>" in block.text
    if block.language in CELLS or (not block.language and STARTS_AS_PYTHON.match(block.text)):
        return not page.path.with_suffix(".ipynb").exists()  # a Jupytext twin's cells are checked in the notebook
    return block.language in PYTHON_LANGUAGES
