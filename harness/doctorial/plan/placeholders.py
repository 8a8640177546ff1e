"""Finds placeholders in bash, and fills them so that a value is always text."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from doctorial.plan.model import Value
from doctorial.syntax import Node, parse_until_error
from doctorial.syntax.edits import Edits

CAPITALS = re.compile(r"<([A-Z][A-Z0-9_]*)>")
PLACEHOLDER = re.compile(
    r"""(?:\bexport[ \t]+(?P<exported>[A-Za-z_]\w*)=["']?|(?<![^\s;])(?P<assigned>[A-Za-z_]\w*)=)"""
    r"""(?P<words><[^<>\n(][^<>\n]*>)(?=["']?(?:[\s;&]|$))"""
    r"|(?<!<)(?P<capitals><[A-Z][A-Z0-9_]*>)",
    re.ASCII,
)
# What a reader could type anywhere, with or without quotes, and get the same text.
PLAIN_VALUE = re.compile(r"[\w@%+:./-]+", re.ASCII)
QUOTING = ("single", "ansi", "double", "heredoc", "arithmetic", "substitution")
FILLED_DELIMITER = "DOCTORIAL_END"


class Placeholder(NamedTuple):
    start: int
    end: int
    names: tuple[str, ...]  # `export LOCATION=<ZONE>` takes LOCATION, or else ZONE
    context: Node | None = None  # the innermost quoting around it


def carrier(name: str) -> str:
    """The variable that holds a value which must not be written into a command."""
    return f"__doctorial_value_{name}"


def blank_out(text: str) -> str:
    """The text with a harmless word of the same length for each placeholder, so that it parses."""

    def blank(match: re.Match[str]) -> str:
        start, end = match.span("words" if match["words"] else "capitals")
        return text[match.start() : start] + "%" * (end - start)

    return PLACEHOLDER.sub(blank, text) if "<" in text else text


def find_placeholders(text: str) -> tuple[Node, list[Placeholder]]:
    """The tree of `text`, as far as it parses, and its placeholders outside comments."""
    tree, _ = parse_until_error(blank_out(text))
    return tree, list(_placeholders(text, list(tree.walk()))) if "<" in text else []


def _placeholders(text: str, nodes: Sequence[Node]) -> Iterator[Placeholder]:
    assignments = {node.start for node in nodes if node.kind == "assignment"}
    for match in PLACEHOLDER.finditer(text):
        start, end = match.span("words" if match["words"] else "capitals")
        target = "exported" if match["exported"] else "assigned"
        names = [match[target]] if match[target] and match.start(target) in assignments else []
        names += [inner[1]] if (inner := CAPITALS.fullmatch(text, start, end)) else []
        around = [node for node in nodes if node.start <= start < node.end]
        is_code = not around[-1].children and around[-1].kind in ("literal", "single", "ansi", "substitution")
        if names and is_code:
            context = next((node for node in reversed(around) if node.kind in QUOTING), None)
            yield Placeholder(start, end, tuple(dict.fromkeys(names)), context)


def fill(text: str, tree: Node, fillings: Sequence[tuple[Placeholder, Value]]) -> tuple[str, set[str]]:
    """The filled text, with as many lines as before, and the names of the values that it needs carried."""
    edits, carried = Edits(text), set()
    opened: list[Node] = []
    for placeholder, value in fillings:
        context = placeholder.context
        kept_lines = "\\\n" * text.count("\n", placeholder.start, placeholder.end)  # of a replaced literal
        if _can_be_typed(text, placeholder, value):
            edits.replace(placeholder.start, placeholder.end, f"{kept_lines}{value.text}")
            continue
        carried.add(value.name)
        reference = f"${{{carrier(value.name)}}}"
        quoting = {"single": "'\"{}\"'", "ansi": "'\"{}\"$'", "substitution": '"{}"'}
        spelling = quoting.get(context.kind if context else "substitution", "{}").format(reference)
        in_literal_text = context and (context.kind == "single" or context.operator == "'")
        before = text[: placeholder.start]
        if not in_literal_text and (len(before) - len(before.rstrip("\\"))) % 2:
            spelling = f"\\{spelling}"  # a backslash before it would escape our quote
        elif not in_literal_text and re.search(r"(?<![\\$])\$\Z", before):
            edits.insert(placeholder.start - 1, "\\")
        edits.replace(placeholder.start, placeholder.end, kept_lines + spelling)
        if context and context.kind == "heredoc" and context.operator and not any(context is seen for seen in opened):
            opened.append(context)
    for heredoc in opened:
        _let_expand(heredoc, tree, [placeholder for placeholder, _ in fillings], edits)
    return edits.apply(), carried


def _can_be_typed(text: str, placeholder: Placeholder, value: Value) -> bool:
    context = placeholder.context
    return bool(
        value.text
        and not value.secret
        and PLAIN_VALUE.fullmatch(value.text)
        and not re.search(r"(\$\w*|\\|~)\Z", text[max(0, placeholder.start - 200) : placeholder.start])
        and not text.startswith(("<", ">"), placeholder.end)
        and not (context and context.kind == "heredoc" and value.text in context.value)
    )


def _let_expand(heredoc: Node, tree: Node, placeholders: Sequence[Placeholder], edits: Edits) -> None:
    """Unquote a heredoc so that our variables expand in it, and escape all else that would."""
    redirect = next(node for node in tree.walk() if any(child is heredoc for child in node.children))
    edits.replace(redirect.end - len(redirect.value), redirect.end, FILLED_DELIMITER)
    edits.replace(heredoc.end - len(heredoc.value), heredoc.end, FILLED_DELIMITER)
    for special in re.compile(r"[\\$`]").finditer(edits.text, heredoc.start, heredoc.end - len(heredoc.value)):
        if not any(placeholder.start <= special.start() < placeholder.end for placeholder in placeholders):
            edits.insert(special.start(), "\\")
