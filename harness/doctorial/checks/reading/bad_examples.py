"""Finds commands that a page shows and does not ask for: mistakes, the old way, and what a program runs or prints."""

import re

from doctorial.pages.model import Block, Line, Page

LABEL = re.compile(
    r"\W*(?:this (?:is |will |would )?)?(?:wrong|incorrect|bad|broken|fails?"
    r"|(?:don't|do not)(?! forget| change| edit| modify)"
    r"|does ?n[o']t work)\b"
    r"|.*(?:[❌✗✘]|\((?:wrong|incorrect|bad)\))"
    r"|\W*(?:before|old|legacy|previous(?:ly)?|deprecated|removed|instead of)"
    r"(?: (?:way|command|syntax|usage|api|code|imports?|style|version|approach|v?\d[\w.]*))*(?: \(.*\))?\W*$"
    r"|\W*(?:previously|formerly|in (?:older|earlier|previous) (?:versions|releases)"
    r"|(?:deprecated|removed) (?:in|since))\b"
    r"|\W*(?:旧|修改前|迁移前|之前\W*$|错误(?:示例|写法|用法))",
    re.IGNORECASE,
)
IS_SHOWN = re.compile(
    r"\b(?:(?:runs|executes|generates|prints|outputs|produces) (?:the following|something like)|pseudo-?code"
    r"|results (?:are|were) as follows|you (?:should|will|would) see|(?:example|expected|sample) output"
    r"|output (?:looks|(?:should|will) (?:look|be)))\b",
    re.IGNORECASE,
)
ERROR_FOLLOWS = re.compile(
    r"(?i)(?:following (?:error|exception|traceback)s?(?: messages?)?(?: occurs| occurred| appears)?"
    r"|(?:error|exception|traceback)(?: message)? (?:is |was )?as follows"
    r"|(?:报错|错误)(?:信息)?如下|[如以]下(?:报错|错误))\W*$"
)
CALLED_A_PART = re.compile(
    r"(?i)\b(?:excerpt|abridged|abbreviated|snippet from|(?:relevant|key|important) (?:part|section|line)s?\b)|节选"
)
FAILS = re.compile(r"(?i)\b(?:fail|error|crash|hang(?:s|ing)?\b|stuck|not work|n't work)|报错|失败|卡住")


def is_called_a_part(block: Block, page: Page) -> bool:
    """Whether its title, or the line that introduces it, says that it is taken from something longer."""
    return bool(CALLED_A_PART.search(f"{block.opening.text}\n{_lead(block, page)}"))


def is_asked_about(block: Block, page: Page) -> bool:
    """Whether it stands right under a question about a failure, so that it may be the asker's own."""
    lead = _lead(block, page).rstrip("*_ ")
    return lead.endswith(("?", "\uff1f")) and bool(FAILS.search(lead))


def is_error_report(block: Block, page: Page) -> bool:
    """Whether the block is introduced as an error, so that it records what someone ran or saw."""
    return bool(ERROR_FOLLOWS.search(_lead(block, page)))


def is_bad_example(line: Line, block: Block, page: Page) -> bool:
    """Whether the nearest comment at or above the line says so, or else its block's title, tab or lead."""
    earlier = (one.text for one in reversed(block.lines) if one.number <= line.number)
    comments = (found[1] for text in earlier if (found := re.search(r"(?:^|\s)#(.*)", text)))
    lead = _lead(block, page)
    titles = re.findall(r"title=[\"']([^\"']*)", block.opening.text) + [tab.label for tab in block.tabs]
    titles.append(re.sub(r"</?\w+>", "", lead))
    return any(LABEL.match(text) for text in (next(comments, ""), *titles)) or bool(IS_SHOWN.search(lead))


def _lead(block: Block, page: Page) -> str:
    """The last line of text above a block."""
    above = (
        one for one in reversed(page.lines) if one.path == block.opening.path and one.number < block.opening.number
    )
    return next((one.text for one in above if one.text.strip()), "")
