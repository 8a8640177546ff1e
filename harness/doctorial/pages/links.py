"""The links and images that a page shows: none in its code blocks, code spans, formulas or comments."""

import html
import re
from bisect import bisect_right
from collections.abc import Iterator
from itertools import accumulate
from typing import NamedTuple

from doctorial.pages.model import Line, Page

# Every repeat is bounded or stops at its own opener, so that no page takes quadratic time.
ADDRESS = r"https?://(?P<address>[^\s<>()\[\]\"'`|*]+)(?P<blank>[<\[*])?"
MARKDOWN = re.compile(
    r"(?=[\\<{`$\]h\n])(?:\\."
    r"|<!--(?s:.*?)(?:-->|\Z)|\{/\*(?s:.*?)(?:\*/\}|\Z)|\n *% .*"
    r"|<(?P<element>pre|code|script|style)\b(?s:.*?)(?:</(?P=element)>|\Z)"
    r"|\n[ >]*[`:]{3,}\{(?:image|figure)\} +(?P<figure>\S+)"
    r"|\n[ >]*(?P<fence>`{3,})\{(?:eval-rst|math|mermaid|raw|toctree|parsed-literal)\}(?s:.*?)(?:(?P=fence)|\Z)"
    r"|\n[ >]*`{3,}"
    r"|\{(?P<role>doc|download)\}`(?:[^`<]*<)?(?P<named>[^`<>]+)>?`"
    r"|(?P<ticks>`{1,9})(?!`)(?:.|\n(?! *\n)){1,999}?(?<!`)(?P=ticks)(?!`)"
    r"|\$\$[^$]+\$\$|\$(?=\S)[^$\n]+(?<=\S)\$(?!\d)"
    r"|\]\( *(?:<(?P<wrapped>[^<>\n]*)>|(?P<inline>(?:[^\s()]|\([^\s()]*\))++))(?: +[\"'][^\n()]*)? *\)"
    r"|\n {0,3}\[(?P<label>[^\]\[\n^]+)\]: +<?(?P<defined>[^\s<>]+)>?(?: +[\"'(].*)?(?= *\n)"
    r"|<(?:a|img|source|video)\s[^<>]*?(?<![\w:-])(?:href|src)=[\"'](?P<attribute>[^\"'<>]*)[\"']"
    rf"|{ADDRESS})"
)
RST = re.compile(
    r"\n *\.\. +(?:\|[^|\n]+\| +)?(?:image|figure):: +(?P<figure>\S+)"
    r"|\n *\.\. _[^:\n]+: +(?P<inline>\S*[^\s_])(?= *\n)"
    r"|\n(?P<indent> *)\.\.(?! +(?:[\w:-]+::|[_|\[]))(?: .*)?(?=\n)(?:\n+(?P=indent) .*)*"
    r"|``[^`]+``"
    r"|:(?P<role>doc|download):`(?:[^`<]*<)?(?P<named>[^`<>]+)>?`"
    r"|`[^`<]*<(?P<wrapped>[^`<>]*[^`<>_])>`_"
    rf"|{ADDRESS}"
)


class Link(NamedTuple):
    target: str
    line: Line
    is_document: bool = False  # Sphinx's `doc` role, which names a page without its suffix


def links_of(page: Page) -> Iterator[Link]:
    in_code = {line[1:] for block in page.blocks for line in block.lines}
    texts = ["" if line[1:] in in_code else line.text for line in page.lines]
    text = "\n{}\n".format("\n".join(texts))
    starts = list(accumulate((len(one) + 1 for one in texts), initial=1))
    is_rst = page.path.suffix.lower() == ".rst"
    for match in (RST if is_rst else MARKDOWN).finditer(text, _after_front_matter(text)):
        if target := _target(match, text):
            line = page.lines[bisect_right(starts, match.start(match.lastgroup or 0)) - 1]
            # An address in reStructuredText may be broken across lines.
            yield Link("".join(target.split()) if is_rst else html.unescape(target), line, match["role"] == "doc")


def _after_front_matter(text: str) -> int:
    return max(text.find("\n---\n", 1), 0) if text.startswith("\n---\n") else 0


def _target(match: re.Match[str], text: str) -> str:
    kind = match.lastgroup
    if kind == "address":
        return match[0].rstrip(".,;:!?")
    if kind == "defined" and not re.search(rf"(?i)\[{re.escape(match['label'])}\](?!:)", text):
        return ""  # nothing shows it
    if kind in ("figure", "named", "wrapped", "inline", "defined", "attribute"):
        return re.sub(r"\\(?=[_()*#])", "", match[kind])
    return ""
