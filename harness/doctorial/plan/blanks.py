"""Tells the blanks that a reader must replace, such as `<your-bucket>`, from text that only looks like one."""

import re
from collections.abc import Collection, Iterator
from typing import NamedTuple

from doctorial.secrets import is_secret_name

CAPITALS = re.compile(r"<([A-Z][A-Z0-9_]*)>")
WORDS = r"[^\W\d_](?:[\w .,:/|*+@?-]|(?<=\w)['\u2019](?=s\b| )|\([\w .,:/-]*\)){0,200}"
ANGLED = rf"<<{WORDS}>>|(?<!<)<{WORDS}(?<![ |])(?<! \d)>|(?<=[=/])< {WORDS}>"
BRACKETED = r"(?<![\w$}\]])(?:\{\{ ?[A-Za-z][\w-]* ?\}\}|\{[A-Za-z][\w-]*\}|\[[A-Za-z][\w -]*\])"
SPELLED_OUT = r"(?<![\w${.-])(?i:your(?:[-_][a-z0-9]+)+|change_?me|replace_?me)(?![\w=-])"
# Ordinary text in most places, so a blank only as a whole value.
EXAMPLE = (
    r"""(?<=[\s="'])(?:(?:gs://|s3://|/)?path/to/[\w./-]*|/your/[\w./-]+)(?=[\s"':;]|\Z)"""
    r"""|(?<=[="'])(?:(?:[a-z]+[-_])?(?:x{3,80}|\.\.\.)|[Yy]our(?: \w+){1,3})(?=[\s"';]|\Z)"""
)
LIKE_A_VARIABLE = r"\$\{(?i:your|insert|enter)(?: \w+)+\}"  # bash can expand no name with spaces
CANDIDATE = re.compile(f"{LIKE_A_VARIABLE}|{ANGLED}|{BRACKETED}|{SPELLED_OUT}|{EXAMPLE}")

ASKING = re.compile(r"\b(?:your|yours|my|insert|enter|replace|here|some\w*|change ?me|replace ?me|path to)\b")
THINGS = re.compile(
    r"\b(?:account|address|branch|bucket|checkpoint|ckpt|cluster|commit|config|dataset|dir|directory|email|endpoint"
    r"|file|folder|host|hostname|id|image|instance|ip|job|key|location|model|name|namespace|network|password|path"
    r"|port|project|region|registry|repo|reservation|secret|size|steps|subnet|subnetwork|token|tokenizer|topology"
    r"|\w+ type|\w+ tag|uri|url|user|username|version|workload|zone)$"
)
# The special tokens of language models, HTML that has no closing tag, and what tools print for a missing value.
TOKENS = re.compile(
    r"[be]o[sitad]|sos|eom|pad|unk|s|sep|cls|mask|image|img|audio|video|user|assistant|system|think|thinking|reasoning"
    r"|answer|sys|endoftext|(?:start|begin|end) of \w+|\w+ (?:start|end|pad|soft token)|tool \w+|fim \w+|extra id \d+"
    r"|(?:unused|loc|seg) ?\d+|br|hr|p|b|i|li|html|head|body|div|span|none|nil|null|unknown|unset|pending|empty"
    r"|no value|module|stdin|stdout|stderr|string|lambda|redacted"
)
# In capitals the rest of TOKENS may well be a reader's to fill, as <IMAGE> and <USER> are.
CAPITAL_TOKENS = frozenset({"<EOS>", "<BOS>", "<SOS>", "<EOT>", "<EOD>", "<PAD>", "<UNK>", "<SEP>", "<CLS>"})
IN_ADDRESS = re.compile(r"""(?:://[^\s"']*|(?<![\w/])(?!s/)[\w$.{}~-]+/[\w/.:@${}?-]*)(?<!>)\Z""")
AS_VALUE = re.compile(r"""(?:[\w"]: +|\w ?= ?|\s--?[a-z][\w-]*(?:\s|\\\n)+|://|\w[:@])["']?\Z""")
SEARCHED_FOR = re.compile(r"""(?:(?<![\w/.-])s[/|#@,!]|\b(?:e?grep|rg)(?: +-\w+)* +["']?|\.replace\(["'])\Z""")
GUARDED_AGAINST = re.compile(r"""\[ +"?\$\S+ +(?:==?|!=) +["']?\Z""")
NAMES_A_VARIABLE = re.compile(r"""(?i:env|secret|arg|var|variable|key|-by|column|field|format|unset)s?[= ]["']?\Z""")
AS_ARGUMENT = re.compile(r"""(?:\A|\s)(?:[\w.-]+=|--[a-z][\w-]* +)["']?\Z""")
ASSIGNED = re.compile(r"""\A\s*(?:export +)?[A-Z_][A-Z0-9_]*=["']?\Z""")
JOINED_IN_VALUE = re.compile(r"""\w=["'][^\s"']*[\w}][-_]\Z""")
IN_URL = re.compile(r"""(?:://|\.(?:io|dev)/)[^\s"']*\Z""")
TEMPLATE_OPTION = re.compile(r"(?:template|format|fmt|pattern|prompt|name)[= ]+\Z")
COMMENT_OR_USAGE = re.compile(r"\A\s*(?:#|// )|\s# |\b(?i:usage)\b")


