"""Hides a run's secrets in text, in any of their common encodings, and whatever else is evidently a secret."""

import base64
import json
import re
import threading
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import fields, is_dataclass, replace
from itertools import accumulate
from typing import Any, TypeVar
from urllib.parse import quote, quote_plus

from doctorial.secrets.labelled import find_labelled
from doctorial.secrets.names import secrets_inside
from doctorial.secrets.shapes import find_shapes, start_of_partial_prefix

MASK = "***"
# Shorter text turns up by chance, so it is masked only as a whole word, and not in its encodings.
DISTINCTIVE_LENGTH = 6
BASH_ESCAPES = re.compile(r"""[][ !"$&'()*,;<>?\\^`{|}]""")  # what printf %q puts a backslash before
CONTEXT_LENGTH = 512  # how far back in its line a stream looks for the name of a value
Span = tuple[int, int]
T = TypeVar("T")


class Secrets:
    """A growing set of secret values."""

    def __init__(self, values: Iterable[str] = (), settings: Iterable[str] = ()) -> None:
        self.settings = frozenset(settings)  # the names that are declared `secret: false`
        self.values: set[str] = set()
        self._forms: dict[str, bool] = {}  # each spelling, and whether a line may wrap within it
        self._lock = threading.Lock()
        self._listeners: list[Callable[[], None]] = []
        self.add(values)

    def when_added(self, listener: Callable[[], None]) -> None:
        """Has `listener` called after each new secret, in the thread that added it."""
        self._listeners.append(listener)

    def add(self, values: Iterable[str]) -> None:
        with self._lock:
            if not (new := {value for value in values if value.strip()} - self.values):
                return
            self.values = self.values | new
            forms = dict(self._forms)
            for value in new:
                for text in (value, *secrets_inside(value, is_private=True)):
                    forms |= _forms(text)
            self._forms = forms
        for listener in self._listeners:
            listener()

    def mask(self, text: str) -> str:
        return _hide(text, self.spans(text), MASK)

    def spans(self, text: str) -> list[Span]:
        """What `mask` replaces, in order and with no overlaps."""
        return self.search(text)[0]

    def mask_known(self, text: str) -> str:
        """Leaves what only looks like a secret."""
        return _hide(text, _merged(self._known_in(text)), MASK)

    def mask_lines(self, lines: Sequence[str], mask: str) -> list[str]:
        """A line for each of `lines`, even where one secret covers several."""
        text = "\n".join(lines)
        line = re.compile(".+")
        spans = [part.span() for start, end in self.spans(text) for part in line.finditer(text, start, end)]
        return _hide(text, spans, mask).split("\n")

    def mask_fields(self, record: T) -> T:
        """A dataclass with all its text masked, but for the fields that it lists as `PLAIN`."""
        value: Any = record
        if isinstance(value, str):
            value = self.mask(value)
        elif type(value) is tuple:
            value = tuple(map(self.mask_fields, value))
        elif is_dataclass(value) and not isinstance(value, type):
            names = {field.name for field in fields(value)} - set(getattr(value, "PLAIN", ()))
            value = replace(value, **{name: self.mask_fields(getattr(value, name)) for name in names})
        return value

    def search(self, text: str) -> tuple[list[Span], int]:
        """Where the secrets are, in order, and where one starts that the end of the text may have cut short."""
        finds = [*find_shapes(text), *find_labelled(text, self.settings)] if text else []
        spans = [(find.start, find.end) for find in finds if find.is_secret]
        spans += self._known_in(text)
        return _merged(spans), min((find.start for find in finds if find.is_open), default=len(text))

    def _known_in(self, text: str) -> Iterator[Span]:
        """With no pattern, which would take seconds to compile again for each new token of a polling loop."""
        forms = self._forms
        unwrapped = text.replace("\n", "") if forms else ""
        for form, may_wrap in forms.items():
            if not may_wrap:
                yield from _occurrences(form, text)
            elif form in unwrapped:
                breaks = list(accumulate(map(len, text.split("\n"))))
                for start, end in _occurrences(form, unwrapped):
                    yield start + bisect_right(breaks, start), end + bisect_right(breaks, end - 1)

    def start_of_partial_secret(self, text: str) -> int:
        """Where the text ends with the start of a known secret, or else its length."""
        forms, cut = self._forms, len(text)
        window = max(0, len(text) - 2 * max(map(len, forms), default=0))
        for form, may_wrap in forms.items():
            start = text.find(form[0], window, cut)
            while start >= 0 and not _may_start(form, text, start, may_wrap=may_wrap):
                start = text.find(form[0], start + 1, cut)
            cut = cut if start < 0 else start
        return cut


