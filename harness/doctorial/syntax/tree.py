"""The tree that the parser makes."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field


class BashSyntaxError(Exception):
    """Text that bash refuses. `unfinished` means that more lines could mend it: bash would show its `>` prompt."""

    def __init__(self, message: str, offset: int, *, unfinished: bool = False) -> None:
        super().__init__(message)
        self.message, self.offset, self.unfinished = message, offset, unfinished


@dataclass(slots=True)
class Node:
    """A span of the text. The kinds, with their children:

    script        lists
    list          pipelines with `operator` nodes (`&&`, `||`) between them, and a last one for `&`
    pipeline      commands; `operator` is "!" when it is negated
    command       assignments, words and redirects
    if, while     `condition` scripts and plain scripts, then redirects, as every compound command may have
    for, case, group, subshell, function, coproc, test (`[[ ]]`), calculation (`(( ))`)
    redirect      `operator`, and its word or its heredoc; a heredoc's text lies after the line of its command
    assignment    `value` is the name; one word
    word, double, heredoc       parts; a heredoc's `operator` is "'" when it is not expanded
    literal, single, ansi       `value` is the text that it stands for (undecoded for `$'...'`)
    parameter     `value` is the name with any subscript, `operator` is like ":-"; parts of the operand
    substitution  `operator` is "$(", "`", "<(" or ">("; a script
    arithmetic    parts, and a `name` for each bare variable
    array         words
    """

    kind: str
    start: int
    end: int = 0
    children: list[Node] = field(default_factory=list)
    value: str = ""
    operator: str = ""

    def walk(self) -> Iterator[Node]:
        """This node and all below it, parents first."""
        stack = [self]
        while stack:
            yield (node := stack.pop())
            stack.extend(reversed(node.children))

    def of_kind(self, kind: str) -> list[Node]:
        return [child for child in self.children if child.kind == kind]

    @property
    def literal(self) -> str | None:
        """The text that a word stands for, or None if it holds an expansion."""
        if self.kind in ("literal", "single", "ansi"):
            return self.value
        if self.kind not in ("word", "double", "heredoc"):
            return None
        parts = [child.literal for child in self.children]
        return None if None in parts else "".join(filter(None, parts))

    @property
    def program(self) -> str | None:
        """A simple command's name, if it is literal."""
        words = self.of_kind("word") if self.kind == "command" else []
        return words[0].literal if words else None
