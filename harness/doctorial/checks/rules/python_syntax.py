"""Python refuses a block."""

import ast
import re
from collections.abc import Iterator

from doctorial.checks.findings import PageFault
from doctorial.checks.reading.page_context import PageContext
from doctorial.checks.reading.python_blocks import IMPORT, PythonBlock, python_code
from doctorial.commands.programs import starts_like_command
from doctorial.pages.model import join_lines

# Slips, as Python words them. Its other complaints mostly mean that the block is an excerpt, or is not Python.
SLIP = re.compile(
    r"was never closed|does not match opening|forgot a comma|unterminated string|invalid character '[“”‘’，（）]"  # noqa: RUF001
    r"|non-printable|follows keyword argument|Missing parentheses in call|expected ':'|Maybe you meant '==' or ':='"
)
ELIDES = re.compile(
    r"\.\.|…|\{\{|\{%|\$\{?\w|^[ \t]*(?:[+-]|(?:\w+ *= *)?[!%]+ ?)\w|\w\?+$|^[+-] |\[!code |^```|^\$ |^Out ?\[",
    re.MULTILINE,
)
COMMENTS = r"(?:\s*#.*\n)*\s*"
STARTS_A_PROGRAM = re.compile(rf"{COMMENTS}(?:import|from) +\w")
STARTS_A_STATEMENT = re.compile(rf"{COMMENTS}(?:[\w.]+(?:, \w+)* = |print\b|(?:for|with|if|while|def|class) |@\w)")
STARTS_A_CALL = re.compile(rf"{COMMENTS}[\w.]+\(")
HAS_A_STATEMENT = re.compile(
    r"(?m)^[ \t]*(?:[\w.]+[(\[]|[\w.]+(?:, ?\w+)* [-+*/]?= |[a-z_][\w.]*=|(?:print|for|with|if|while|def|class) )"
)
SIGNATURE = re.compile(r"(?:^|\n)\s*(?:async def|def|class) (?!(?s:.*)\)[^\n]*\n +\S)")
# The last line of a signature, with a docstring and no body.
DOCUMENTED = re.compile(r".*\n\s*\"\"\"(?:(?!\"\"\")[\s\S])*\"\"\"\s*(?:\Z|(?:async def|def|class) |@)")
PROSE = re.compile(r"\s*(?:[A-Z][a-z]+,? [a-z]+|>)")
# A value that the reader is to write: `key = # here`, `path=/a/b`, `key=[API KEY]`.
UNFILLED = re.compile(r"[\w\]] *= *(?:#|$|[/~]\w|[\[{(]?[A-Za-z]+(?: [A-Za-z]+)+ *[\]}),]*$)")
STRING = re.compile(r"\"[^\"]*\"|'[^']*'")
EXERCISE = re.compile(r"\.\.\.|…|(?i:# *(?:todo|your|fill|enter|insert|replace))")
# The page's Python may be newer than the one that reads it. From 3.12, a field of an f-string may hold anything.
NEWER = re.compile(
    r"^\s*(?:type \w+.*=|(?:async def|def|class) \w+\[|except [\w.]+,|lazy )|\b(?:[rR]?[tT]|[tT][rR])[\"']"
    r"""|\b[rR]?[fF][rR]?(["'])(?:\1\1|(?:(?!\1)[^{]|\{(?:(?!\1)[^{}\\])*+\})*+\{)"""
)
OFFERS_A_CHOICE = re.compile(r"(?im)^\s*#|#\W*(?:or|option|alternative|either|或)")
KEYWORD = re.compile(r"[(,\n]\s?+ *+(\w+) ?=(?!=)")


def check_page(context: PageContext) -> Iterator[PageFault]:
    for code in (code for code in python_code(context.page) if code.is_marked):
        yield from _repeated_keywords(code)
        error = code.parsed
        if not isinstance(error, SyntaxError) or NEWER.search((line := code.line(error.lineno)).text):
            continue
        if "f-string" in error.msg:
            continue
        if not code.block.is_run and (
            _has_a_blank(line.text) or _is_pseudocode(line.text) or _is_words_or_output(code, error)
        ):
            continue
        if code.block.is_run or _is_a_slip(code, error) or _may_be_a_slip(code, error):
            is_sure = code.block.is_run or (_is_a_slip(code, error) and _is_for_running(code))
            reason = re.sub(r" on line \d+| \(detected at line \d+\)", "", error.msg)
            yield PageFault(line, f"Python refuses this: {reason}", "Correct the code.", is_sure)


