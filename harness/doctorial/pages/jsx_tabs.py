"""Teaches markdown-it the tabs that are elements: Docusaurus's TabItem, Hugging Face's hfoption and Mintlify's Tab."""

import re

from markdown_it.rules_block import StateBlock

ITEM, SET = "(?:TabItem|hfoption|Tab)", "(?:Tabs|hfoptions)"
ATTRIBUTES = r"""(?:\s(?:[^<>"'{]|"[^"]*"|'[^']*'|\{[^{}]*\})*+)?"""
OPENING = re.compile(rf"(?P<set><{SET}{ATTRIBUTES}> *)?(?:</{ITEM}> *)?<{ITEM}(?P<attributes>{ATTRIBUTES})>")
MARK = re.compile(rf"<(/?)(?:({SET})|{ITEM})(?=[\s>]|$)")
FENCE = re.compile(r"(`{3,}|~{3,})([^`]*)")
LABELS = [re.compile(rf"""\s{name}=\{{?["']([^"']+)""") for name in ("label", "title", "value", "id")]


def jsx_tab(state: StateBlock, start: int, stop: int, silent: bool) -> bool:
    """Makes a token whose content has a line for each of the element's, and whose info is its label."""
    at = state.bMarks[start] + state.tShift[start]
    if not (opening := OPENING.match(state.src, at, state.eMarks[stop - 1])):
        return False
    if silent:
        return True
    first = start + 1 + opening[0].count("\n")
    is_one_line = MARK.search(state.src, opening.end(), state.eMarks[first - 1])
    end, closers = (first, 0) if is_one_line else _end(state, first, stop)
    token = state.push("jsx_tab", "", 0)
    labels = (found[1] for pattern in LABELS if (found := pattern.search(opening["attributes"])))
    token.map, token.info, token.markup = [start, end + closers], next(labels, "(untitled)"), opening["set"] or ""
    token.content = "\n" * (first - start) + state.getLines(first, end, state.blkIndent, True)
    state.line = end + closers
    return True


def _end(state: StateBlock, first: int, stop: int) -> tuple[int, int]:
    """The line that ends a tab, and 1 if that line only closes it. Pages often forget to close one."""
    depth, fence = 0, ""
    for number in range(first, stop):
        text = state.src[state.bMarks[number] + state.tShift[number] : state.eMarks[number]].rstrip()
        if marks := FENCE.fullmatch(text):
            fence = marks[1] if not fence else "" if marks[1].startswith(fence) and not marks[2] else fence
        for mark in MARK.finditer(re.sub("`[^`]*`", "", text)) if "<" in text and not fence else ():
            if mark[2] and (depth or not mark[1]):
                depth += -1 if mark[1] else 1
            elif not depth:
                return number, int(bool(mark[1]) and len(MARK.findall(text)) == 1 and not mark[2])
    return stop, 0
