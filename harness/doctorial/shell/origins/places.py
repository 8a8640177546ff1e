"""Where a secret stands in a command or a file: after a name, a flag or a header, in a URL, or as a known argument."""

import re
from collections.abc import Collection, Iterator
from functools import lru_cache
from typing import NamedTuple

from doctorial.secrets import DISTINCTIVE_LENGTH, is_secret_name, secrets_in
from doctorial.secrets.names import Hint, hint_of

# In the outline of a command, these stand for the space between two words and for an expansion. `\s` matches the first.
BREAK, HOLE = "\x1f", "\x01"
# What a value is judged as, where it has no name of its own. A password may be short, or a number.
PASSWORD, TOKEN, IF_RANDOM = "password", "token", "key"
NAME = r"[A-Za-z_][\w.-]{0,80}"
NAMES = re.compile(NAME)
# Most patterns are left as text, to be compiled by the few runs that need them.
GAP = r"(?:\s|\\\n)+"
LATER = r"(?:[^\n;|&]|(?<=\\)\n){0,400}?"
VALUE = rf"""(?:"(?P<double>[^"\n{BREAK}]*)"|'(?P<single>[^'\n{BREAK}]*)'|(?P<bare>(?:\$\([^()]*\)|[^\s;&|"'])+))"""
SCHEME = r"(?:(?i:bearer|basic|token) +)?"
ASSIGNED = rf"(?<![\w.$/-])(?P<dashes>-{{0,2}})(?P<name>{NAME})=(?!=)"
FLAG = rf"(?<!\S)(?P<dashes>--)(?P<name>{NAME}){GAP}(?!-)"
SETTING = rf"(?:config(?:ure)?{GAP}set|--env[-_]vars){GAP}\S*?(?P<name>{NAME}){GAP}(?!-)"
SEPARATOR = r"(?: *: *| += *|\] *= *)"
# A header, or a field of JSON, YAML, TOML or a program.
FIELD = rf"""(?m)(?:(?:^|{BREAK}|--header=)[ \t]*(?:- )?|["'])(?P<name>{NAME})["']?{SEPARATOR}{SCHEME}"""
POD_VARIABLE = rf"""name: +["']?(?P<name>{NAME})["']?\n *value: +"""
URL_PASSWORD = r"://[^/@:\s]*:([^/\s]+)@(?!sha256:)"
URL_TOKEN = r"https?://([^/@:\s]+)@"
# Each is followed by a secret, whatever that is called.
ARGUMENTS = (
    (TOKEN, rf"\bwandb{GAP}login{GAP}(?:--host{GAP}\S+{GAP}|-\S+{GAP})*+"),
    (TOKEN, rf"\bgh{GAP}secret{GAP}set\b{LATER}\s(?:-b|--body)[\s=]"),
    (PASSWORD, rf"\b(?:docker|podman|registry|skopeo|oras|auth|az|oc){GAP}login(?=\s){LATER}\s-p[\s=]+"),
    # A launcher's `-e NAME VALUE`. After docker's `-e NAME` comes an image.
    (IF_RANDOM, rf"(?<!\S)(?:-e|--env){GAP}\w*(?:KEY|TOKEN|SECRET|PASSWORD){GAP}(?![^\s/:]*[/:])"),
    (PASSWORD, rf"\bsshpass{GAP}-p\s*"),
    (PASSWORD, rf"\b(?:mysql|mariadb)\w*{LATER}\s-p"),
    (PASSWORD, rf"""\bcurl\b{LATER}\s(?:-u|--user)[\s=]["']?[^\s:]*:"""),
)
MAKES_SECRET = rf"\bcreate{GAP}secret\b"
LITERAL = r"""--from-literal[\s=]["']?[\w.-]+="""
# These flags and fields name a secret that is kept elsewhere, or are switches.
NO_VALUE = r"(?:(?:set|update|remove)-)?secrets?|(?:no|ask|with)-.*|.*-stdin"
TAKE_A_PAIR = tuple(f"{BREAK}{flag}{BREAK}" for flag in ("-e", "--env", "--build-arg", "--from-literal", "env", "sudo"))
NEXT_PAIR = re.compile(rf",{NAME}=")
KEYWORDS = re.compile(r"://[^/@\s].*@|\b(?:login|sshpass|mysql|mariadb|curl)")
CODE = r"^[\w.]*[\[({]|[)\]]$|://|^[a-z_]+\.[a-z_]|,$"
UNEXPANDED = r"^<|^\$[A-Za-z_]\w*$|\$[({]|`|^[a-z_.]+[(\[]|^\{\w*\}$"
LONG_WORD = 16


