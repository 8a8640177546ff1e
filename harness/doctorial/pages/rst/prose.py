"""Writes a page again in MyST's Markdown, with each line's own number, since all that reads prose knows Markdown."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path

from doctorial.pages.model import Block, Line

INLINE = re.compile(
    r"``(?P<literal>\S(?:[^\n]|\n(?!\n)){0,500}?)``(?!`)"
    r"|(?<![\w`])(?::(?P<role>[\w:+.-]{1,40}):)?`(?P<text>[^`\s][^`]{0,500})`(?P<link>__?)?"
    r"|(?<![^\s(])(?P<reference>[A-Za-z][\w.-]{0,60})(?<!_)_(?![^\s.,;:)])|\]\("
)
TARGET = re.compile(r"(.*?)<([^<>]+)>", re.DOTALL)
LINK_ROLES = ("doc", "ref", "download")
Place = tuple[Path, int, str]


class Translation:
    """Collects what stands in Markdown for each line of markup. A line with nothing noted is prose."""

    def __init__(self) -> None:
        self.instead: dict[Place, list[Line]] = {}
        self.blank: set[Place] = set()

    def replace(self, lines: Sequence[Line], new: Sequence[Line]) -> None:
        """`new` stands for the first of `lines`, and the others become blank."""
        self.instead |= {line[1:]: [line._replace(text="")] for line in lines}
        if new:
            self.instead[lines[0][1:]] = list(new)

    def prose(self, lines: Sequence[Line]) -> list[Line]:
        return [line for line in lines if line[1:] not in self.instead]

    def fence(self, markup: Sequence[Line], block: Block, title: str = "") -> None:
        marks = "`" * max([3, *(len(run) + 1 for run in re.findall("`{3,}", block.text))])
        info = f'{block.language} title="{title.replace("`", "")}"' if title else block.language
        opening, last = block.opening._replace(text=marks + info), markup[-1]
        closing = Line(marks, last.path, last.number + 1)
        self.replace((opening, *markup), [opening])
        if block.lines and block.lines[0].path != opening.path:
            self.instead[opening[1:]] += block.lines
        else:
            self.instead |= {line[1:]: [opening, line] if line[1:] == opening[1:] else [line] for line in block.lines}
        if self.is_free(closing):
            self.instead[closing[1:]] = [closing]
        else:
            self.instead[last[1:]].append(closing)

    def is_free(self, line: Line) -> bool:
        """Whether a fence can stand on this line."""
        return line[1:] in self.blank and line[1:] not in self.instead

    def comment(self, opening: Line, lines: Sequence[Line]) -> None:
        new = [line._replace(text=line.text.replace("-->", "->")) for line in lines] or [opening._replace(text="")]
        new[0] = new[0]._replace(text=f"<!-- {new[0].text}".rstrip())
        new[-1] = new[-1]._replace(text=f"{new[-1].text} -->")
        self.instead |= {line[1:]: [line] for line in new}

    def write(self, lines: Sequence[Line]) -> Iterator[Line]:
        for is_markup, group in groupby(lines, lambda line: line[1:] in self.instead):
            run = list(group)
            yield from (new for line in run for new in self.instead[line[1:]]) if is_markup else _prose(run)


def _prose(lines: Sequence[Line]) -> Iterator[Line]:
    text = inline("\n".join(line.text for line in lines))
    text = re.sub(r"(?m)^( *)\.\. +[\w:+.-]+?::(?: +|$)", r"\1", text)  # such as a note, whose text starts here
    text = re.sub(r"(?m)(?:(?<=\S)(:):|(?:^| )::)$", r"\1", text)
    text = re.sub(r"(?m)^( *)#\. ", r"\g<1>1. ", text)
    return (line._replace(text=new) for line, new in zip(lines, text.split("\n"), strict=True))


def inline(text: str) -> str:
    """It keeps the number of lines."""
    return INLINE.sub(_inline, text)


def _inline(found: re.Match[str]) -> str:
    text = found["literal"] or found["text"]
    if not text:  # Markdown's own links are only text here
        return f"[{found['reference']}]" if found["reference"] else "] ("
    if found["role"] in LINK_ROLES:
        return f"{{{found['role']}}}`{text}`"
    if not found["link"]:
        return f"`{text}`"
    if not (target := TARGET.fullmatch(text)):
        return f"[{text}]"
    label, address = target[1].rstrip(" "), "".join(target[2].split())
    breaks = "\n" * target[2].count("\n")
    is_name = address.endswith("_")  # of a target that is defined elsewhere
    return f"[{label}]{breaks}" if is_name else f"[{label or address}]({address}){breaks}"
