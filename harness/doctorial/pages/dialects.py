"""Teaches markdown-it the containers of mkdocs and MyST.

Each rule makes one token that holds its content line for line, which `blocks` then parses as Markdown.
"""

import re
from collections.abc import Callable
from functools import cache

from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock, lheading, paragraph

from doctorial import limits
from doctorial.pages.jsx_tabs import jsx_tab

TAB = re.compile(r'===(\+!|!\+|\+|!)? +"(.*)" *')
ADMONITION = re.compile(r'(?:!!!|\?\?\?\+?) ?(?:[\w-][\w -]*)?(?:".*" *)?')
DEFINITION = re.compile(r": {1,3}(?=\S)|\[\^[^\]]+\]: *")  # of a term or a footnote
MARKED = re.compile(r"(:{3,}|/{3,}) *([{\w].*)")
# What may start a block, a container, a tag or an unusual heading, or nest deeply.
NOT_PLAIN = re.compile(
    r"```|~~~|<(?:Tab|hfoption)|\{\s*/[*_]|< ?!? ?[-\u2013\u2014]|\{:? *\.|\]: *[#<]|% test|\.(?:test|cleanup|expect)\b"
    r"|\n(?!(?<=\n\n)#{1,6} )"
    r"[ >*+\d.)-]*(?:[\t#=:!?]|///|\[\^|(?<=    )|(?<=[ >*+\d.)-]{8})|(?<=-) *\n)"
)
RESTART = re.compile(r"(?s:.*)\n\n(?=[^ \t\n])")
LAST_HEADING = re.compile(r"(?s:.*)(?<=\n\n)(?=#{1,6} )")
Rule = Callable[[StateBlock, int, int, bool], bool]


@cache
def markdown(*, is_mdx: bool = False) -> MarkdownIt:
    # HTML blocks are off because mkdocs shows the fences inside them. A list and its item are two levels.
    parser = MarkdownIt("commonmark", {"html": False, "maxNesting": 2 * limits.NESTING + 4})
    parser.disable(["inline", "text_join", "reference"])
    rule: Rule
    for rule in (_indented_container, _marked_container, _comment):
        parser.block.ruler.before("fence", rule.__name__, rule, {"alt": ["paragraph", "blockquote", "list"]})
    parser.block.ruler.before("code", "prose", _plain_prose)
    parser.block.ruler.before("code", "jsx_tab", jsx_tab, {"alt": ["paragraph", "blockquote", "list"]})
    if is_mdx:
        parser.disable(["code", "lheading"])
        parser.block.ruler.at("paragraph", _mdx_paragraph)
        parser.block.ruler.before("fence", "mdx_comment", _mdx_comment, {"alt": ["paragraph", "blockquote", "list"]})
    return parser


def _line(state: StateBlock, number: int) -> str:
    return state.src[state.bMarks[number] + state.tShift[number] : state.eMarks[number]]


def _leaves(state: StateBlock, number: int, indent: int) -> bool:
    return not state.isEmpty(number) and state.sCount[number] < indent


def _push(state: StateBlock, kind: str, start: int, end: int, info: str, content: str) -> None:
    token = state.push(kind, "", 0)
    token.map, token.info, token.content = [start, end], info, content
    state.line = end


def _plain_prose(state: StateBlock, start: int, stop: int, silent: bool) -> bool:
    """Most of a page is paragraphs, lists and tables. Step over them unparsed, to where the top level starts afresh."""
    at = state.bMarks[start]
    if state.level or not at:
        return False
    end = len(state.src)
    mark = NOT_PLAIN.search(state.src, at - 1)
    limit = mark.start() + 1 if mark else end
    if heading := LAST_HEADING.match(state.src, at, limit):  # only the last one names what follows
        end = heading.end()
    elif mark:
        restart = RESTART.match(state.src, at, limit + 1)
        end = restart.end() if restart else at
    if end == at:
        return False
    _push(state, "prose", start, min(stop, start + state.src.count("\n", at, end - 1) + 1), "", "")
    return True


def _indented_container(state: StateBlock, start: int, stop: int, silent: bool) -> bool:
    """Tabs, admonitions, definitions and footnotes: a line, and all that is indented under it."""
    text = _line(state, start)
    definition = DEFINITION.match(text)
    if state.is_code_block(start) or not (definition or TAB.fullmatch(text) or ADMONITION.fullmatch(text)):
        return False
    if not silent:
        indent, end = state.sCount[start] + 4, start + 1
        while end < stop and not _leaves(state, end, indent):
            end += 1
        first = text[definition.end() :] if definition else ""
        content = f"{first}\n{state.getLines(start + 1, end, indent, True)}"
        _push(state, "tab" if TAB.fullmatch(text) else "container", start, end, text, content)
    return True


def _marked_container(state: StateBlock, start: int, stop: int, silent: bool) -> bool:
    """MyST's `:::{name}` and pymdownx's `/// name`, each closed by a line of its marks."""
    opening = MARKED.fullmatch(_line(state, start))
    if not opening or state.is_code_block(start):
        return False
    end = start + 1
    while end < stop and not _leaves(state, end, state.blkIndent):
        text = _line(state, end).rstrip()
        if text.startswith(opening[1]) and not text.strip(opening[1][0]) and not state.is_code_block(end):
            if not silent:
                content = state.getLines(start + 1, end, state.sCount[start], True)
                _push(state, "directive", start, end + 1, opening[2], content)
            return True
        end += 1
    return False


def _mdx_paragraph(state: StateBlock, start: int, stop: int, silent: bool) -> bool:
    """In MDX a fence, comment or tab ends a paragraph at any depth, as it does right under `<Step>`."""
    last, parent, end = state.lineMax, state.parentType, start + 1
    state.parentType, enders = "paragraph", state.md.block.ruler.getRules("paragraph")
    while end < last and not state.isEmpty(end):
        if state.sCount[end] >= 0 and any(ends(state, end, last, True) for ends in enders):
            end += not _line(state, end).strip("- ")  # it may underline a heading
            break
        end += 1
    state.parentType, state.lineMax = parent, end
    found = lheading(state, start, min(end, stop), silent) or paragraph(state, start, stop, silent)
    state.lineMax = last
    return found


def _mdx_comment(state: StateBlock, start: int, stop: int, silent: bool) -> bool:
    return _comment(state, start, stop, silent, ("{/*", "*/}"))


def _comment(state: StateBlock, start: int, stop: int, silent: bool, marks: tuple[str, str] = ("<!--", "-->")) -> bool:
    if not _line(state, start).startswith(marks[0]) or state.is_code_block(start):
        return False
    closer = state.src.find(marks[1], state.bMarks[start], state.eMarks[stop - 1])
    if closer >= 0 and not silent:
        end = start + 1 + state.src.count("\n", state.bMarks[start], closer)
        _push(state, "comment", start, end, "", state.getLines(start, end, state.sCount[start], True))
    return closer >= 0