def _repeated_keywords(code: PythonBlock) -> Iterator[PageFault]:
    """Python parses `f(a=1, a=2)`, and refuses it only when it compiles."""
    names = KEYWORD.findall(code.text)
    for node in ast.walk(code.tree) if len(set(names)) < len(names) else ():
        seen: dict[str | None, int] = {}
        for keyword in node.keywords if isinstance(node, ast.Call) else ():
            if keyword.arg and keyword.arg in seen:
                message = f"Python refuses this: keyword argument repeated: {keyword.arg}"
                since = join_lines(code.lines[seen[keyword.arg] - 1 : keyword.lineno])
                is_sure = code.block.is_run or (_is_for_running(code) and not OFFERS_A_CHOICE.search(since))
                yield PageFault(code.line(keyword.lineno), message, "Give it once.", is_sure)
            seen[keyword.arg] = keyword.lineno


def _has_a_blank(text: str) -> bool:
    bare = STRING.sub("0", text)
    return bool(UNFILLED.search(bare) or re.search(r"(?i)\byour [a-z]|path/to", bare.partition("#")[0]))


def _is_pseudocode(text: str) -> bool:
    """Whether a line has words of another script, such as Chinese, outside its strings and its comment."""
    bare = re.sub(r"[“‘].*[”’]", "0", STRING.sub("0", text)).partition("#")[0]  # noqa: RUF001
    return not re.search(r"[\"']", bare) and bool(re.search(r"[^\W\x00-\x7f]{2}", bare))


def _is_words_or_output(code: PythonBlock, error: SyntaxError) -> bool:
    """Commas go missing between lines, or before a keyword. `[1 2]` is output, and `(batch size)` a description."""
    if "forgot a comma" not in error.msg or error.end_lineno != error.lineno:
        return False
    text = code.line(error.lineno).text
    return not re.search(r"[\"']", text[(error.offset or 1) - 1 : error.end_offset]) and not re.search(
        r"=\S+ +\w+=", text
    )


def _is_cut_off(code: PythonBlock, error: SyntaxError) -> bool:
    """Whether the block shows only the first lines of a call or a literal."""
    opening = code.line(error.lineno).text
    rest = [line.text for line in code.lines[error.lineno :] if line.text.strip()]
    margin = opening[: len(opening) - len(opening.lstrip())]
    is_open = "never closed" in error.msg and bool(rest) and all(text.startswith(f"{margin} ") for text in rest)
    return is_open or code.text.rstrip().endswith((",", "(", "[", "{"))


def _is_a_slip(code: PythonBlock, error: SyntaxError) -> bool:
    """In a notebook's cell or in whole statements, with nothing left out."""
    if code.block.runs_in == "kernel":
        return not _is_left_to_the_reader(code, error)
    # An excerpt may close a bracket that it never opened, but not one that starts with its imports.
    is_stray = error.msg.startswith("unmatched") and STARTS_A_PROGRAM.match(code.text)
    if not (is_stray or SLIP.search(error.msg)) or not _is_plain(code, error) or _is_cut_off(code, error):
        return False
    is_call = STARTS_A_CALL.match(code.text) and "forgot a comma" in error.msg  # other faults may be a signature's
    return bool(is_call or STARTS_A_PROGRAM.match(code.text) or STARTS_A_STATEMENT.match(code.text))


def _is_for_running(code: PythonBlock) -> bool:
    """A cell of Python is run, and a block with its own imports is pasted.

    Any other block may be a sketch, and any other cell may hold notes, output or a terminal's commands.
    """
    is_python_cell = code.block.runs_in == "kernel" and HAS_A_STATEMENT.search(code.text)
    if code.text.count("=$") + code.text.count(" $") > 1:  # a terminal's variables
        return False
    return bool(is_python_cell or IMPORT.search(code.text))


def _is_left_to_the_reader(code: PythonBlock, error: SyntaxError) -> bool:
    """Whether a mark such as `# TODO` or `...` stands at the error. Those in strings and slices are code."""
    first, last = error.lineno or 1, max(error.lineno or 1, error.end_lineno or 1)
    is_exercise = "indented block" in error.msg or re.search(r"(?i)#.*(?:todo|your code|fill in)", code.text)
    near = code.lines if is_exercise else code.lines[max(first - 2, 0) : last + 1]
    return any(EXERCISE.search(re.sub(r"\w\[[^\[\]]*\]", "", STRING.sub("0", line.text))) for line in near)


def _may_be_a_slip(code: PythonBlock, error: SyntaxError) -> bool:
    is_a_program = STARTS_A_PROGRAM.match(code.text) and "expected an indented block" not in error.msg
    return bool(is_a_program) and _is_plain(code, error) and not _is_cut_off(code, error)


def _is_plain(code: PythonBlock, error: SyntaxError) -> bool:
    """Pages also mark as Python: code with parts left out, signatures, shell commands, output and prose."""
    text = code.line(error.lineno).text
    is_other = starts_like_command(text.strip()) or PROSE.match(text) or SIGNATURE.search(code.text)
    rest = "\n".join(line.text for line in code.lines[(error.lineno or 1) - 1 :])
    is_documented = "expected ':'" in error.msg and DOCUMENTED.match(rest)
    return not is_other and not is_documented and not ELIDES.search(code.text)
