"""Python refuses a block."""

import re
from collections.abc import Iterator

from doctorial.checks.findings import PageFault
from doctorial.checks.reading.page_context import PageContext
from doctorial.checks.reading.python_blocks import PythonCode, python_code
from doctorial.commands.programs import starts_like_command

# Slips, as Python words them. Its other complaints mostly mean that the block is an excerpt, or is not Python.
SLIP = re.compile(
    r"was never closed|does not match opening|forgot a comma|unterminated string|invalid character '[“”‘’，（）]"  # noqa: RUF001
    r"|non-printable|follows keyword argument|Missing parentheses in call|expected ':'"
)
ELIDES = re.compile(r"\.\.|…|\{\{|\{%|\$\{?\w|^[ \t]*[!%+-]\w|^[+-] |\[!code |^```|^\$ |^Out ?\[", re.MULTILINE)
COMMENTS = r"(?:\s*#.*\n)*\s*"
STARTS_A_PROGRAM = re.compile(rf"{COMMENTS}(?:import|from) +\w")
STARTS_A_STATEMENT = re.compile(rf"{COMMENTS}(?:[\w.]+(?:, \w+)* = |print\b|(?:for|with|if|while|def|class) |@\w)")
SIGNATURE = re.compile(r"(?:^|\n)\s*(?:async def|def|class) (?!(?s:.*)\)[^\n]*\n +\S)")
DOCUMENTED = re.compile(
    r"(?:def|class) [^:]*\n\s*\"\"\"(?:(?!\"\"\")[\s\S])*\"\"\"\s*\Z"
)  # a signature with its docstring
PROSE = re.compile(r"\s*(?:[A-Z][a-z]+,? [a-z]+|>)")
# A value that the reader is to write: `key = # here`, `path=/a/b`, `key=[API KEY]`.
UNFILLED = re.compile(r"[\w\]] *= *(?:#|$|[/~]\w|[\[{(]?[A-Za-z]+(?: [A-Za-z]+)+ *[\]}),]*$)")
STRING = re.compile(r"\"[^\"]*\"|'[^']*'")
# The page's Python may be newer than the one that reads it.
NEWER = re.compile(r"^\s*(?:type \w+.*=|(?:async def|def|class) \w+\[|except [\w.]+,|lazy )|\b[rR]?[fFtT][rR]?[\"']")


def check_page(context: PageContext) -> Iterator[PageFault]:
    for code in python_code(context.page):
        error = code.parsed
        if not isinstance(error, SyntaxError) or NEWER.search((line := code.line(error.lineno)).text):
            continue
        if not code.block.is_run and (_has_a_blank(line.text) or _is_words_or_output(code, error)):
            continue
        is_sure = code.block.is_run or _is_a_slip(code, error)
        if is_sure or _may_be_a_slip(code, error):
            reason = re.sub(r" on line \d+| \(detected at line \d+\)", "", error.msg)
            yield PageFault(line, f"Python refuses this: {reason}", "Correct the code.", is_sure)


def _has_a_blank(text: str) -> bool:
    bare = STRING.sub("0", text)
    return bool(UNFILLED.search(bare) or re.search(r"(?i)\byour [a-z]|path/to", bare.partition("#")[0]))


def _is_words_or_output(code: PythonCode, error: SyntaxError) -> bool:
    """Commas go missing between lines, or before a keyword. `[1 2]` is output, and `(batch size)` a description."""
    if "forgot a comma" not in error.msg or error.end_lineno != error.lineno:
        return False
    text = code.line(error.lineno).text
    return not re.search(r"[\"']", text[(error.offset or 1) - 1 : error.end_offset]) and not re.search(
        r"=\S+ +\w+=", text
    )


def _is_cut_off(code: PythonCode, error: SyntaxError) -> bool:
    """Whether the block shows only the first lines of a call or a literal."""
    opening = code.line(error.lineno).text
    rest = [line.text for line in code.lines[error.lineno :] if line.text.strip()]
    margin = opening[: len(opening) - len(opening.lstrip())]
    is_open = "never closed" in error.msg and bool(rest) and all(text.startswith(f"{margin} ") for text in rest)
    return is_open or code.text.rstrip().endswith((",", "(", "[", "{"))


def _is_a_slip(code: PythonCode, error: SyntaxError) -> bool:
    """In a notebook's cell or in whole statements, with nothing left out."""
    if code.block.runs_in == "kernel":
        return not re.search(r"\.\.\.|…|(?i:# *(?:todo|your|fill|enter|insert|replace))", code.text)
    if not SLIP.search(error.msg) or not _is_plain(code, error) or _is_cut_off(code, error):
        return False
    return bool(STARTS_A_PROGRAM.match(code.text) or STARTS_A_STATEMENT.match(code.text))


def _may_be_a_slip(code: PythonCode, error: SyntaxError) -> bool:
    is_a_program = STARTS_A_PROGRAM.match(code.text) and "expected an indented block" not in error.msg
    return bool(is_a_program) and _is_plain(code, error) and not _is_cut_off(code, error)


def _is_plain(code: PythonCode, error: SyntaxError) -> bool:
    """Pages also mark as Python: code with parts left out, signatures, shell commands, output and prose."""
    text = code.line(error.lineno).text
    is_other = starts_like_command(text.strip()) or PROSE.match(text) or SIGNATURE.search(code.text)
    is_documented = "expected ':'" in error.msg and DOCUMENTED.search(code.text)
    return not is_other and not is_documented and not ELIDES.search(code.text)
