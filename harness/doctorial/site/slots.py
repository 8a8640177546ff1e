"""The places in a block that take a reader's values, each with the quoting that it needs. site.js fills them."""

import re
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace

from doctorial.errors import Refusal
from doctorial.pages.model import SHELL_LANGUAGES, Block, Line, join_lines
from doctorial.plan.blanks import NO_OFFERS, Offers
from doctorial.plan.filling import is_literal
from doctorial.plan.placeholders import Placeholder, find_blanks, find_text_blanks
from doctorial.plan.python_blanks import find_python_blanks
from doctorial.plan.statements import split_console
from doctorial.syntax import Node

SHOWN_AS_SOURCE = frozenset({"markdown", "md"})  # an example of a page keeps its placeholders


@dataclass(frozen=True)
class Slot:
    """Its bounds count only the characters that are not white space, which renderers change."""

    start: int
    end: int
    names: tuple[str, ...]
    text: str
    # bare, joined (bare, and quoted even when plain), single, ansi, double, double-joined, heredoc,
    # verbatim (a quoted heredoc), text (no shell reads it), plain, number, or never
    quoting: str
    delimiter: str = ""  # of the heredoc around it


def slots_of(block: Block, literals: set[str], offers: Offers = NO_OFFERS) -> list[Slot]:
    """`literals` are names whose `export NAME=literal` takes a value too. Each is removed at its first one."""
    if block.language in SHOWN_AS_SOURCE:
        return []
    if block.is_python:
        return list(_text_slots(block, block.lines, offers, find_python_blanks))
    if _is_text(block) or not (block.has_prompts or block.language in SHELL_LANGUAGES):
        return list(_text_slots(block, block.lines, offers))
    if not block.has_prompts:
        return list(_shell_slots(block, block.lines, literals, offers))
    return [
        slot
        for commands, printed in _exchanges(block)
        for slot in (*_shell_slots(block, commands, literals, offers), *_text_slots(block, printed, offers))
    ]


def console_commands(block: Block, slots: Sequence[Slot]) -> tuple[str, list[Slot]] | None:
    """The commands of a console block, without prompts or output, and those of `slots` that stand in them."""
    if not block.has_prompts or _is_text(block):
        return None
    exchanges = _exchanges(block)
    bare = replace(block, lines=tuple(line for commands, _ in exchanges for line in commands))
    literals = {slot.names[0] for slot in slots if not slot.text.startswith("<")}
    found = [slot for commands, _ in exchanges for slot in _shell_slots(bare, commands, literals, NO_OFFERS)]
    found = [slot for slot in found if any(slot.names == shown.names for shown in slots)]
    return (bare.text, found) if exchanges else None


def without_spaces(text: str) -> str:
    return "".join(text.split())


def _is_text(block: Block) -> bool:
    """Whether its tag says that no shell reads it, whatever its language."""
    return bool(block.tags and (block.tags.file or block.tags.role == "expect"))


def _exchanges(block: Block) -> list[tuple[list[Line], list[Line]]]:
    try:
        return split_console(block.lines)
    except Refusal:
        return []


def _text_slots(
    block: Block,
    lines: Sequence[Line],
    offers: Offers,
    find: Callable[[str, Offers], list[Placeholder]] = find_text_blanks,
) -> Iterator[Slot]:
    text = join_lines(lines)
    for found in find(text, offers):
        if not is_literal(spelling := text[found.start : found.end], block.tags):
            yield Slot(*_bounds(block, lines, text, found.start, found.end), found.names, spelling, "text")


def _shell_slots(block: Block, lines: Sequence[Line], literals: set[str], offers: Offers) -> Iterator[Slot]:
    text = join_lines(lines)
    tree, blanks = find_blanks(text, offers)
    placeholders = [one for one in blanks if not (one.is_optional or is_literal(text[one.start : one.end], block.tags))]
    placeholders += _literals(text, tree, placeholders, literals)
    literals -= {name for found in placeholders for name in found.names[:1]}
    for found in sorted(placeholders, key=lambda found: found.start):
        around = [node for node in tree.walk() if node.start <= found.start < node.end]
        heredocs = [node.value for node in around if node.kind == "heredoc"]
        bounds = _bounds(block, lines, text, found.start, found.end)
        quoting = _quoting(text, found, around) if len(heredocs) < 2 else "never"
        yield Slot(*bounds, found.names, text[found.start : found.end], quoting, "".join(heredocs))


def _literals(text: str, tree: Node, taken: Sequence[Placeholder], names: Collection[str]) -> list[Placeholder]:
    found = {}
    for command in (node for node in tree.walk() if names and node.program == "export"):
        for assignment in command.of_kind("assignment"):
            name, word = assignment.value, assignment.children[0]
            is_free = not any(word.start <= other.start < word.end for other in taken)
            is_plain = text[assignment.start : word.start] == f"{name}=" and "\n" not in text[word.start : word.end]
            if name in names and name not in found and word.literal and is_free and is_plain:
                found[name] = Placeholder(word.start, word.end, (name,))
    return list(found.values())


def _quoting(text: str, placeholder: Placeholder, around: Sequence[Node]) -> str:
    context, before = placeholder.context, text[max(0, placeholder.start - 200) : placeholder.start]
    kind = context.kind if context and context.kind != "substitution" else "bare"
    if any(node.kind in ("arithmetic", "calculation") for node in around):
        return "number"
    if kind == "heredoc" and context and context.operator:
        kind = "verbatim"
    extends_name = re.search(r"\$\w+\Z", before)
    if kind not in ("single", "verbatim") and before.endswith(("\\", "$")):
        return "never"
    if any(node.kind == "parameter" or (node.kind, node.operator) == ("substitution", "`") for node in around):
        return "never" if extends_name else "plain"  # quotes nest there by rules of their own
    if kind == "bare" and (extends_name or before.endswith("~") or text.startswith(("<", ">"), placeholder.end)):
        return "joined"
    return {"double": "double-joined", "heredoc": "never"}.get(kind, kind) if extends_name else kind


def _bounds(block: Block, lines: Sequence[Line], text: str, start: int, end: int) -> tuple[int, int]:
    """Counted back from the line's end, since a console block's prompts are not in `text`."""
    line = lines[text.count("\n", 0, start)]
    at = next(at for at, other in enumerate(block.lines) if other[1:] == line[1:])
    line_end = sum(len(without_spaces(other.text)) for other in block.lines[: at + 1])
    first = line_end - len(without_spaces(text[start : text.index("\n", start)]))
    return first, first + len(without_spaces(text[start:end]))
