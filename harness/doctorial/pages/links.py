"""The links and images that a page shows: none in its code blocks, code spans, formulas or comments."""

import html
import re
from bisect import bisect_right
from collections.abc import Iterator
from itertools import accumulate
from typing import NamedTuple
from urllib.parse import unquote

from doctorial.pages.model import Line, Page

# Every repeat is bounded or stops at its own opener, so that no page takes quadratic time.
# Every branch starts with a plain character, which lets the search skip to the next of those.
ADDRESS = r"https?://(?P<address>[^\s<>()\[\]\"'`|*]+)(?P<blank>[<\[*])?"
MARKDOWN = re.compile(
    r"\\."
    r"|<!--(?s:.*?)(?:-->|\Z)|\{/\*(?s:.*?)(?:\*/\}|\Z)|\n *% .*"
    r"|<(?P<element>pre|code|script|style)\b(?s:.*?)(?:</(?P=element)>|\Z)"
    r"|\n[ >]*[`:]{3,}\{(?:image|figure)\} +(?P<figure>\S+)"
    r"|\n[ >]*(?P<fence>`{3,})\{(?:eval-rst|math|mermaid|raw|toctree|parsed-literal)\}(?s:.*?)(?:(?P=fence)|\Z)"
    r"|\n[ >]*`{3,}"
    r"|\{(?P<role>doc|download)\}`(?:[^`<]*<)?(?P<named>[^`<>]+)>?`"
    r"|`(?P<ticks>`{0,8})(?!`)(?:.|\n(?! *\n)){1,999}?(?<!`)`(?P=ticks)(?!`)"
    r"|\$\$[^$]+\$\$|\$(?=\S)[^$\n]+(?<=\S)\$(?!\d)"
    r"|\]\( *(?:<(?P<wrapped>[^<>\n]*)>|(?P<inline>(?:[^\s()]|\([^\s()]*\))++))(?: +[\"'][^\n()]*)? *\)"
    r"|\n {0,3}\[(?P<label>[^\]\[\n^]+)\]: +<?(?P<defined>[^\s<>]+)>?(?: +[\"'(].*)?(?= *\n)"
    r"|<(?:a|img|source|video)\s[^<>]*?(?<![\w:-])(?:href|src)=[\"'](?P<attribute>[^\"'<>]*)[\"']"
    rf"|{ADDRESS}"
)
USED_LABEL = re.compile(r"\[([^\]\[\n]+)\](?!:)")


class Link(NamedTuple):
    target: str
    line: Line
    is_document: bool = False  # Sphinx's `doc` role, which names a page without its suffix

    @property
    def path(self) -> str:
        """The target without its anchor and query."""
        return unquote(re.split("[#?]", self.target)[0])


def links_of(page: Page) -> Iterator[Link]:
    in_code = {line[1:] for block in page.blocks for line in block.lines}
    texts = ["" if line[1:] in in_code else line.text for line in page.lines]
    text = "\n{}\n".format("\n".join(texts))
    starts = list(accumulate((len(one) + 1 for one in texts), initial=1))
    labels = set(USED_LABEL.findall(text.lower())) if "]: " in text else set()
    for match in MARKDOWN.finditer(text, _after_front_matter(text)):
        if target := _target(match, labels):
            line = page.lines[bisect_right(starts, match.start(match.lastgroup or 0)) - 1]
            yield Link(html.unescape(target).strip(" \t\n"), line, match["role"] == "doc")


def _after_front_matter(text: str) -> int:
    return max(text.find("\n---\n", 1), 0) if text.startswith("\n---\n") else 0


def _target(match: re.Match[str], labels: set[str]) -> str:
    kind = match.lastgroup
    if kind == "address":
        return match[0].rstrip(".,;:!?")
    if kind == "defined" and match["label"].lower() not in labels:
        return ""  # nothing shows it
    if kind in ("figure", "named", "wrapped", "inline", "defined", "attribute"):
        return re.sub(r"\\(?=[_()*#])", "", match[kind])
    return ""
