"""Finds the blanks of Python code, and fills them so that a value is never code."""

import re
from collections.abc import Iterator, Sequence

from doctorial.plan import blanks
from doctorial.plan.blanks import NO_OFFERS, Offers
from doctorial.plan.model import Value
from doctorial.plan.placeholders import PLAIN_VALUE, Placeholder, carrier, find_text_blanks
from doctorial.syntax.edits import Edits

# Python's own tokenizer gives up on a bare `<your model>`, and the page's Python may be newer than ours.
STRING_OR_COMMENT = re.compile(
    r"""#[^\n]*|(?:\b(?P<prefix>[rRbBuUfFtT]{1,2}))?(?P<quote>'{3}|"{3}|(?P<short>['"]))"""
    r"""(?P<inside>(?:\\[\s\S]|(?!(?P=quote))(?(short)[^\\\n]|[^\\]))*+)(?P=quote)"""
)
BEFORE_A_VALUE = re.compile(r"(?:[=(\[{,:]|\b(?:return|in))\s*\Z")
NUMBER_OR_CONSTANT = re.compile(r"-?(?:0|[1-9]\d*)(?:\.\d+)?(?:e-?\d+)?|True|False|None", re.ASCII)
NAMED_TEXT = re.compile(r"""(\w+)(?:["']\]?)?\s*(?::\s*str\s*=|=|:)\s*["']([^"'\\\n]+)["']""")


def find_python_blanks(text: str, offers: Offers = NO_OFFERS) -> list[Placeholder]:
    """Those in strings, and those that stand where a value would. Names, comments and f-strings' fields are code."""
    pieces = list(STRING_OR_COMMENT.finditer(text))
    found = []
    for blank in find_text_blanks(text, offers):
        spelling, piece = text[blank.start : blank.end], _around(blank, pieces)
        if not piece:
            is_value = BEFORE_A_VALUE.search(text[max(0, blank.start - 200) : blank.start])
            if is_value and (spelling[0] == "<" or re.fullmatch(blanks.SPELLED_OUT, spelling)):
                found.append(blank._replace(is_optional=spelling[0] != "<"))
        elif piece["quote"] and piece.start("inside") <= blank.start and blank.end <= piece.end("inside"):
            if _is_a_field(blank, piece):
                continue
            # Braces are most often for `format`, and a long string is most often a docstring or a prompt.
            may_be_text = spelling[0] in "{[" or not piece["short"]
            found.append(blank._replace(is_optional=blank.is_optional or may_be_text))
    return found


def fill_python(text: str, fillings: Sequence[tuple[Placeholder, Value]]) -> tuple[str, set[str]]:
    """The filled code, with as many lines as before, and the names of the values that it needs carried."""
    pieces, edits, carried = list(STRING_OR_COMMENT.finditer(text)), Edits(text), set()
    for blank, value in fillings:
        is_plain = bool(value.text and not value.secrets and PLAIN_VALUE.fullmatch(value.text))
        if is_plain and text[blank.start - 1 : blank.start] != "\\":
            new = value.text or ""
        else:
            carried.add(value.name)
            new = mark_of(value.name)
        if not _around(blank, pieces) and not NUMBER_OR_CONSTANT.fullmatch(new):
            new = f'"{new}"'
        edits.replace(blank.start, blank.end, new)
    return edits.apply(), carried


def mark_of(name: str) -> str:
    """What stands in a string for a carried value. The interpreter puts that in once it has parsed the code."""
    return f"<{carrier(name)}>"


def named_texts(text: str) -> Iterator[tuple[str, str]]:
    """Each string that is given a name, as in `token="..."` and `os.environ["KEY"] = "..."`."""
    return ((found[1], found[2]) for found in NAMED_TEXT.finditer(text))


def _around(blank: Placeholder, pieces: Sequence[re.Match[str]]) -> re.Match[str] | None:
    return next((piece for piece in pieces if piece.start() < blank.end and blank.start < piece.end()), None)


def _is_a_field(blank: Placeholder, string: re.Match[str]) -> bool:
    before = string.string[string.start("inside") : blank.start + 1]
    return bool(re.search("[fFtT]", string["prefix"] or "")) and before.count("{") > before.count("}")
