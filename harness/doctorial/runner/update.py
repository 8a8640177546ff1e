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
from doctorial.shell.expect import Expectation, LinePattern, groups_of
from doctorial.shell.pairing import Pairing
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
    groups = groups_of(expected)
    places = _places(expected, groups, seen)
    texts: list[str | None] = [item.line.text.strip() if at in places else None for at, item in enumerate(expected)]
    start = 0
    for group in groups:
        following = min((at for at in places if at >= group.stop), default=len(expected))
        stop = min((place for at, place in places.items() if at >= group.stop), default=len(seen))
        stale = [at for at in group if at not in places]
        room = range(start, max(stop - (following - group.stop), min(start + len(stale), stop))) if stale else ()
        taken = set(places.values())
        likeness = {(at, place): _likeness(expected[at].text, seen[place]) for at in stale for place in room}
        for at, place in sorted(likeness, key=lambda pair: -likeness[pair]):
            if at not in places and place not in taken:
                places[at], texts[at] = place, _reworded(expected[at], seen[place], secrets)
                taken.add(place)
        start = max((places[at] + 1 for at in group if at in places), default=start)
    return texts


def _places(expected: Sequence[ExpectedLine], groups: Sequence[range], seen: Sequence[str]) -> dict[int, int]:
    """For each expected line that still matches, the output line that it takes."""
    places: dict[int, int] = {}
    for group in groups:
        patterns, pairing = {at: LinePattern(expected[at].text, expected[at].tolerance) for at in group}, Pairing()
        for place in range(max(places.values(), default=-1) + 1, len(seen)):
            pairing.add([at for at in group if patterns[at].matches(seen[place])], place)
            if len(pairing.paired) == len(group):
                break
        places |= {at: output.number for at, output in pairing.paired.items()}
    return places


def _likeness(one: str, other: str) -> float:
    return SequenceMatcher(None, one, other).ratio()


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
