"""Knows a tag that is almost one. It would leave its block out unseen, so each is refused."""

import re
from collections.abc import Sequence

from doctorial.pages.model import CONSOLE_LANGUAGES, SHELL_LANGUAGES, Block, Line
from doctorial.pages.tags import CLASSES, OPTIONS

OUR_CLASS = r"\.(?:test|cleanup|expect)(?![\w-])"
ATTRIBUTES = rf"\{{(?:[^{{}}\n]*[\s:,])?{OUR_CLASS}"
COMMENT_TAG = r"<!--\s*test(?::|[ \t]*$|\s*-->|[ \t]+(?:[.#]\w|\w+=))"
MDX_TAG = r"\{/\*\s*test(?::|[ \t]*$|\s*\*/|[ \t]+(?:[.#]\w|\w+=))"
RST_TAG = r"^[ \t]*\.\. +test(?::|[ \t]*$|[ \t]+(?:[.#]\w|\w+=))|:class:(?!`).*\b(?:test|cleanup|expect)\b"
ANY_TAG = re.compile(rf"{ATTRIBUTES}|{COMMENT_TAG}|{MDX_TAG}|{RST_TAG}", re.MULTILINE)
TAGGED_FENCE = re.compile(rf"([ \t>]*)(`{{3,}}|~{{3,}})[^`]*\{{.*{OUR_CLASS}")
FENCE = re.compile(r"([ \t>]*)(`{3,}|~{3,})[^`]*$")
LONE_TAG = re.compile(rf"[ \t>]*(?:{COMMENT_TAG}|{MDX_TAG}|(?:\w+ *)?{ATTRIBUTES}[^{{}}]*\}}\s*$)")
STRAY_COMMENT = re.compile(rf"(?<!\\){COMMENT_TAG}")
BROKEN_FENCE = re.compile(rf"(?<!\\)(?:[`~'\u00b4\u2018\u2019]{{2,}}|^`) *\w* *{ATTRIBUTES}[^{{}}]*\}}\s*$")
ONE_LINE_FENCE = re.compile(rf"\s*```\w+ *{ATTRIBUTES}[^{{}}]*\}} *[^\s`].*```\s*$")
CODE_SPAN = re.compile(r"(?<!`)(`+)(?!`).+?(?<!`)\1(?!`)|<(code|pre|kbd)\b.*?</\2>", re.DOTALL)
# A comment with a wrong start, as when an editor joins two dashes, or in the syntax of another format.
OTHER_COMMENT = re.compile(
    r"\s*(?:< ?!? ?[-\u2013\u2014]+|\{ ?/[*_]|/\*|% (?=test(?::|$))|\[(?://|comment)\]: *(?:#|<>) *[(\"])(.*)"
)
COMMENT_END = re.compile(r"\s*(?:[-\u2013\u2014]+ ?!?>|[*_]/ ?\}?|[)\"])\s*$")
COMMENT_HEAD = re.compile(r"[ \t]*([\w.]+)[ \t]*(:?)([^\n]*)(.*)", re.DOTALL)
LOOSE_HEAD = re.compile(r"[\s!*{\[-]*(?:doctorial[ :]+)?\.?([A-Za-z]+)[ \t]*([:;,=-]?)([^\n]*)(.*)", re.DOTALL)
SECTION_LABEL = re.compile(r"\s*(?:Test|Tests|Testing) *:?\s*")
AN_OPTION = re.compile(r"[.#]\w|[\w-]+=\S")
WRITE_IT_SO = "Did you mean <!-- test: ... -->? If it is only a remark, word it otherwise."


def tag_comment(text: str) -> re.Match[str] | None:
    """A comment tag's word, colon, options and later lines. None for a remark such as `<!-- test this later -->`."""
    head = COMMENT_HEAD.fullmatch(text)
    is_tag = head and head[1] == "test" and (head[2] or not head[3].strip() or _starts_with_option(head[3]))
    return head if is_tag else None