class MaskedStream:
    """Masks text that comes in pieces, even when a secret is split between two. It holds back only what may be one."""

    def __init__(self, secrets: Secrets) -> None:
        self.secrets = secrets
        self.held = ""
        self._context = ""  # the part of the current line that has been passed on

    def feed(self, text: str) -> str:
        text = self._context + self.held + text
        spans, unfinished = self.secrets.search(text)
        cut = min(unfinished, start_of_partial_prefix(text), self.secrets.start_of_partial_secret(text))
        cut = next((start for start, end in spans if start < cut < end), cut)  # never through a whole secret
        return self._pass_on(text, spans, max(cut, len(self._context)))

    def flush(self) -> str:
        text = self._context + self.held
        return self._pass_on(text, self.secrets.spans(text), len(text)) if self.held else ""

    def _pass_on(self, text: str, spans: Sequence[Span], cut: int) -> str:
        done = len(self._context)
        self._context, self.held = text[max(0, cut - CONTEXT_LENGTH) : cut].rpartition("\n")[2], text[cut:]
        due = [(max(start - done, 0), end - done) for start, end in spans if done < end <= cut]
        return _hide(text[done:cut], due, MASK)


def _occurrences(form: str, text: str) -> Iterator[Span]:
    start = text.find(form)
    while start >= 0:
        end = start + len(form)
        if len(form) >= DISTINCTIVE_LENGTH or not (text[start - 1 : start].isalnum() or text[end : end + 1].isalnum()):
            yield start, end
        start = text.find(form, end)


def _may_start(form: str, text: str, start: int, *, may_wrap: bool) -> bool:
    """A cut inside a word would make its rest look like a short secret to whoever masks that piece again."""
    if len(form) < DISTINCTIVE_LENGTH and text[start - 1 : start].isalnum():
        return False
    return form.startswith(text[start:].replace("\n", "") if may_wrap else text[start:])


def _merged(spans: Iterable[Span]) -> list[Span]:
    merged: list[Span] = []
    for start, end in sorted(spans):
        if merged and start < merged[-1][1]:
            merged[-1] = merged[-1][0], max(end, merged[-1][1])
        else:
            merged.append((start, end))
    return merged


def _hide(text: str, spans: Sequence[Span], mask: str) -> str:
    if not spans:
        return text
    starts, ends = zip(*spans, strict=True)
    return mask.join(text[end:start] for end, start in zip((0, *ends), (*starts, len(text)), strict=True))


def _forms(value: str) -> dict[str, bool]:
    data = value.encode(errors="surrogateescape")
    core = value.strip()
    if len(core) < DISTINCTIVE_LENGTH:
        whole = [base64.b64encode(data + ending).decode() for ending in (b"", b"\n")] + [quote(data, safe="")]
        return {form: False for form in whole if len(form) >= DISTINCTIVE_LENGTH} | {core: False}

    escaped = {quote(data, safe=""), quote(data), quote_plus(data), quote(data, safe="!*'()")}
    escaped |= {re.sub(r"%[0-9A-F]{2}", lambda code: code[0].lower(), form) for form in escaped}
    shell_quoted = {
        core.replace("'", r"'\''"),
        re.sub(r'([$`"\\])', r"\\\1", core),
        BASH_ESCAPES.sub(r"\\\g<0>", core),
    }
    lines = {line.strip() for line in core.splitlines() if len(line.strip()) >= DISTINCTIVE_LENGTH}
    in_json = {json.dumps(core, ensure_ascii=is_ascii)[1:-1] for is_ascii in (True, False)}
    spellings = {core, *in_json, repr(core)[1:-1], *escaped, *shell_quoted, *lines}
    forms = dict.fromkeys(spellings, False)
    # Inside a longer base64 text a secret starts at one of three alignments, and a line may wrap anywhere in it.
    for offset, skipped in enumerate((0, 2, 3)):
        padded = bytes(offset) + data
        for encode in (base64.b64encode, base64.urlsafe_b64encode):
            forms[encode(padded).decode()[skipped : len(padded) * 4 // 3]] = True
    return forms
