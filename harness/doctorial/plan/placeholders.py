"""Finds placeholders in bash, and fills them so that a value is always text."""

import hashlib
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from doctorial.plan import blanks
from doctorial.plan.blanks import CAPITALS as CAPITALS
from doctorial.plan.blanks import NO_OFFERS, Offers
from doctorial.plan.model import Value
from doctorial.syntax import Node, parse_until_error
from doctorial.syntax.edits import Edits

PLACEHOLDER = re.compile(
    r"""(?:\bexport[ \t]+(?P<exported>[A-Za-z_]\w*)=["']?|(?<![^\s;])(?P<assigned>[A-Za-z_]\w*)=)"""
    r"""(?P<words><(?:[^<>\n(][^<>\n]*)?>)(?=["']?(?:[\s;&]|$))"""
    r"|(?<!<)(?P<capitals><[A-Z][A-Z0-9_]*>)",
    re.ASCII,
)
# What a reader could type anywhere, with or without quotes, and get the same text.
PLAIN_VALUE = re.compile(r"[\w@%+:./-]+", re.ASCII)
QUOTES = ("single", "ansi", "double", "heredoc")
QUOTING = (*QUOTES, "arithmetic", "substitution")
FILLED_DELIMITER = "DOCTORIAL_END"


class Placeholder(NamedTuple):
    start: int
    end: int
    names: tuple[str, ...]  # `export LOCATION=<ZONE>` takes LOCATION, or else ZONE. A nameless one has its text.
    context: Node | None = None  # the innermost quoting around it
    is_optional: bool = False  # it is text unless a value is given for it


def variable_of(name: str) -> str:
    """A shell variable for a value, whose name may be a blank's text."""
    if name.isascii() and name.isidentifier():
        return name
    digest = hashlib.sha256(name.encode(errors="surrogateescape")).hexdigest()[:8]
    return "_".join(["BLANK", *re.findall(r"[A-Z0-9]+", name.upper()), digest])


def carrier(name: str) -> str:
    """The variable that holds a value which must not be written into a command."""
    return f"__doctorial_value_{variable_of(name)}"


def blank_out(text: str, offers: Offers = NO_OFFERS) -> str:
    """The text with a harmless word of the same length for each blank that bash would misread, so that it parses."""

    def blank(match: re.Match[str]) -> str:
        start, end = match.span("words" if match["words"] else "capitals")
        return text[match.start() : start] + "%" * (end - start)

    if "<" not in text and not offers.keys and not re.search(blanks.LIKE_A_VARIABLE, text):
        return text
    edits = Edits(PLACEHOLDER.sub(blank, text))
    for one in blanks.candidates(text, offers):
        is_heredoc = one.text.startswith("<<") and not blanks.must_be_filled(one, text, offers, is_bare=True)
        if (one.text[0] in "<$" and not is_heredoc) or one.text in offers.keys:
            edits.replace(one.start, one.end, "%" * len(one.text))
    return edits.apply()


def find_placeholders(text: str) -> tuple[Node, list[Placeholder]]:
    """The tree of `text`, as far as it parses, and its blanks that have the name of a variable."""
    tree, found = find_blanks(text)
    spans = {one.span("words" if one["words"] else "capitals") for one in PLACEHOLDER.finditer(text)}
    return tree, [
        one for one in found if (one.start, one.end) in spans and one.names[0].isidentifier() and not one.is_optional
    ]


def find_blanks(text: str, offers: Offers = NO_OFFERS) -> tuple[Node, list[Placeholder]]:
    """The tree of `text`, as far as it parses, and its blanks of every spelling outside comments."""
    tree, _ = parse_until_error(blank_out(text, offers))
    candidates = blanks.candidates(text, offers)
    if not candidates and "<" not in text:
        return tree, []
    nodes = list(tree.walk())
    found = list(_placeholders(text, nodes))
    free = [one for one in candidates if not any(one.start < other.end and other.start < one.end for other in found)]
    found += filter(None, (_other_blank(one, text, nodes, offers) for one in free))
    return tree, sorted(found, key=lambda one: one.start)


def find_text_blanks(text: str, offers: Offers = NO_OFFERS) -> list[Placeholder]:
    """The blanks of text that no shell reads, such as a file's."""
    found = []
    for one in blanks.candidates(text, offers):
        named = CAPITALS.fullmatch(one.text)
        is_text = named and blanks.is_text_after_all(one.text, one.before, text)
        is_needed = not is_text and blanks.must_be_filled(one, text, offers, is_bare=False)
        if named or is_needed or blanks.takes_given_value(one, offers):
            found.append(Placeholder(one.start, one.end, (named[1] if named else one.text,), None, not is_needed))
    taken = [range(one.start, one.end) for one in found]
    nested = (one for one in CAPITALS.finditer(text) if not any(one.start() in span for span in taken))
    found += [Placeholder(*one.span(), (one[1],), None, is_optional=True) for one in nested]
    return sorted(found, key=lambda one: one.start)


def _placeholders(text: str, nodes: Sequence[Node]) -> Iterator[Placeholder]:
    assignments = {node.start for node in nodes if node.kind == "assignment"}
    for match in PLACEHOLDER.finditer(text):
        start, end = match.span("words" if match["words"] else "capitals")
        target = "exported" if match["exported"] else "assigned"
        names = [match[target]] if match[target] and match.start(target) in assignments else []
        names += [inner[1]] if (inner := CAPITALS.fullmatch(text, start, end)) else []
        is_code, context = _place(start, nodes)
        if names and is_code:
            is_quoted = context is not None and context.kind in QUOTES
            is_text = is_quoted and blanks.is_text_after_all(text[start:end], text[max(0, start - 40) : start], text)
            yield Placeholder(start, end, tuple(dict.fromkeys(names)), context, is_text)


def _other_blank(one: blanks.Candidate, text: str, nodes: Sequence[Node], offers: Offers) -> Placeholder | None:
    is_given = blanks.takes_given_value(one, offers)
    if_bare, if_quoted = (blanks.must_be_filled(one, text, offers, is_bare=is_bare) for is_bare in (True, False))
    is_code, context = _place(one.start, nodes) if is_given or if_bare or if_quoted else (False, None)
    if not is_code:
        return None
    kind = context.kind if context else "substitution"
    if kind == "arithmetic" or not (if_quoted if kind in QUOTES else if_bare):
        return Placeholder(one.start, one.end, (one.text,), context, is_optional=True) if is_given else None
    for assignment in (node for node in nodes if node.kind == "assignment" and node.start < one.start < node.end):
        value = text[assignment.children[0].start : assignment.end]
        if value in (one.text, f'"{one.text}"', f"'{one.text}'", f"#{one.text}"):
            return Placeholder(one.start - value.startswith("#"), one.end, (assignment.value,), context)
    return Placeholder(one.start, one.end, (one.text,), context)


def _place(at: int, nodes: Sequence[Node]) -> tuple[bool, Node | None]:
    """Whether this offset is in a word of a command, and the innermost quoting around it."""
    around = [node for node in nodes if node.start <= at < node.end]
    is_code = not around[-1].children and around[-1].kind in ("literal", "single", "ansi", "substitution")
    return is_code, next((node for node in reversed(around) if node.kind in QUOTING), None)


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
        and not value.secrets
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
