"""Tells a secret from a setting: a name by its words, and a value by its form."""

import json
import re
from collections.abc import Iterator
from enum import IntEnum
from functools import lru_cache
from urllib.parse import unquote

from doctorial.secrets.shapes import shapes_in


def _set_of(text: str) -> frozenset[str]:
    return frozenset(text.split())


class Hint(IntEnum):
    """What a name says of its value."""

    SETTING = 0
    UNCLEAR = 1  # as in `key` or TOKEN_ID: only a value that looks random is secret
    SECRET = 2
    PASSWORD = 3  # which a person chose, so it may be a short number or a plain word


WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
GLUED = re.compile(
    r"(pass(?:words?(?!less)|wd|phrase|code)|secrets?(?!ar)|(?<!tik)tokens?(?!i[sz])|credentials?"
    r"|(?:(?<=api)|(?<=access)|(?<=private)|(?<=auth)|(?<=secret))keys?|(?:(?<=db)|(?<=ssh))pass$)"
)
PASSWORDS = _set_of("password passwords passwd passphrase passcode")
SECRETS = _set_of("secret secrets token tokens credential credentials creds authorization")
# These have other meanings, so they count only at the end of a name, or after one of ISSUERS.
AMBIGUOUS = _set_of("key keys pass pwd pw pin pat auth")
ISSUERS = _set_of(
    """access account admin anthropic api app auth aws azure bearer bot client db deploy encryption gcp gemini gh github
    gitlab google hf hub huggingface kaggle license master oauth openai personal private refresh sa secret session
    signing ssh wandb"""
)
# After the word, these say which secret it is or how it is written: API_KEY_PROD, SA_KEY_JSON.
VARIANTS = _set_of("b base content contents data dev hex json new old pem prod ro rw staging str string test v value")
# After the word, these make it something about a secret, or about a model's tokens.
DESCRIPTIONS = _set_of(
    """accuracy arn at auth backend budget cache count dim dir directory dropout dtype embedder embedding embeddings
    enabled endpoint env expiration expires expiry field file filename files folder format header helper id ids idx
    index kind label len length lifetime limit location loss manager mask max method min mode mount name names namespace
    num path paths pattern per policy prefix project provider ratio ref region required rotation scope scopes sec size
    source store strategy suffix threshold timeout ttl type uri url usage var version volume weight"""
)
# Anywhere before the word, these make it a switch or an amount.
SWITCHES = _set_of("add allow disable enable has include is max min no num per require show skip total use with")
# Just before the word, these give it another meaning.
_OF_A_MODEL = """audio begin bos boi cls decoder end eod eoi eos eot extra first generated image img input last mask new
    next output pad padding placeholder predicted prompt sampled sentinel sep special start stop target think unk video
    vision"""
_OF_A_TABLE = """annotation answer cache category chosen column completion config content context data dataset dict
    feature field foreign group hash id idempotency index instruction item json label labels lookup loss map message
    messages meta metadata metric name node object param partition prng pub public query question random reference
    rejected response reward rng row seed selector shard solution sort source split state system tag taint text
    toleration topology"""
_OF_A_RUN = "checkpoint ckpt eval experiment layer model module params reservation run score task train weight weights"
_OF_A_PROGRAM = (
    "all backward bwd compiler cpu eval first forward fwd high last low memory multi must one second single two"
)
OTHER_MEANINGS = {
    "token": _set_of(_OF_A_MODEL),
    "key": _set_of(f"{_OF_A_MODEL} {_OF_A_TABLE} {_OF_A_RUN}"),
    "pass": _set_of(_OF_A_PROGRAM),
    "pin": _set_of(f"{_OF_A_PROGRAM} commit version jax torch"),
    "pat": _set_of("file glob match name regex search"),
    "secret": _set_of("existing pull"),  # the name of a Kubernetes object
}
RANDOM_BUT_PUBLIC = _set_of("cache commit hash idempotency pub public")
# What a value of a `*_KEY` is made of when it names a column.
COLUMN_WORDS = _set_of(f"{_OF_A_MODEL} {_OF_A_TABLE} conversations ids inputs problem targets title tokens train")

NO_SECRET = re.compile(
    r"""true|false|yes|no|on|off|none|null|nil|auto|default|empty|unset|missing|dummy|fake|not.needed
    |<[^<>]*>|(?-i:\[[A-Z_ ]+\])                                    # a model's special token, or a blank
    |(?:[a-z]{2,4}[-_])?(?:x{3,}|\*{3,}|\.{3}|…|your[-_ ][a-z_ -]+)
    |\$\{.*\}|\$\(.*\)|(?-i:\$[A-Z_]+)|\{\{.*\}\}                   # still to be expanded
    |(?:gs|s3|file)://\S*|projects/[^/]+/(?:secrets|locations)/\S+
    |[\w./-]+\.(?:json|pem|key|p12|pub|txt|ya?ml|env)""",
    re.IGNORECASE | re.VERBOSE,
)
PATH = re.compile(r"(?:~|\.\.?|/[\w.-]+)(?:/[\w.@-]+)+/?")
BASE64 = re.compile(r"(?=.*[A-Z])(?=.*\d)[A-Za-z0-9/]{20,}")  # which may start with a slash too
NUMBER = re.compile(r"[-+]?[\d_]*\.?\d+(?:e[-+]?\d+)?", re.IGNORECASE)
PIN_DIGITS = 3
MOST_DIGITS_OF_A_SETTING = 6  # the id of a token in a large vocabulary
URL_PASSWORD = re.compile(r"://[^/@:\s]*:([^/\s]+)@")
URL_USER = re.compile(r"https?://([\w.~-]+)@")  # a git host takes a token there
URL_PARAMETER = re.compile(r"[?&;]([\w.-]+)=([^&;#\s]+)")


