"""Bad input, described so that its author can mend it."""

from collections.abc import Iterable


class Refusal(Exception):
    """Something is wrong before anything has run. The command line prints it and ends with 2."""

    def __init__(self, message: str, *, path: object = None, line: int | None = None, fix: str = "") -> None:
        super().__init__(message)
        self.message, self.path, self.line, self.fix = message, path, line, fix

    def __str__(self) -> str:
        place = "".join(f"{part}:" for part in (self.path, self.line) if part is not None)
        headline = f"{place} {self.message}".lstrip()
        return "\n   ".join([headline, *self.fix.splitlines()])


def nearest(word: str, known: Iterable[str], cutoff: float = 0.6) -> str | None:
    """The known word that `word` is most likely a slip for."""
    from difflib import get_close_matches

    by_lower = {name.lower(): name for name in known}
    matches = get_close_matches(word.lower(), by_lower, n=1, cutoff=cutoff)
    return by_lower[matches[0]] if matches else None


def suggest(word: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known word, or else all of them."""
    names = sorted(known)
    if match := nearest(word, names):
        return f"Did you mean {match}?"
    return f"Choose from: {', '.join(names)}." if names else ""
