"""`--update`: rewrites the expected lines that are stale, and no other byte."""

import re
import threading
from collections.abc import Sequence
from difflib import SequenceMatcher
from pathlib import Path

from doctorial.errors import Refusal
from doctorial.files import write_atomically
from doctorial.pages.model import Line
from doctorial.plan.model import ExpectedLine
from doctorial.secrets import MASK, Secrets
from doctorial.shell.expect import Expectation, LinePattern
from doctorial.shell.verdict import Fault
from doctorial.text import read_file, shown

# Output that would be read as the page's own syntax.
SYNTAX = re.compile(r"^(?:`{3,}|~{3,}|:{3,}|\$(?= |$))|-+8<-+|-->|[\x00-\x08\x0b-\x1f]+")


class Updates:
    """Collects changes from all pages and variants, and writes them once all have run."""

    def __init__(self) -> None:
        self._texts: dict[Line, str | None] = {}  # None removes the line
        self._lock = threading.Lock()

    def settle(self, expectation: Expectation, secrets: Secrets) -> Fault | None:
        """Note what each expected line should be. Returns a fault if no text would do."""
        expected, seen = expectation.expected, list(expectation.seen)
        texts = _refreshed(expected, seen, secrets) if expectation.unmet else [e.line.text.strip() for e in expected]
        if expected and not any((text or "").strip(". ") for text in texts):
            fix = "Mend the command, or remove its expected output."
            return Fault("expectation", expected[0].line, "the step printed nothing that a page can show", fix)
        with self._lock:
            for line, text in zip((item.line for item in expected), texts, strict=True):
                if self._texts.setdefault(line, text) != text:
                    self._texts[line] = line.text.strip()
                    fix = "Put `...` in place of the part that differs, or move the line into the tabs."
                    return Fault("expectation", line, "runs of this page print different lines here", fix)
        return None

    def write(self) -> None:
        stale = {line: text for line, text in self._texts.items() if text != line.text.strip()}
        for path in dict.fromkeys(line.path for line in stale):
            _rewrite(path, {line: text for line, text in stale.items() if line.path == path})


def _rewrite(path: Path, changes: dict[Line, str | None]) -> None:
    file = read_file(path)
    lines = file.raw_lines()
    for line, text in changes.items():
        before, found, after = "".join(lines[line.number - 1 : line.number]).rpartition(line.text.strip())
        if not found:
            raise line.refuse("the page changed during the run, so it was not updated", "Run with --update again.")
        lines[line.number - 1] = "" if text is None else before + text + after
    try:
        write_atomically(path, file.encode("".join(lines)))
    except OSError as error:
        raise Refusal(f"could not be updated: {error.strerror}", path=shown(path), fix="It is as it was.") from None


def _refreshed(expected: Sequence[ExpectedLine], seen: Sequence[str], secrets: Secrets) -> list[str | None]:
    """Keep the lines that still match, and give each other one the likeliest output between its neighbours."""
    places: list[int | None] = []
    for item in expected:
        start = max((place for place in places if place is not None), default=-1) + 1
        pattern = LinePattern(item.text, item.tolerance)
        places.append(next((at for at in range(start, len(seen)) if pattern.matches(seen[at])), None))

    texts: list[str | None] = []
    start = 0
    for index, (item, place) in enumerate(zip(expected, places, strict=True)):
        if place is not None:
            texts.append(item.line.text.strip())
            start = place + 1
            continue
        later = [*places[index + 1 :], len(seen)]
        also_stale, stop = next((count, at) for count, at in enumerate(later) if at is not None)
        candidates = range(start, max(stop - also_stale, min(start + 1, stop)))
        best = max(candidates, key=lambda at: SequenceMatcher(None, item.text, seen[at]).ratio(), default=None)
        texts.append(None if best is None else _reworded(item, seen[best], secrets))
        start = start if best is None else best + 1
    return texts


def _reworded(item: ExpectedLine, actual: str, secrets: Secrets) -> str:
    """`actual`, keeping the author's `...` and placeholders where they still fit."""
    written, filled, words = (re.split(r"(\s+)", text) for text in (item.line.text.strip(), item.text, actual))
    written = written if len(written) == len(filled) else filled
    kept: list[str] = []
    for kind, first, last, start, stop in SequenceMatcher(None, filled, words, autojunk=False).get_opcodes():
        fits = kind == "equal" or LinePattern("".join(filled[first:last]), None).matches("".join(words[start:stop]))
        kept += written[first:last] if fits else words[start:stop]
    # Masked before it was cut into words too, since a secret may hold spaces.
    text = "".join(kept) if secrets.mask(actual) == actual else secrets.mask(actual).replace(MASK, "...")
    return SYNTAX.sub("...", text)
