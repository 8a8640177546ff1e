"""Finds the tokens and keys that their own shape gives away, such as `hf_...` or a PEM private key."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

SHORTEST, LONGEST = 16, 8192  # of what follows a prefix. The second bounds what a stream holds back.
LETTERS, URL_SAFE, DOTTED = "A-Za-z0-9", r"A-Za-z0-9_\-", r"A-Za-z0-9_.\-"


class Find(NamedTuple):
    start: int
    end: int
    is_secret: bool
    is_open: bool  # more text could lengthen it, or change whether it is secret


class Shape(NamedTuple):
    prefixes: tuple[str, ...]
    alphabet: str  # of what follows the prefix
    form: str  # what all of that must be


SHAPES = {
    "Hugging Face": Shape(("hf_", "api_org_"), LETTERS, r"(?=.*[A-Z]).{30,}"),
    "Hugging Face OAuth": Shape(("hf_oauth_", "hf_jwt_"), DOTTED, r"(?=.*[A-Z]).{30,}"),
    "GitHub": Shape(("ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_"), URL_SAFE, r".{30,}"),
    "GitLab": Shape(("glpat-",), DOTTED, r".{20,}"),
    "Google API key": Shape(("AIza",), URL_SAFE, r".{30,}"),
    "Google OAuth": Shape(("ya29.", "GOCSPX-", "1//0"), DOTTED, r"(?=.*[A-Z]).{20,}"),
    "OpenAI and Anthropic": Shape(("sk-",), URL_SAFE, r"(?=.*[A-Z]).{32,}|(?:or-v1-)?[0-9a-f]{32,}"),
    "AWS": Shape(("AKIA", "ASIA"), LETTERS, r"[A-Z0-9]{16}"),
    "Slack": Shape(("xoxb-", "xoxp-", "xoxa-", "xoxe-", "xoxr-", "xoxs-", "xapp-"), URL_SAFE, r"\d.{15,}"),
    "Slack webhook": Shape(("hooks.slack.com/services/",), f"{LETTERS}/", r".{40,}"),
    "Weights & Biases": Shape(("wandb_v1_",), URL_SAFE, r".{30,}"),
    "PyPI": Shape(("pypi-AgE",), URL_SAFE, r".{50,}"),
    "npm": Shape(("npm_",), LETTERS, r".{36}"),
    "JSON Web Token": Shape(("eyJ",), DOTTED, r"[^.]{8,}\.[^.]{8,}\..{8,}"),
}
_BY_PREFIX = {prefix: shape for shape in SHAPES.values() for prefix in shape.prefixes}
_PARTIAL_PREFIXES = {prefix[:length] for prefix in _BY_PREFIX for length in range(1, len(prefix))}
_LONGEST_PREFIX = max(map(len, _BY_PREFIX))
# A token starts a word. An escape may stand before it, as in "line\nhf_..." or token%3Dhf_...
_STARTS_WORD = r"(?:(?<![A-Za-z0-9])|(?<=\\[nrt])|(?<=%[0-9A-F]{2}))"

KEY_HEADER = r"-----BEGIN [A-Z0-9 ]{0,20}PRIVATE KEY(?: BLOCK)?-----"
KEY_FOOTER = "-----END"
# Between two lines of a key there may be a log's own prefix, or the headers of an encrypted key.
KEY_GAP, KEY_LINE = 200, 32
_GAP = rf"(?s:(?!{KEY_FOOTER}).){{0,{KEY_GAP}}}?"
_KEY = rf"{KEY_HEADER}((?:{_GAP}[A-Za-z0-9+/=]{{{KEY_LINE},{LONGEST}}}+){{0,400}}+)({_GAP}(?={KEY_FOOTER}))?"


def words_in(text: str, words: Iterable[str]) -> list[str]:
    """Those that `text` holds. A long log lacks most letters, and one is far quicker to look for than a word."""
    if len(text) > LONGEST:
        words = [word for word in words if all(letter in text for letter in word)]
    return [word for word in words if word in text]


def find_shapes(text: str) -> Iterator[Find]:
    """Patterns are compiled when text first holds their prefix, which is also far quicker to look for."""
    for prefix in words_in(text, _BY_PREFIX):
        yield from _tokens(text, prefix, _BY_PREFIX[prefix])
    if "PRIVATE KEY" in text:
        yield from _private_keys(text)


def shapes_in(text: str) -> list[str]:
    return [text[find.start : find.end] for find in find_shapes(text) if find.is_secret]


def start_of_partial_prefix(text: str) -> int:
    """Where the text ends with the first letters of a prefix, or else its length."""
    starts = range(max(0, len(text) - _LONGEST_PREFIX), len(text))
    return next((at for at in starts if text[at:] in _PARTIAL_PREFIXES and _starts_word(text, at)), len(text))


def _starts_word(text: str, at: int) -> bool:
    return bool(re.compile(_STARTS_WORD).match(text, at))


def _tokens(text: str, prefix: str, shape: Shape) -> Iterator[Find]:
    rest = rf"[{shape.alphabet}]{{{SHORTEST},{LONGEST}}}+|[{shape.alphabet}]*+\Z"
    for found in re.finditer(f"{re.escape(prefix)}(?=({rest}))", text):
        if _starts_word(text, found.start()):
            body = found[1].rstrip(".")
            is_secret = bool(re.fullmatch(shape.form, body)) and not _is_example(body)
            yield Find(found.start(), found.end() + len(body), is_secret, found.end(1) == len(text))


def _is_example(body: str) -> bool:
    """As in `hf_XXXX...` or `sk-YOUR_OPENAI_API_KEY_GOES_HERE_PLEASE`."""
    return bool(re.search(r"(?i:x{12})|EXAMPLE$|^(?i:your[-_])", body))


def _private_keys(text: str) -> Iterator[Find]:
    """Each line between the header and the footer, or up to where a key was cut short."""
    for found in re.finditer(_KEY, text):
        if found[2] is None and len(text) - found.end() < KEY_GAP + KEY_LINE:
            yield Find(found.start(), len(text), is_secret=False, is_open=True)
        if found[1]:
            for line in re.compile(r"\S(?:[^\r\n]*\S)?").finditer(text, found.start(1), found.end()):
                yield Find(*line.span(), is_secret=True, is_open=False)