class Place(NamedTuple):
    name: str
    start: int
    end: int
    is_loose: bool = False  # it may as well be prose or a program's code, so that its value must look the part


def may_hold_secret(text: str, names: Collection[str] = ()) -> bool:
    """A quick look, which spares most statements the rest. `names` are secret though their words do not say so."""
    words = set(NAMES.findall(text))
    return any(map(_speaks_of_secret, words)) or not words.isdisjoint(names) or bool(KEYWORDS.search(text))


@lru_cache(maxsize=4096)
def _speaks_of_secret(word: str) -> bool:
    return bool(hint_of(word)) or names_a_secret_file(word)


def places_in(text: str, names: Collection[str] = ()) -> Iterator[Place]:
    """`text` is a command's outline, or a file."""
    for pattern in (ASSIGNED, FLAG, SETTING, FIELD, POD_VARIABLE):
        for match in re.finditer(pattern, text):
            name, is_variable = match["name"], pattern is ASSIGNED and not match["dashes"]
            is_secret = (hint_of(name) or name in names) and (is_variable or not re.fullmatch(NO_VALUE, name))
            if is_secret and (span := value_after(match)):
                is_loose = pattern is FIELD or (is_variable and not name.isupper() and not _is_word(match))
                yield Place(name, *span, is_loose)
    for name, pattern in (*ARGUMENTS, *([(TOKEN, LITERAL)] if re.search(MAKES_SECRET, text) else [])):
        yield from (Place(name, *span) for match in re.finditer(pattern, text) if (span := value_after(match)))
    yield from (Place(PASSWORD, *match.span(1)) for match in re.finditer(URL_PASSWORD, text))
    yield from (Place(IF_RANDOM, *match.span(1)) for match in re.finditer(URL_TOKEN, text))


def value_after(head: re.Match[str]) -> tuple[int, int] | None:
    """The rest of the word, if that is one argument. In a script or a file, as far as its own quotes take it."""
    text, start = head.string, head.end()
    if _is_word(head):
        end = text.index(BREAK, start)
    elif value := re.compile(VALUE).match(text, start):
        start, end = value.span(value.lastgroup or 0)
    else:
        return None
    if following := NEXT_PAIR.search(text, start, end):  # as in --set-env-vars A=1,B=2
        end = following.start()
    return (start, end) if start < end else None


def _is_word(head: re.Match[str]) -> bool:
    """Whether the value ends a word that is no script, though a script may start with `NAME=` too."""
    text = head.string
    before, after = text.rfind(BREAK, 0, head.end()), text.find(BREAK, head.end())
    if before < 0 or after < 0:
        return False
    word = text[before + 1 : after]
    if not re.search(r"""[\s"'?]""", word):
        return True
    is_flags_own = word.startswith("-") and head.start() == before + 1
    is_pair = head.start() == before + 1 and text.endswith(TAKE_A_PAIR, 0, before + 1)
    return head.end() == before + 1 or is_flags_own or is_pair


def secrets_at(place: Place, value: str, declared: bool | None = None) -> list[str]:
    """What to mask, where a command or a file spells the value out."""
    if re.search(UNEXPANDED, value) or (place.is_loose and not declared and not _looks_the_part(place.name, value)):
        return []
    return likely_secrets(place.name, value, declared)


def _looks_the_part(name: str, value: str) -> bool:
    """Tells `token: 9f8e7d6c` from `token: Optional[str]`, and from `token = word`."""
    is_no_word = re.search(r"\d", value) or len(value) >= LONG_WORD or "passw" in name.lower()
    return len(value) >= DISTINCTIVE_LENGTH and bool(is_no_word) and not re.search(CODE, value)


def likely_secrets(name: str, value: str, declared: bool | None = None) -> list[str]:
    """A loop's `token=a` is no secret."""
    is_likely = declared or name.isupper() or len(value) >= DISTINCTIVE_LENGTH or hint_of(name) is Hint.PASSWORD
    return secrets_in(name, value, declared) if is_likely else []


def names_a_secret_file(name: str) -> bool:
    """As `--token-file` and HF_TOKEN_PATH do."""
    return name.lower().endswith(("-file", "_file", "-path", "_path")) and is_secret_name(name[: -len("-file")])
