"""Finds the keys of `--set` that the selected pages have no use for."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from doctorial.errors import Refusal, nearest
from doctorial.pages.front_matter import VARIABLE_NAME
from doctorial.pages.model import Page
from doctorial.plan import blanks


class UnusedKey(NamedTuple):
    refusal: Refusal
    is_exported: bool  # so a program that the page starts may still read it


def unused_keys(keys: Iterable[str], pages: Sequence[Page]) -> Iterator[UnusedKey]:
    """Skipped steps and every tab count, so one command line serves each profile and variant."""
    text = "\n".join(text for page in pages for text in _texts_of(page))
    for key in keys:
        is_name = bool(VARIABLE_NAME.fullmatch(key))
        if re.search(rf"\b{key}\b" if is_name else blanks.whole_text(key), text):
            continue
        spellings = blanks.CANDIDATE.findall(text) + re.findall(
            r"\b[A-Z][A-Z0-9_]+\b" if is_name else r"\w+[-/][\w/-]+", text
        )
        advice = [f"Did you mean {near}?"] if (near := nearest(key, spellings, 0.7)) else []
        if is_name:
            advice.append("It is only exported. If a program reads it, declare it under `vars`.")
        else:
            advice.append("Give a blank's exact text, or leave it out.")
        yield UnusedKey(Refusal(f"--set {key} matches nothing on the selected pages", fix=" ".join(advice)), is_name)


def _texts_of(page: Page) -> Iterator[str]:
    yield from page.front_matter.variables
    for block in page.blocks:
        if tags := block.tags:
            yield from (block.text, tags.file or "", tags.ready or "", *(reply for _, reply in tags.answers))
