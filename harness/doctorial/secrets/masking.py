"""Hides a run's secrets in text, in any of their common encodings."""

import base64
import json
import re
import threading
from collections.abc import Callable, Iterable
from dataclasses import fields, is_dataclass, replace
from typing import Any, TypeVar
from urllib.parse import quote, quote_plus

from doctorial.secrets.names import secrets_inside

MASK = "***"
# Shorter text turns up by chance, so it is masked only as a whole word, and not in its encodings.
DISTINCTIVE_LENGTH = 6
BASH_ESCAPES = re.compile(r"""[][ !"$&'()*,;<>?\\^`{|}]""")  # what printf %q puts a backslash before
T = TypeVar("T")


class Secrets:
    """A growing set of secret values."""

    def __init__(self, values: Iterable[str] = ()) -> None:
        self.values: set[str] = set()
        self._forms: dict[str, str] = {}  # each spelling, with the pattern that finds it
        self._pattern: re.Pattern[str] | None = None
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
            self._pattern = re.compile("|".join(forms[form] for form in sorted(forms, key=len, reverse=True)))
        for listener in self._listeners:
            listener()

    def mask(self, text: str) -> str:
        return self._pattern.sub(MASK, text) if self._pattern else text

    def mask_fields(self, record: T) -> T:
        """A copy of a dataclass with all its text masked, but for the fields that it lists as `PLAIN`."""
        value: Any = record
        if not self._pattern:
            return record
        if isinstance(value, str):
            value = self.mask(value)
        elif type(value) is tuple:
            value = tuple(map(self.mask_fields, value))
        elif is_dataclass(value) and not isinstance(value, type):
            names = {field.name for field in fields(value)} - set(getattr(value, "PLAIN", ()))
            value = replace(value, **{name: self.mask_fields(getattr(value, name)) for name in names})
        return value

    def safe_length(self, text: str) -> int:
        """How much of a stream's `text` can be masked now. The rest may be the start of a secret."""
        forms, pattern = self._forms, self._pattern
        if not pattern:
            return len(text)
        window = max(0, len(text) - 2 * max(map(len, forms)))
        cut = len(text)
        for form in forms:
            start = text.find(form[0], window, cut)
            while start >= 0 and not (form.startswith(text[start:]) or form.startswith(text[start:].replace("\n", ""))):
                start = text.find(form[0], start + 1, cut)
            cut = cut if start < 0 else start
        if cut < len(text):
            cut -= text[cut - 1 : cut].isalnum()  # which tells a short secret from the end of a word
            for match in pattern.finditer(text, max(0, 2 * window - len(text))):
                if match.start() < cut < match.end():  # never cut through a whole secret
                    return match.start()
        return cut


class MaskedStream:
    """Masks text that comes in pieces, even when a secret is split between two."""

    def __init__(self, secrets: Secrets) -> None:
        self.secrets = secrets
        self.held = ""

    def feed(self, text: str) -> str:
        text = self.held + text
        cut = self.secrets.safe_length(text)
        self.held = text[cut:]
        return self.secrets.mask(text[:cut])

    def flush(self) -> str:
        text, self.held = self.held, ""
        return self.secrets.mask(text)


def _forms(value: str) -> dict[str, str]:
    data = value.encode(errors="surrogateescape")
    core = value.strip()
    if len(core) < DISTINCTIVE_LENGTH:
        forms = {core: rf"(?<![^\W_]){re.escape(core)}(?![^\W_])"}
        whole = [base64.b64encode(data + ending).decode() for ending in (b"", b"\n")] + [quote(data, safe="")]
        return {form: re.escape(form) for form in whole if len(form) >= DISTINCTIVE_LENGTH} | forms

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
    forms = {form: re.escape(form) for form in spellings}
    # Inside a longer base64 text a secret starts at one of three alignments, and a line may wrap anywhere in it.
    for offset, skipped in enumerate((0, 2, 3)):
        padded = bytes(offset) + data
        for encode in (base64.b64encode, base64.urlsafe_b64encode):
            form = encode(padded).decode()[skipped : len(padded) * 4 // 3]
            forms[form] = r"\n?".join(map(re.escape, form))
    return forms
