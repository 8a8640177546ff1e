"""The word level of bash's grammar: quotes, expansions and substitutions."""

import re
from abc import ABC, abstractmethod

from doctorial import limits
from doctorial.syntax.tree import BashSyntaxError, Node

METACHARACTERS = " \t\n;&|()<>"
PLAIN = re.compile(r"""[^ \t\n;&|()<>\\'"$`]+""")
QUOTED_PLAIN = re.compile(r"""[^\\"$`]+""")
ANSI = re.compile(r"\$'((?:[^\\']|\\.)*+)'", re.DOTALL)
BACKTICKS = re.compile(r"`((?:[^\\`]|\\.)*+)`", re.DOTALL)
SHORT_PARAMETER = re.compile(r"\$([A-Za-z_]\w*|[\d@*#?$!-])", re.ASCII)
BRACED_PARAMETER = re.compile(r"\$\{(?:[#!](?=[\w@*]))?([A-Za-z_]\w*|\d+|[@*#?!-]|\$(?![({]))?", re.ASCII)
PARAMETER_OPERATOR = re.compile(r":?[-=?+]|[:#%/^,@*]|")
ARITHMETIC_WORD = re.compile(r"[\w#]+", re.ASCII)


class WordParser(ABC):
    def __init__(self, text: str) -> None:
        self.text = text
        self.at = 0
        self.stop = len(text)  # moved in while a heredoc or backticks are read
        self.depth = 0

    @abstractmethod
    def inner_script(self) -> Node: ...

    def peek(self, ahead: int = 0) -> str:
        return self.text[self.at + ahead] if self.at + ahead < self.stop else ""

    def sees(self, prefix: str | tuple[str, ...]) -> bool:
        return self.text.startswith(prefix, self.at, self.stop)

    def match(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        return pattern.match(self.text, self.at, self.stop)

    def finish(self, node: Node, closer: str = "") -> Node:
        self.at += len(closer)
        node.end = self.at
        return node

    def unclosed(self, opener: str, start: int) -> BashSyntaxError:
        return BashSyntaxError(f"{opener} is never closed", start, unfinished=self.stop == len(self.text))

    def descend(self) -> None:
        self.depth += 1
        if self.depth > limits.NESTING:
            raise BashSyntaxError(f"commands are nested past the limit of {limits.NESTING} levels", self.at)

    def word(self, *, regex: bool = False) -> Node:
        """Read one word, which may be empty. On the right of `=~`, brackets and bars belong to it."""
        node = Node("word", self.at)
        while char := self.peek():
            if plain := self.match(PLAIN):
                node.children.append(self.literal(plain[0], len(plain[0])))
            elif self.sees(("<(", ">(")):
                node.children.append(self.substitution(char + "("))
            elif char == "(" and (regex or (self.at > node.start and self.text[self.at - 1] in "?*+@!")):
                node.children += [self.literal("(", 1), *self.parts_until(")", opener="("), self.literal(")", 1)]
            elif char in METACHARACTERS and not (regex and char == "|"):
                break
            else:
                node.children.append(self.part())
        return self.finish(node)

    def literal(self, value: str, length: int) -> Node:
        self.at += length
        return Node("literal", self.at - length, self.at, value=value)

    def part(self) -> Node:
        """Read a quote, an escape, an expansion, or else one character."""
        start, char = self.at, self.peek()
        if char == "\\":
            if self.text[start:] in ("\\", "\\\n"):
                raise BashSyntaxError("the last line ends with a backslash", start, unfinished=True)
            return self.literal(self.peek(1).replace("\n", ""), 1 + len(self.peek(1)))
        if char == "'":
            if (end := self.text.find("'", start + 1, self.stop)) < 0:
                raise self.unclosed("the quote '", start)
            self.at = end + 1
            return Node("single", start, self.at, value=self.text[start + 1 : end])
        if self.sees("$'"):
            if not (ansi := self.match(ANSI)):
                raise self.unclosed("the quote $'", start)
            self.at = ansi.end()
            return Node("ansi", start, self.at, value=ansi[1])
        if self.sees(('"', '$"')):
            self.at += 2 if char == "$" else 1
            node = Node("double", start, children=self.quoted_parts('"'))
            if not self.peek():
                raise self.unclosed('the quote "', start)
            return self.finish(node, '"')
        return self.expansion()

    def quoted_parts(self, quote: str) -> list[Node]:
        """Read the inside of double quotes, or with no `quote`, of a heredoc."""
        parts = []
        while (char := self.peek()) and char != quote:
            if plain := self.match(QUOTED_PLAIN):
                parts.append(self.literal(plain[0], len(plain[0])))
            elif char == "\\" and self.peek(1) and self.peek(1) in "\\$`\n" + quote:
                parts.append(self.literal(self.peek(1).replace("\n", ""), 2))
            else:
                parts.append(self.expansion())
        return parts

    def parts_until(self, closer: str, *, opener: str) -> list[Node]:
        """Read up to the `closer` that balances an `opener` just read."""
        start, parts, level = self.at, [], 0
        while (char := self.peek()) != closer or level:
            if not char:
                raise self.unclosed(opener, start - 1)
            level += (char == opener) - (char == closer)
            parts.append(self.part())
        return parts

    def expansion(self) -> Node:
        start = self.at
        self.descend()
        if self.sees("$((") and self.is_arithmetic(start + 1):
            node = self.arithmetic("$((")
        elif self.sees("$("):
            node = self.substitution("$(")
        elif self.sees("${"):
            node = self.parameter()
        elif self.sees("`"):
            node = self.backticks()
        elif short := self.match(SHORT_PARAMETER):
            node = self.finish(Node("parameter", start, value=short[1]), short[0])
        else:
            node = self.literal(self.peek(), 1)
        self.depth -= 1
        return node

    def parameter(self) -> Node:
        head = self.match(BRACED_PARAMETER)
        assert head  # all of the pattern after `${` is optional
        node = Node("parameter", self.at, value=head[1] or "")
        self.at = head.end()
        if node.value and self.sees("["):
            self.at += 1
            node.children += self.parts_until("]", opener="[")
            self.at += 1
            node.value = self.text[head.start(1) : self.at]
        node.operator = operator[0] if (operator := self.match(PARAMETER_OPERATOR)) else ""
        self.at += len(node.operator)
        while (char := self.peek()) != "}":
            if not char:
                raise self.unclosed("${", node.start)
            node.children.append(self.part())
        return self.finish(node, "}")

    def substitution(self, opener: str) -> Node:
        node = Node("substitution", self.at, operator=opener)
        self.at += len(opener)
        node.children.append(self.inner_script())
        if not self.peek():
            raise self.unclosed(opener, node.start)
        if not self.sees(")"):
            raise BashSyntaxError(f"{opener} is not closed by )", self.at)
        return self.finish(node, ")")

    def backticks(self) -> Node:
        node = Node("substitution", self.at, operator="`")
        if not (whole := self.match(BACKTICKS)):
            raise self.unclosed("the backtick", self.at)
        # Bash removes one level of these escapes before it parses, so no offsets fit what it would run.
        if not re.search(r'\\[\\`$"]', whole[1]):
            outer_stop, self.stop = self.stop, whole.end(1)
            self.at += 1
            node.children.append(self.inner_script())
            if self.peek():
                raise BashSyntaxError("the command between backticks is not complete", self.at)
            self.stop = outer_stop
        self.at = whole.end()
        return self.finish(node)

    def is_arithmetic(self, start: int) -> bool:
        """Whether the `((` at `start` ends with `))`. If not, it opens two subshells."""
        level = 0
        for offset in range(start + 1, self.stop):
            level += (self.text[offset] == "(") - (self.text[offset] == ")")
            if level == 0:
                return self.text.startswith("))", offset, self.stop)
        return True

    def arithmetic(self, opener: str) -> Node:
        node, level = Node("arithmetic", self.at), 0
        self.at += len(opener)
        while level or not self.sees("))"):
            if not (char := self.peek()):
                raise self.unclosed(opener, node.start)
            if word := self.match(ARITHMETIC_WORD):
                kind = "name" if word[0].isidentifier() else "literal"
                node.children.append(self.finish(Node(kind, self.at, value=word[0]), word[0]))
            else:
                level += (char == "(") - (char == ")")
                node.children.append(self.part())
        return self.finish(node, "))")
