"""Python refuses a block."""

import re
from collections.abc import Iterator

from doctorial.checks.findings import PageFault
from doctorial.checks.reading.page_context import PageContext
from doctorial.checks.reading.python_blocks import PythonCode, python_code
from doctorial.commands.programs import starts_like_command

# Slips, as Python words them. Its other complaints mostly mean that the block is an excerpt, or is not Python.
SLIP = re.compile(
    r"was never closed|does not match opening|forgot a comma|unterminated|invalid character '[“”‘’，（）]"  # noqa: RUF001
    r"|non-printable|follows keyword argument|Missing parentheses in call|expected ':'"
)
ELIDES = re.compile(r"\.\.|…|\{\{|\{%|\$\{?\w|^[ \t]*[!%+-]\w|^[+-] ", re.MULTILINE)
COMMENTS = r"(?:\s*#.*\n)*\s*"
STARTS_A_PROGRAM = re.compile(rf"{COMMENTS}(?:import|from) +\w")
STARTS_A_STATEMENT = re.compile(rf"{COMMENTS}(?:[\w.]+(?:, \w+)* = |print\b|(?:for|with|if|while|def|class) |@\w)")
SIGNATURE = re.compile(r"(?:^|\n)\s*(?:async def|def|class) (?!(?s:.*)\)[^\n]*\n +\S)")
PROSE = re.compile(r"\s*(?:[A-Z][a-z]+,? [a-z]+|>)")
# The page's Python may be newer than the one that reads it.
NEWER = re.compile(r"^\s*(?:type \w+.*=|(?:async def|def|class) \w+\[|except [\w.]+,|lazy )|\b[rR]?[fFtT][rR]?[\"']")


def check_page(context: PageContext) -> Iterator[PageFault]:
    for code in python_code(context.page):
        error = code.parsed
        if not isinstance(error, SyntaxError) or NEWER.search((line := code.line(error.lineno)).text):
            continue
        is_sure = code.block.is_run or _is_a_slip(code, error)
        if is_sure or _may_be_a_slip(code, error):
            reason = re.sub(r" on line \d+| \(detected at line \d+\)", "", error.msg)
            yield PageFault(line, f"Python refuses this: {reason}", "Correct the code.", is_sure)


def _is_a_slip(code: PythonCode, error: SyntaxError) -> bool:
    """In a notebook's cell or in whole statements, with nothing left out."""
    if code.block.runs_in == "kernel":
        return not re.search(r"\.\.\.|…|(?i:# *(?:todo|your|fill|enter|insert|replace))", code.text)
    if not SLIP.search(error.msg) or not _is_plain(code, error) or code.text.rstrip().endswith((",", "(", "[", "{")):
        return False
    return bool(STARTS_A_PROGRAM.match(code.text) or STARTS_A_STATEMENT.match(code.text))


def _may_be_a_slip(code: PythonCode, error: SyntaxError) -> bool:
    is_a_program = STARTS_A_PROGRAM.match(code.text) and "expected an indented block" not in error.msg
    return bool(is_a_program) and _is_plain(code, error)


def _is_plain(code: PythonCode, error: SyntaxError) -> bool:
    """Pages also mark as Python: code with parts left out, signatures, shell commands, output and prose."""
    text = code.line(error.lineno).text
    is_other = starts_like_command(text.strip()) or PROSE.match(text) or SIGNATURE.search(code.text)
    return not is_other and not ELIDES.search(code.text)
