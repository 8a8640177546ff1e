"""Puts placeholders for a run's private names into the HTML that the site shows of it."""

import html
import re
from collections.abc import Callable, Iterator, Sequence

from doctorial.archive.stored import StoredRun
from doctorial.config import Project
from doctorial.reports.html import render
from doctorial.site.private_names import PrivateName, private_names
from doctorial.site.slots import Slot

# What stands before a name of each kind, where an ordinary word is that name for certain.
AFTER_ITS_LABEL = r"""(?:[ _-]?(?:name|id))?[\\"']{0,2}(?: ?[=:] *| )[\\"'`\[]{0,2}"""
BEFORE = {
    "PROJECT_ID": rf"projects/|gcr\.io/|pkg\.dev/|@|project{AFTER_ITS_LABEL}",
    "BUCKET": rf"gs://|storage\.[a-z.]+\.com/|/b/|buckets/|/browser/|/gcs/|bucket{AFTER_ITS_LABEL}",
    "GKE_CLUSTER": (
        r"clusters/|-[a-z]+\d+(?:-[a-z])?_|/details/[\w-]+/|/service/[\w-]+/|get-credentials |entry generated for "
        rf"|clusters (?:create|describe|delete|update|resize) |cluster{AFTER_ITS_LABEL}"
    ),
    "USER": r"""/home/|/Users/|user(?:name)?["']?(?: ?[=:] *)["']?""",
}
# The name starts no longer word. An escape ends the word before it: `%2F`, `%252F`, `\n`, `\x0c`, `\u0022` or `[1m`.
ESCAPES = (r"%\w\w", r"%25\w\w", r"\\[nrt]", r"\\x\w\w", r"\\\d{3}", r"\\u\w{4}", r"[\[;]\dm", r"[\[;]\d\dm")
EDGE = rf"(?:(?<![^\W_])|{'|'.join(f'(?<={escape})' for escape in ESCAPES)})"
# What stands before and after it in a name that a tool makes of it, or in our own "CLUSTER in PROJECT, ZONE".
AROUND = {
    "PROJECT_ID": ("(?:gke_| in )", r"_|, [a-z]+-[a-z]+\d"),
    "BUCKET": ("gs%3A%2F%2F", "%2F"),
    "GKE_CLUSTER": ("gke-", "-"),
    "USER": (EDGE, r"[-_]runner\b|@\w"),
}
# Tools write `my_project` for `my-project`, and `example.com/p` for `example.com:p`.
JOINTS = {"-": "[-_]", "_": "[-_]", ":": "(?:[:/]|%3A)", "@": "(?:@|%40)"}
SHORTEST_IN_NODE_NAME = 12  # GKE may cut a cluster's name short in those of its nodes
# The pieces of our own HTML, in which all text is escaped. A row is one of the report's table of values.
PIECE = re.compile(
    r"<style>.*?</style>|(?P<row><code>(?P<field>[^<]*)</code></th><td>)(?P<value>[^<]*)"
    r"|(?P<tag><title>.*?</title>|<[^>]*>)|(?P<text>[^<]+)",
    re.DOTALL,
)
FREE_TEXT = re.compile(r'(?<=<title>)[^<]*|(?:(?<= id=")|(?<= href="#)|(?<= aria-label="))[^"]*')


class Redaction:
    def __init__(self, run: StoredRun, project: Project, shown: str) -> None:
        """`shown` is all the HTML that the site would show of the run."""
        text = html.unescape(re.sub(r"<style>.*?</style>|<[^>]*>", "\n", shown, flags=re.DOTALL))
        self._names = sorted(private_names(run, project, text), key=lambda name: -len(name.text))
        self._spellings = [(pattern, name) for name in self._names for pattern in _patterns(name)]
        self._pattern = re.compile("|".join(pattern for pattern, _ in self._spellings) or "(?!)", re.IGNORECASE)

    def apply(self, page: str, blanks: Sequence[tuple[str, ...]]) -> tuple[str, list[PrivateName]]:
        """The HTML, and the names that were in it. `blanks` has the fields that fill each of a page's blanks."""
        slots: dict[PrivateName, str] = {}

        def slot(name: PrivateName) -> str:
            if name not in slots:
                more = (field for fields in blanks if set(fields) & set(name.fields) for field in fields)
                fields = tuple(dict.fromkeys([*name.fields, *more]))
                slots[name] = render("site/form.html", "slot", Slot(0, 0, fields, name.placeholder, "text"), False)
            return slots[name]

        def as_text(text: re.Match[str]) -> str:
            return self._replace(text[0], lambda name: html.escape(name.placeholder))

        def redact(piece: re.Match[str]) -> str:
            if piece["tag"]:
                return FREE_TEXT.sub(as_text, piece[0])
            if piece["row"]:
                field, value = html.unescape(piece["field"]), html.unescape(piece["value"])
                whole = next((name for name in self._names if name.text == value and field in name.fields), None)
                return piece["row"] + (slot(whole) if whole else self._replace(piece["value"], slot))
            return self._replace(piece[0], slot) if piece["text"] else piece[0]

        return PIECE.sub(redact, page), list(slots)

    def _replace(self, escaped: str, spell: Callable[[PrivateName], str]) -> str:
        text, pieces, done = html.unescape(escaped), [], 0
        for match in self._pattern.finditer(text):
            group = match.lastindex or 1
            pieces += [html.escape(text[done : match.start(group)]), spell(self._spellings[group - 1][1])]
            done = match.end(group)
        return "".join([*pieces, html.escape(text[done:])]) if pieces else escaped


def _patterns(name: PrivateName) -> Iterator[str]:
    """The one group of each is the name."""
    text = name.text
    spelled = "".join(JOINTS.get(letter) or re.escape(letter) for letter in text)
    edge = f"(?={spelled}){EDGE}"  # the name is tried first, for speed
    if not name.kind:
        yield rf"{edge}({re.escape(text)})(?:(?<=/)|(?![\w-]))"
    elif name.kind == "PROJECT_NUMBER":  # as in the account `p123456789012-abc`
        yield rf"(?:{edge}|(?<=[a-z]))({spelled})(?!\d)"
    elif not name.is_word:
        yield rf"{edge}({spelled})(?![^\W_])"
    elif name.kind in BEFORE:
        yield rf"(?:{BEFORE[name.kind]})({spelled})(?![\w-])"
        before, after = AROUND[name.kind]
        yield rf"{before}({spelled})(?={after})"
    if name.kind == "GKE_CLUSTER" and len(text) > SHORTEST_IN_NODE_NAME:
        starts = (re.escape(text[:end]) for end in range(len(text) - 1, SHORTEST_IN_NODE_NAME - 1, -1))
        yield rf"(?<=gke-)({'|'.join(starts)})(?=-)"
