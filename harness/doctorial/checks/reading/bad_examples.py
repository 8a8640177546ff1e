"""Finds commands that a page shows and does not ask for: mistakes, the old way, and what a program runs or prints."""

import re

from doctorial.pages.model import Block, Line, Page

LABEL = re.compile(
    r"\W*(?:this (?:is |will |would )?)?(?:wrong|incorrect|bad|broken|fails?|don't|do not|does ?n[o']t work)\b"
    r"|.*(?:[❌✗✘]|\((?:wrong|incorrect|bad)\))"
    r"|\W*(?:before|old|previous(?:ly)?|deprecated|instead of)(?: (?:way|command|syntax|usage))?(?: \(.*\))?\W*$",
    re.IGNORECASE,
)
IS_SHOWN = re.compile(
    r"\b(?:(?:runs|executes|generates|prints|outputs|produces) (?:the following|something like)|pseudo-?code"
    r"|you (?:should|will|would) see|(?:example|expected|sample) output"
    r"|output (?:looks|(?:should|will) (?:look|be)))\b",
    re.IGNORECASE,
)


def is_bad_example(line: Line, block: Block, page: Page) -> bool:
    """Whether the nearest comment at or above the line says so, or else the text that leads into its block."""
    earlier = (one.text for one in reversed(block.lines) if one.number <= line.number)
    comments = (found[1] for text in earlier if (found := re.search(r"(?:^|\s)#(.*)", text)))
    above = (
        one for one in reversed(page.lines) if one.path == block.opening.path and one.number < block.opening.number
    )
    lead = next((one.text for one in above if one.text.strip()), "")
    return any(LABEL.match(text) for text in (next(comments, ""), lead)) or bool(IS_SHOWN.search(lead))