class Offers(NamedTuple):
    """What a page's blanks are read against."""

    keys: Collection[str] = ()  # of the values that were given
    variables: Collection[str] = ()  # the names that the page sets or reads
    templated: Collection[str] = ()  # the blanks that the page's own commands search for, as `sed` does


NO_OFFERS = Offers()


class Candidate(NamedTuple):
    start: int
    end: int
    text: str
    before: str  # the end of what comes before it on its line, which a backslash may have continued
    after: str


def candidates(text: str, offers: Offers) -> list[Candidate]:
    """Whatever may be a blank, in order and with no overlap. The text of a given key comes before our own guesses."""
    given = [_candidate(text, *found.span()) for found in _given(text, offers)]
    guessed = (_candidate(text, *found.span()) for found in CANDIDATE.finditer(text))
    found: list[Candidate] = []
    for one in sorted([*given, *guessed], key=lambda one: (one.start, -one.end)):
        is_variable = one.text in offers.variables
        if not is_variable and not _is_redirection(one) and not (found and one.start < found[-1].end):
            found.append(one)
    return found


def takes_given_value(one: Candidate, offers: Offers) -> bool:
    """A plain name such as ZONE is also an ordinary word, so it is a blank only where a value would stand."""
    if one.text not in offers.keys:
        return False
    if not one.text.isidentifier() or ASKING.search(words_of(one.text)):
        return True
    is_value = AS_ARGUMENT.search(one.before) and not one.after.startswith((",", ")"))
    stands_for_value = IN_URL.search(one.before) or (is_value and not NAMES_A_VARIABLE.search(one.before))
    return bool(stands_for_value and one.text.isupper() and not is_secret_name(one.text))


def must_be_filled(one: Candidate, text: str, offers: Offers, *, is_bare: bool) -> bool:
    """Whether no reader would type it as it stands. A bare one is in a command, and outside all quotes."""
    if one.text in offers.templated or SEARCHED_FOR.search(one.before):
        return False
    if GUARDED_AGAINST.search(one.before) and ASKING.search(words_of(one.text)):
        return False
    if not is_bare and COMMENT_OR_USAGE.search(one.before):
        return False
    if one.text[0] == "$":
        return bool(re.fullmatch(LIKE_A_VARIABLE, one.text))
    if one.text[0] in "[{":
        return _is_bracketed_blank(one, is_bare)
    if one.text[0] != "<" and not re.fullmatch(SPELLED_OUT, one.text):
        return _is_example_value(one, is_bare)
    if one.text[0] != "<":
        is_host = one.before.endswith("://")
        return is_host or bool(AS_VALUE.search(one.before)) or one.text.isupper() or "/" in one.before[-1:]
    if one.text.startswith("<<"):
        return bool(ASKING.search(words_of(one.text)) or IN_ADDRESS.search(one.before) or one.before.endswith("="))
    return is_bare or _is_angled_blank(one, text)


def is_text_after_all(blank: str, before: str, text: str) -> bool:
    """Whether a quoted `<NAME>` or `export NAME="<words>"` is a model's token, markup or a type's parameter."""
    if not CAPITALS.fullmatch(blank):
        words = words_of(blank)
        is_marked = blank[1] in "|/\uff5c" and "path" not in words
        return is_marked or bool(TOKENS.fullmatch(words) and not THINGS.search(words))
    is_generic = len(blank) == 3 and re.search(r"\b[A-Z][a-z]+\Z", before)
    return blank in CAPITAL_TOKENS or f"</{blank[1:]}" in text or bool(is_generic)


def templated(text: str) -> set[str]:
    found = (_candidate(text, *one.span()) for one in CANDIDATE.finditer(text))
    return {one.text for one in found if SEARCHED_FOR.search(one.before) and "grep" not in one.before}


def whole_text(key: str) -> str:
    """A pattern for a key's text. `{bucket}` is not in `${bucket}`, nor `my-bucket` in `my-bucket-2`."""
    head = r"(?<![\w$-])(?<!\$\{)" if re.match(r"\w", key) else r"(?<![$<])" if key[0] in "<{" else ""
    tail = r"(?![\w=])" if key.isidentifier() else r"(?![\w-])" if re.match(r"\w", key[-1]) else ""
    return head + re.escape(key) + tail


