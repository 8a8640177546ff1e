"""What the steps of a page and of its prerequisites need."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from posixpath import basename

from doctorial.checks.reading.source import Source, typed_lines
from doctorial.commands.programs import AMBIENT
from doctorial.commands.script import HOLE
from doctorial.commands.shell import Scope, Shell
from doctorial.commands.words import Word
from doctorial.gate.dependence import mentions, packages
from doctorial.gate.dependence.commands import CommandReader, text_needs
from doctorial.gate.dependence.needs import Need
from doctorial.gate.dependence.tree import Tree, inside
from doctorial.pages import Block, Page
from doctorial.plan.model import installed_for, starting_place
from doctorial.plan.python_blanks import find_python_blanks
from doctorial.plan.python_sessions import code_of
from doctorial.plan.variants import choose_tabs, is_shown
from doctorial.syntax import Node


@dataclass
class _PageShell(Shell):
    """A given value may take the place of the page's own, so neither is certain."""

    given: Mapping[str, str] = field(default_factory=dict)

    def assign(self, node: Node, value: Word, scope: Scope, *, is_exported: bool) -> None:
        super().assign(node, value, scope, is_exported=is_exported)
        if node.value in self.given:
            self.forget_value(node.value, value.at)


def page_needs(tree: Tree, chain: Sequence[Page], given: Mapping[str, str]) -> Iterator[Need]:
    """`chain` is the required pages and then the page. `given` are the values of the profile and the command line."""
    for line in installed_for(chain):
        yield from packages.declared_needs(tree, line.text)
    source, start = Source(), (inside(tree.root, starting_place(chain).folder),)
    steps = [block for page in chain for block in page.blocks if _is_step(block)]
    scripts = [(block, source.read(lines, block)) for block in steps for lines in typed_lines(block)]
    given = {**given, **{name: text for page in chain for name, text in page.front_matter.values.items()}}
    declared = {name: variable for page in chain for name, variable in page.front_matter.variables.items()}
    from_outside: set[str] = set()
    for choice in choose_tabs(steps):
        shell = _PageShell(given=given)
        for block, script in scripts:
            if is_shown(block.tabs, choice):
                shell.follow(Scope(script))
        from_outside |= {read.name for read in shell.reads if not read.is_set and not AMBIENT.fullmatch(read.name)}
        written: dict[str, str] = {}
        for block in (block for block in steps if is_shown(block.tabs, choice)):
            if block.tags and block.tags.file:
                name = basename(block.tags.file)
                written[name] = written.get(name, "") + block.text
        yield from CommandReader(tree, start, lambda at: source.line(at).place, written=written).needs(shell)
        if code := "".join(_python_of(block) for block in steps if block.is_python and is_shown(block.tabs, choice)):
            has_moved = any(call.program in ("cd", "pushd") for call in shell.calls)
            yield from text_needs(tree, code, () if has_moved else start, "", "python")
    # Each of these left a hole in some command, and may be a path.
    spelt = "".join(block.text for block in steps).casefold().replace("-", "_").replace(" ", "_")
    used = [text for name, text in given.items() if name.casefold().replace("-", "_").replace(" ", "_") in spelt]
    used += [os.environ[name] for name in sorted(from_outside & os.environ.keys())]
    for text in (*used, *(variable.default for variable in declared.values() if variable.default)):
        yield from mentions.named(tree, text, start)
        yield from mentions.mentioned(tree, text, start)


def _python_of(block: Block) -> str:
    code = code_of(block)
    for blank in reversed(find_python_blanks(code)):
        code = code[: blank.start] + HOLE + code[blank.end :]
    return code


def _is_step(block: Block) -> bool:
    return bool(block.tags and block.tags.role != "expect" and not block.tags.skip)
