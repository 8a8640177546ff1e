"""A block as the operators see it: its text, and its commands, with those inside quoted commands."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from posixpath import basename

from doctorial.commands.nested import quoted_scripts
from doctorial.commands.programs import starts_like_command
from doctorial.commands.words import as_written
from doctorial.commands.wrappers import Unwrapped, unwrap
from doctorial.pages.model import SHELL_LANGUAGES, Block
from doctorial.plan.placeholders import blank_out
from doctorial.plan.statements import split_console
from doctorial.syntax import Node, parse_until_error
from doctorial.tools import TOOLS

YAML_START = re.compile(r"\s*(?:#.*\s*|---\s*)*[\w.-]+:\s")


@dataclass(frozen=True)
class Command:
    node: Node
    words: list[Node]
    texts: list[str]  # of the words, as they are spelt
    unwrapped: Unwrapped
    launchers: tuple[str, ...]  # the programs in whose arguments it is quoted, outermost first

    @property
    def program(self) -> str:
        return self.unwrapped.program

    @property
    def is_on_cluster(self) -> bool:
        """Whether its arguments name things on a cluster. Elsewhere, an absolute path is one of this machine."""
        return any(map(_reaches_cluster, self.launchers or (self.program,)))


class ParsedBlock:
    """Every offset is one of `text`, at any depth of quoting."""

    def __init__(self, block: Block) -> None:
        assert block.tags
        self.text = block.text
        file = basename(block.tags.file or "").lower()
        is_dockerfile = block.language in ("dockerfile", "docker") or "dockerfile" in file
        self.is_typed = not file and not block.is_python
        self.trees: list[Node] = []
        self.commands: list[Command] = []
        self.yaml: list[range] = []
        if file and (block.language in ("yaml", "yml") or file.endswith((".yaml", ".yml"))):
            self.yaml.append(range(len(self.text)))
        elif self.is_typed or is_dockerfile or block.language in SHELL_LANGUAGES:  # a Dockerfile parses as bash
            is_console = self.is_typed and block.has_prompts
            self._read(blank_out(_without_output(block) if is_console else self.text), ())

    def nodes(self, *kinds: str) -> Iterator[Node]:
        return (node for tree in self.trees for node in tree.walk() if node.kind in kinds)

    def _read(self, code: str, launchers: tuple[str, ...]) -> None:
        self.trees.append(tree := parse_until_error(code)[0])
        for node in tree.walk():
            if node.kind == "heredoc" and YAML_START.match(code, node.start, node.end):
                self.yaml.append(range(node.start, node.end))
            elif node.kind == "command":
                words = node.of_kind("word")
                plain = [as_written(word, code) for word in words]
                texts = [self.text[word.start : word.end] for word in words]
                self.commands.append(command := Command(node, words, texts, unwrap(plain), launchers))
                for quotes in _quoted_commands(command, plain, code):
                    inside = code[quotes.start + 1 : quotes.end - 1]
                    if quotes.kind == "double":  # the outer shell takes these escapes away
                        inside = inside.replace('\\"', "%%").replace("\\$", "%$")
                    self._read(" " * (quotes.start + 1) + inside, (*launchers, command.program))


def _reaches_cluster(program: str) -> bool:
    return program in TOOLS and bool(TOOLS[program].deletes or TOOLS[program].remote.quotes_script)


def _quoted_commands(command: Command, plain: list[str], code: str) -> Iterator[Node]:
    """The strings that a shell will read: those among its arguments, and commands that are kept in a variable."""
    start = command.unwrapped.start
    values = [(assignment.children[0], False) for assignment in command.node.of_kind("assignment")]
    values += [(command.words[start + found.word], True) for found in quoted_scripts(command.program, plain[start:])]
    for word, is_sure in values:
        for quotes in word.children[-1:]:
            inside = code[quotes.start + 1 : quotes.end - 1]
            if quotes.kind in ("single", "double") and (is_sure or (" " in inside and starts_like_command(inside))):
                yield quotes


def _without_output(block: Block) -> str:
    """A console block's text with spaces in place of its prompts and output."""
    typed = {line[1:]: line.text for commands, _ in split_console(block.lines) for line in commands}
    return "".join(f"{typed.get(line[1:], '').rjust(len(line.text))}\n" for line in block.lines)