def is_secret_name(name: str) -> bool:
    """Whether a variable, flag or key of this name would hold a secret. For when its value is not known."""
    return hint_of(name) >= Hint.SECRET


def is_secret(name: str, value: str) -> bool:
    """Whether this value, as a whole, is a secret under this name."""
    hint, value = hint_of(name), value.strip()
    if hint is Hint.SETTING or not value or is_setting(value):
        return False
    if hint is Hint.UNCLEAR:
        return looks_random(value)
    if NUMBER.fullmatch(value):
        digits = sum(map(str.isdigit, value))
        return digits >= PIN_DIGITS if hint is Hint.PASSWORD else value.isdigit() and digits > MOST_DIGITS_OF_A_SETTING
    return hint is Hint.PASSWORD or not COLUMN_WORDS.issuperset(value.split("_"))


def secrets_in(name: str, value: str, declared: bool | None = None) -> list[str]:
    """The texts to mask, given that a variable, flag or key of this name has this value.

    `declared` is the page's own `secret: true` or `secret: false`, which overrules all else.
    """
    if declared is not None:
        return [value] if declared and value.strip() else []
    whole = [value] if is_secret(name, value) else []
    return list(dict.fromkeys([*whole, *shapes_in(value), *secrets_inside(value, is_private=bool(whole))]))


def secrets_inside(value: str, *, is_private: bool) -> Iterator[str]:
    """The passwords of URLs and the private fields of JSON. In a value that `is_private`, more fields count."""
    if "://" in value:
        yield from (unquote(password) for password in URL_PASSWORD.findall(value) if not is_setting(password))
        yield from filter(looks_random, URL_USER.findall(value))
        yield from (unquote(text) for name, text in URL_PARAMETER.findall(value) if is_secret(name, text))
    if value.lstrip().startswith(("{", "[")):
        try:
            fields = list(_fields_of(json.loads(value, strict=False), ()))
        except (ValueError, RecursionError):
            return
        for names, text in fields:
            if any(map(_is_private_field, names)) if is_private else names and is_secret(names[-1], text):
                yield text.encode(errors="replace").decode()  # JSON can spell half of a surrogate pair


def is_setting(value: str) -> bool:
    """Whether a value is evidently no secret: a switch, a path, a model's special token or a placeholder."""
    return bool(NO_SECRET.fullmatch(value) or (PATH.fullmatch(value) and not BASE64.fullmatch(value)))


def looks_random(value: str) -> bool:
    """Whether a value is one word, in which letters, capitals and digits alternate as they do in no name."""
    if not re.fullmatch(r"[\w+/=.,:~-]+", value) or "://" in value:
        return False
    runs = re.findall(r"[A-Za-z0-9]{8,}", value)
    return any(len(re.findall(r"[A-Za-z](?=\d)|\d(?=[A-Za-z])|[a-z](?=[A-Z][A-Z])", run)) >= 4 for run in runs)


@lru_cache(maxsize=4096)
def hint_of(name: str) -> Hint:
    if name == "--secret":  # gcloud's and docker's, which take the name of one
        return Hint.UNCLEAR
    words = _words_of(name)
    return max((_hint_at(words[:at], word, words[at + 1 :]) for at, word in enumerate(words)), default=Hint.SETTING)


def _words_of(name: str) -> list[str]:
    """`--hfAccessToken2` and `HF_ACCESSTOKEN_2` are both hf, access, token."""
    return [part for word in WORD.findall(name) for part in GLUED.split(word.lower()) if part]


def _hint_at(before: list[str], word: str, after: list[str]) -> Hint:
    if word not in PASSWORDS and word not in SECRETS and word not in AMBIGUOUS:
        return Hint.SETTING
    previous = before[-1] if before else ""
    is_issued = previous in ISSUERS
    if previous in OTHER_MEANINGS.get(word.removesuffix("s") if word != "pass" else word, ()):
        return Hint.SETTING if previous in RANDOM_BUT_PUBLIC else Hint.UNCLEAR
    if word in AMBIGUOUS and not (is_issued or VARIANTS.issuperset(after)):
        return Hint.SETTING
    if (word, after) in (("key", ["id"]), ("secret", ["url"])):  # AWS_ACCESS_KEY_ID, and a webhook
        return Hint.SECRET
    if DESCRIPTIONS.intersection(after):
        return Hint.UNCLEAR if after[-1] in ("id", "auth") or after[-1] not in DESCRIPTIONS else Hint.SETTING
    if SWITCHES.intersection(before) or (word in AMBIGUOUS and not before):
        return Hint.SETTING if word == "pwd" else Hint.UNCLEAR
    if word == "token" and not before and after and (ISSUERS | VARIANTS).isdisjoint(after):  # TOKEN_ROUTING
        return Hint.UNCLEAR
    if word == "auth" or (word in ("tokens", "keys") and not is_issued):
        return Hint.SECRET if previous in ("basic", "proxy") else Hint.UNCLEAR
    is_chosen = word in PASSWORDS or word in ("pass", "pwd", "pw", "pin", "secret")
    return Hint.PASSWORD if is_chosen or previous in ("mfa", "otp") else Hint.SECRET


def _is_private_field(name: str) -> bool:
    return hint_of(name) > Hint.SETTING


def _fields_of(data: object, names: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], str]]:
    """Each text in JSON data, with the keys that lead to it."""
    if isinstance(data, dict):
        for name, inner in data.items():
            yield from _fields_of(inner, (*names, name))
    elif isinstance(data, list):
        for inner in data:
            yield from _fields_of(inner, names)
    elif isinstance(data, str) and data.strip():
        yield names, data
