"""Finds the secrets that the text before them gives away: `NAME=value`, a URL's password, an HTTP header."""

import re
import string
from collections.abc import Collection, Iterator
from functools import lru_cache

from doctorial.secrets.names import Hint, hint_of, is_secret, is_setting, looks_random
from doctorial.secrets.shapes import LONGEST, Find, words_in

# Every secret name holds one of these.
KEYWORDS = ("token", "secret", "pass", "key", "auth", "cred", "pw", "_pat", "_pin")
LONGEST_NAME, SHORTEST_PASSWORD, SHORTEST_SECRET = 80, 4, 6
# `NAME= word` gives NAME no value. A space alone is a flag's, and is too common to follow up before a short word.
_SEPARATOR = r"""\\?["'][ \t]?[:=][ \t]*+|=|[ \t]{1,40}=[ \t]?|[ \t]{0,40}:[ \t]++| (?=\S{8}|\S*\Z)"""
_AFTER_KEYWORD = rf"([\w.-]{{0,40}}+)({_SEPARATOR})"
# A log has `tokens: 512` on every line, so such numbers are ruled out before any name is judged.
_AMOUNT, _SMALL_AMOUNT = r"[\d.]++[\s,]", r"(?:\d{1,3}|\d*\.\d+)[\s,]"
_NAMED = {word: f"{word}(?={_AFTER_KEYWORD}(?!{_AMOUNT if word == 'token' else _SMALL_AMOUNT}))" for word in KEYWORDS}
_NAME_CHARACTERS = string.ascii_letters + string.digits + "_.-"
_QUOTED = rf"""(\\?["'])(?P<value>(?:(?!\1)(?:\\.|[^\n])){{0,{LONGEST}}}+)(?P<closed>\1)?"""
_SHELL_WORD = rf"""(?P<value>[^\s"'`]{{0,{LONGEST}}})"""
_BARE = rf"""(?P<value>[^\s"'`,;&<>(){{}}\[\]\\]{{0,{LONGEST}}})"""
_UNEXPANDED = r"^[\s$<{%]|\$[({]|\*\*\*"
_WORDS = r"[A-Za-z_.]+:?|[\d.]+[a-z/%]{1,8}"  # prose, a variable of a program, or an amount with its unit

# For text in lower case: a word to look for, what leads up to the secret, and what the secret must be.
_TOKEN = rf"([\w.~+/=%-]{{0,{LONGEST}}})"
LEADS = {
    "authorization": (r"""authorization\\?["']?[:=] ?\\?["']?(?:bearer|basic|token) """, r"(?![a-z_.]{1,24}$).{8,}"),
    "bearer ": (r"bearer ", r"(?=.*\d).{20,}"),
    "signature=": (r"signature=(?:(?<=[?&;]signature=)|(?<=x-goog-signature=)|(?<=x-amz-signature=))", r".{20,}"),
    "sig=": (r"sig=(?<=[?&;]sig=)", r".{20,}"),
    # The older keys of Weights & Biases look like commit ids.
    "wandb": (r"""wandb(?: login (?:--\S+ )*|\.login\(key=["'])""", r"(?:local-)?[0-9a-f]{40}"),
}
_URL_LOGIN = rf"""://[^/@:\s]{{0,200}}:([^/\s"'<>]{{0,{LONGEST}}})"""


def find_labelled(text: str, settings: Collection[str]) -> Iterator[Find]:
    """`settings` are the names that are declared not to be secret."""
    lower = text.replace("İ", "I").lower()  # the one letter whose lower case is longer, and would shift the rest
    for keyword in words_in(lower, _NAMED):
        for found in re.finditer(_NAMED[keyword], lower):
            yield from _named_value(text, found, settings)
    for lead, form in (LEADS[word] for word in words_in(lower, LEADS)):
        for found in re.finditer(lead + _TOKEN, lower):
            is_real = bool(re.fullmatch(form, found[1])) and not is_setting(found[1])
            yield Find(*found.span(1), is_real, found.end() == len(text))
    if "://" in text:
        yield from _url_passwords(text)


def _url_passwords(text: str) -> Iterator[Find]:
    for found in re.finditer(_URL_LOGIN, text):
        password, _, host = found[1].rpartition("@")
        is_image = host.startswith("sha256:")  # docker://ubuntu:24.04@sha256:...
        is_real = bool(password) and not (is_image or is_setting(password) or re.search(_UNEXPANDED, password))
        yield Find(found.start(1), found.start(1) + len(password), is_real, found.end() == len(text))


def _named_value(text: str, keyword: re.Match[str], settings: Collection[str]) -> Iterator[Find]:
    """`keyword` is a part of a name. Its groups are the rest of the name, and what parts that from the value."""
    before = text[max(0, keyword.start() - LONGEST_NAME) : keyword.start()]
    name = before[len(before.rstrip(_NAME_CHARACTERS)) :] + text[keyword.start() : keyword.end(1)]
    separator, at = keyword[2], keyword.end(2)
    if hint_of(name) is Hint.SETTING or name in settings or (separator == " " and not re.match(r"--\w", name)):
        return
    is_variable = name.isupper() and separator == "="
    found = re.compile(_QUOTED).match(text, at) or re.compile(_SHELL_WORD if is_variable else _BARE).match(text, at)
    if not found:
        return
    value, is_quoted = found["value"], "closed" in found.groupdict()
    if is_quoted:
        is_real = bool(found["closed"] or " " not in value) and _is_secret(name, value)
    elif is_variable:
        value = value.rstrip(";,)\\")
        is_real = _is_secret(name, value)
    else:
        is_real = _is_bare_secret(name, value, text[found.end() : found.end() + 1], ends_name=not keyword[1])
    yield Find(found.start("value"), found.start("value") + len(value), is_real, found.end() == len(text))


@lru_cache(maxsize=1024)
def _is_secret(name: str, value: str) -> bool:
    """Stricter than for a variable, since a log's `token` is mostly a model's, and its `key` a cache's."""
    hint = hint_of(name)
    shortest = SHORTEST_PASSWORD if hint is Hint.PASSWORD else SHORTEST_SECRET
    if len(value) < shortest or re.search(_UNEXPANDED, value) or not is_secret(name, value):
        return False
    if hint is Hint.UNCLEAR and "token" not in name.lower():
        return not value.islower()  # which a hash is
    return name.strip("-") not in ("token", "Token", "secret", "Secret", "secrets") or looks_random(value)


def _is_bare_secret(name: str, value: str, following: str, *, ends_name: bool) -> bool:
    """With no quotes around it, a value may well be prose or code."""
    if following in ("(", "[") or not _is_secret(name, value):
        return False
    if looks_random(value):
        return True
    if name.lower().endswith(("password", "passwd", "passphrase")) and not following.strip("\r\n"):
        return hint_of(value) is Hint.SETTING  # unlike `password=args.password`
    return ends_name and not re.fullmatch(_WORDS, value)