def words_of(blank: str) -> str:
    """`<yourBucket_name>` is `your bucket name`."""
    return " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", blank))).lower()


def _candidate(text: str, start: int, end: int) -> Candidate:
    before = re.split(r"(?<!\\)\n", text[max(0, start - 200) : start])[-1]
    return Candidate(start, end, text[start:end], before, text[end : end + 200].partition("\n")[0])


def _given(text: str, offers: Offers) -> Iterator[re.Match[str]]:
    for key in (key for key in offers.keys if key in text):
        for found in re.finditer(whole_text(key), text):
            if takes_given_value(_candidate(text, *found.span()), offers):
                yield found


def _is_redirection(one: Candidate) -> bool:
    """As in `sort <in>out` and `cat <<END>> log`."""
    if one.text[0] != "<" or ASKING.search(words_of(one.text)) or CAPITALS.fullmatch(one.text):
        return False
    if not re.search(r"(?:^|\s)(?:[a-z]+|\d)?\Z", one.before):
        return False
    from_file = re.search(r"\.\w+>\Z", one.text) and one.after.startswith(("/", " ")) and one.after.strip()[:1] != "-"
    reads_input = re.search(r"\b(?:cat|sort|wc|tr|jq|awk|sed|grep|uniq|head|tail|base64|done)\b[^|;&]*\Z", one.before)
    has_target = re.match(r"""[^\W_]|[>$]|&\d|/dev/|["'][\w$]""", one.after)
    return bool(has_target or (from_file and reads_input and one.after.strip()))


def _is_example_value(one: Candidate, is_bare: bool) -> bool:
    """As in `TOKEN=hf_xxx`, `PROJECT="your project id"` and `--out /path/to/runs`."""
    if " " in one.text and not (THINGS.search(words_of(one.text)) and one.after.startswith(('"', "'"))):
        return False
    is_path_argument = is_bare and "/" in one.text and AS_ARGUMENT.search(one.before)
    return bool(ASSIGNED.search(one.before) or is_path_argument)


def _is_bracketed_blank(one: Candidate, is_bare: bool) -> bool:
    """Brackets are also globs, templates, f-strings, JSON and `xargs -I {FILE}`, so these need good evidence."""
    words = words_of(one.text)
    if re.match(r"your\b", words):
        return True
    if not is_bare:
        return bool(re.search(r"""(?:[\s=]["']|\A["'])\w+://\Z""", one.before))
    if re.search(r"\s-I|\b(?:echo|printf|grep|tr)\s", one.before) and not one.before.endswith("://"):
        return False
    is_named = THINGS.search(words) and (one.text.isupper() or one.text.startswith("{{"))
    if one.text[0] == "{" and " " in words and re.search(r"[\s=]\Z", one.before):  # as in `--hosts {NUM_HOSTS}`
        is_named = is_named or one.text.isupper() or not TEMPLATE_OPTION.search(one.before)
    return bool((is_named or one.before.endswith("://")) and not one.after.startswith((">", "<", "=")))


def _is_angled_blank(one: Candidate, text: str) -> bool:
    """In quotes, a here-document or a file, where markup, generics, comparisons and tokens are at home."""
    words, inside = words_of(one.text), one.text[1:-1].strip()
    if f"</{inside.split()[0]}>" in text or re.search(r"(?:[?\\]|#\s*include *|\btemplate *)\Z", one.before):
        return False
    is_generic = re.search(r"[^\W_]\Z", one.before) and not IN_ADDRESS.search(one.before)
    if ASKING.search(words) and not (is_generic and " " not in inside and "-" not in inside):
        return True
    if is_generic or "@" in inside or "://" in inside or inside.endswith("/"):
        return False
    if TOKENS.fullmatch(words) and not THINGS.search(words) and not one.before.endswith("://"):
        return False
    if IN_ADDRESS.search(one.before) or JOINED_IN_VALUE.search(one.before) or re.match(r"/[\w<$*]", one.after):
        return True
    if TOKENS.fullmatch(words) or re.search(r" (?:and|or|object at) ", inside) or re.search(r"</\w+>", text):
        return False
    is_whole_value = AS_VALUE.search(one.before) and re.match(r"""["',]|\s*\Z""", one.after)
    is_value = is_whole_value or AS_ARGUMENT.search(one.before)
    return bool(THINGS.search(words) or is_value or re.fullmatch(r"\w+(?:[ -]\w+)+", inside))
