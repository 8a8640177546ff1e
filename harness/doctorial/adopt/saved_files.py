"""Finds the blocks that a reader saves as a file, and the name that the page gives each."""

import re
from collections.abc import Iterable

from doctorial.adopt.block_text import commands_of
from doctorial.adopt.context import Context
from doctorial.pages import Block
from doctorial.pages.model import join_lines

# Only within the shell's folder, so that no profile overwrites a file of the user's.
NAME = r"(?:\./)?((?:\w[\w.-]*/)*(?:[\w-]*(?:\.[\w-]+)*\.[A-Za-z]\w*|Dockerfile|Makefile))"
NAMED = re.compile(rf"[`*\"]{NAME}[`*\"]|\b(?:as|named|called) {NAME}(?=[\s:,]|\.?$)")
SAVES = re.compile(r"\b(?:save|create|write|paste|copy|put)\b|\bwith the following contents?\b", re.IGNORECASE)
CHANGES = re.compile(r"\b(?:add|append|edit|modify|update|change|insert)\b", re.IGNORECASE)
IS_A_FILE = re.compile(r"\bsave (?:this|it|the following)\b|\bfollowing contents?\b|\bfile (?:named|called)\b", re.I)


def saved_as(block: Block, context: Context, later: Iterable[Block]) -> str:
    """The path of the whole file that the block shows, if one of the `later` blocks uses it."""
    is_commands = bool(commands_of(block)) and not block.text.startswith("#!")
    if block.has_prompts or (is_commands and not IS_A_FILE.search(context.lead)):
        return ""
    if context.introduces_output and not SAVES.search(context.lead):
        return ""
    names = _names(block, context)
    typed = "".join(join_lines(commands_of(one)) for one in later) if names else ""
    for name in names:
        if re.search(rf"(?<![\w.-]){re.escape(name)}(?![\w-])", typed):
            return name
        if name == "Dockerfile" and re.search(r"\bdocker (?:buildx )?build\b", typed):
            return name
    return ""


def _names(block: Block, context: Context) -> list[str]:
    """The likeliest first. A part that is added to a file, or a command that makes one, has none."""
    names = []
    for sentence in reversed(re.split(r"(?<=[.!?:]) +", context.prose)):
        if verb := SAVES.search(sentence):
            is_part = CHANGES.search(sentence) and not re.search(r"\b(?:save|create)\b", sentence, re.IGNORECASE)
            names += [] if is_part else [one[1] or one[2] for one in NAMED.finditer(sentence, verb.start())][:1]
    title = re.search(rf'\btitle="{NAME}"', block.opening.text) or re.match(rf"(?:#|//) *{NAME}\n", block.text)
    return [*([title[1]] if title and not CHANGES.search(context.lead) else []), *names]
