"""Finds the keys of `--set` that the selected pages have no use for."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from doctorial.errors import Refusal, nearest
from doctorial.pages.front_matter import VARIABLE_NAME
from doctorial.pages.model import Page
from doctorial.plan.blanks import CANDIDATE


class UnusedKey(NamedTuple):
    refusal: Refusal
    is_exported: bool  # so a program that the page starts may still read it


def unused_keys(keys: Iterable[str], pages: Sequence[Page]) -> Iterator[UnusedKey]:
    """Skipped steps and every tab count, so one command line serves each profile and variant."""
    blocks = (block for page in pages for block in page.blocks if block.tags)
    texts = [f"{block.opening.text}\n{block.text}" for block in blocks]
    text = "\n".join([*texts, *(name for page in pages for name in page.front_matter.variables)])
    for key in keys:
        is_name = bool(VARIABLE_NAME.fullmatch(key))
        head, tail = (r"\b" if re.match(r"\w", end) else "" for end in (key[0], key[-1]))
        if re.search(head + re.escape(key) + tail, text):
            continue
        spellings = CANDIDATE.findall(text) + re.findall(r"\b[A-Z][A-Z0-9_]+\b" if is_name else r"\w+[-/][\w/-]+", text)
        advice = [f"Did you mean {near}?"] if (near := nearest(key, spellings, 0.7)) else []
        if is_name:
            advice.append("It is only exported. If a program reads it, declare it under `vars`.")
        else:
            advice.append("Give a blank's exact text, or leave it out.")
        yield UnusedKey(Refusal(f"--set {key} matches nothing on the selected pages", fix=" ".join(advice)), is_name)