def refuse_near_comment(text: str, where: Line, *, is_above_block: bool) -> None:
    """`text` is that of a comment which is no tag. A lone `Tests` or `cleanup` counts only above an untagged block."""
    if not (head := LOOSE_HEAD.fullmatch(text)):
        return
    word, mark, options, body = head.groups()
    lower, options, body = word.lower(), options.strip(" \t*}]->"), body.strip().strip("-")
    is_test = lower in ("test", "tests", "testing", "tes", "tst", "testt", "tesst") or sorted(lower) == sorted("test")
    if word == "test" and (mark == ":" or not options):  # only what surrounds the word is wrong
        is_meant = True
    elif is_test or lower == "doctorial":
        is_meant = _starts_with_option(options) or (not options and bool(mark == ":" or body or is_above_block))
    else:
        is_meant = lower in (*CLASSES, "expected") and is_above_block and (not options or _starts_with_option(options))
    if is_meant:
        fix = f"Did you mean <!-- test: .{lower} -->?" if lower in CLASSES and not is_test else WRITE_IT_SO
        start = where.text.strip()[:40]
        raise where.refuse(f'unknown comment tag "{start if word == "test" else word}"', fix)


def hides_a_section(text: str) -> bool:
    """Whether a comment is a label such as `Test:` over whole, untagged fenced blocks, which no hidden step holds."""
    label, *rest = text.split("\n")
    fences = sum(bool(FENCE.match(line)) for line in rest)
    is_whole = fences > 0 and fences % 2 == 0 and "<!--" not in text
    return is_whole and bool(SECTION_LABEL.fullmatch(label)) and not ANY_TAG.search(text)


def _starts_with_option(text: str) -> bool:
    return bool(AN_OPTION.match(text.strip())) or text.strip() in (*CLASSES, *OPTIONS)


def is_untagged_fence(line: Line) -> bool:
    return bool(FENCE.match(line.text)) and not TAGGED_FENCE.match(line.text)


def refuse_tags_in_prose(lines: Sequence[Line], *, is_above_block: bool) -> None:
    for line, plain in zip(lines, without_code_spans(lines), strict=True):
        if TAGGED_FENCE.match(line.text) and line.text.count("```") < 2:
            fix = "Put a blank line before it, and indent it like the text that it belongs to."
            raise line.refuse("not every renderer shows this tagged block as a block", fix)
        if BROKEN_FENCE.search(CODE_SPAN.sub("", line.text)) or ONE_LINE_FENCE.match(line.text):
            fix = "Start a line with three backticks, the language and the tags. Put the commands on the next lines."
            raise line.refuse("this tag is on a fence that does not open a block", fix)
        if STRAY_COMMENT.search(plain) or (LONE_TAG.match(plain) and "{/*" not in plain):
            fix = "Put tags in the fence's braces, or in a closed comment that starts its own line."
            raise line.refuse("this tag belongs to no block", fix)
        if comment := OTHER_COMMENT.match(plain):
            refuse_near_comment(COMMENT_END.sub("", comment[1]), line, is_above_block=is_above_block)


def without_code_spans(paragraph: Sequence[Line]) -> list[str]:
    text = "\n".join(line.text for line in paragraph)
    return CODE_SPAN.sub(lambda span: re.sub(r"[^\n]", "_", span[0]), text).split("\n") if paragraph else []


def refuse_swallowed_tags(block: Block, markup: str, *, is_closed: bool) -> None:
    """A fence that is not closed where it should be takes the next tagged block for its text."""
    is_commands = block.language in SHELL_LANGUAGES | CONSOLE_LANGUAGES and not block.tags and "<<" not in block.text
    for index, line in enumerate(block.lines):
        is_comment = line.text.lstrip().startswith(("<!--", "{/*")) and bool(LONE_TAG.match(line.text))
        has_info = not block.language and line.text.partition(" ")[0] in SHELL_LANGUAGES | CONSOLE_LANGUAGES
        if index == 0 and (is_commands or has_info) and LONE_TAG.match(line.text):
            raise line.refuse("this tag is inside its block", "Put it in the fence's braces: ```bash {.test}")
        if not is_comment and not TAGGED_FENCE.match(line.text):
            continue
        rest = (FENCE.match(later.text) for later in block.lines[index : index + 3])
        is_our_equal = any(inner and inner[2].startswith(markup) and len(inner[1]) < 4 for inner in rest)
        if not is_closed or is_commands or is_our_equal:
            fix = "Close it before that line. To show an example, use a longer `markdown` fence."
            raise block.opening.refuse(f"this block swallows the tagged block on line {line.number}", fix)
