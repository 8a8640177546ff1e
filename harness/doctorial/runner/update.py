"""`--update`: rewrites the expected lines that are stale, and no other byte."""

import re
import threading
from collections.abc import Sequence
from difflib import SequenceMatcher
from pathlib import Path
from typing import NamedTuple

from doctorial.errors import Refusal
from doctorial.files import write_atomically
from doctorial.pages.model import Line
from doctorial.plan.model import ExpectedLine
from doctorial.secrets import DISTINCTIVE_LENGTH, Secrets
from doctorial.shell.expect import NUMBER, REMEMBERED_WIDTH, Expectation, LinePattern, groups_of
from doctorial.shell.pairing import Pairing
from doctorial.shell.verdict import Fault
from doctorial.text import read_file, shown

# Output that would be read as the page's own syntax.
SYNTAX = re.compile(r"^(?:`{3,}|~{3,}|:{3,}|(?:\$|>>>)(?= |$))|-+8<-+|-->|[\x00-\x08\x0b-\x1f]+")
NOT_FINITE = re.compile(r"(?<![\w/])(?<!\w[.-])[-+]?(?:nan|NaN|NAN|[iI]nf(?:inity)?)(?![\w-]|\.\w)")
LINES_OF_A_KEY = 200


class Change(NamedTuple):
    """An expected line, and the output line that it is to show."""

    item: ExpectedLine
    seen: Sequence[str]  # all the output, since a private key is known by the lines around it
    place: int
    secrets: Secrets

    def text(self, secrets: Secrets) -> str:
        return _reworded(self.item, self.seen, self.place, secrets)


class Updates:
    """Collects changes from all pages and variants, and writes them once all have run and all secrets are known."""

    def __init__(self) -> None:
        self._texts: dict[Line, str | None] = {}  # None removes the line
        self._changes: dict[Line, Change] = {}
        self._secrets: list[Secrets] = []
        self._lock = threading.Lock()

    def keep_out(self, secrets: Secrets) -> None:
        """What a page's run knows to be secret by its end is written into no page."""
        self._secrets.append(secrets)

    def settle(self, expectation: Expectation, secrets: Secrets) -> Fault | None:
        """Note what each expected line should be. Returns a fault if no text would do."""
        expected, seen = expectation.expected, list(expectation.seen)
        texts: dict[int, str | None] = {at: item.line.text.strip() for at, item in enumerate(expected)}
        stale = _stale(expected, seen) if expectation.unmet else {}
        changes = {at: Change(expected[at], seen, place, secrets) for at, place in stale.items() if place is not None}
        texts |= {at: changes[at].text(secrets) if at in changes else None for at in stale}
        for at in stale:
            if number := _number_gone_wrong(expected[at], texts[at] or "", seen):
                fix = "Mend the command. If that is the right output, write it into the page yourself."
                return Fault("expectation", expected[at].line, f"the step printed {number} in place of a number", fix)
        if expected and not any(map(_checks_anything, texts.values())):
            fix = "Mend the command, or remove its expected output."
            return Fault("expectation", expected[0].line, "the step printed nothing that a page can show", fix)
        with self._lock:
            for line, text in ((expected[at].line, text) for at, text in texts.items()):
                if self._texts.setdefault(line, text) != text:
                    self._texts[line] = line.text.strip()
                    fix = "Put `...` in place of the part that differs, or move the line into the tabs."
                    return Fault("expectation", line, "runs of this page print different lines here", fix)
            self._changes |= {change.item.line: change for change in changes.values()}
        return None

    def write(self) -> None:
        stale = {line: text for line, text in self._texts.items() if text != line.text.strip()}
        # A short secret of another page would turn up by chance, and cost this one a real check.
        everywhere = {
            value for secrets in self._secrets for value in secrets.values if len(value) >= DISTINCTIVE_LENGTH
        }
        all_secret = []
        for line, change in self._changes.items():
            if line in stale:
                known = Secrets(everywhere | change.secrets.values, change.secrets.settings)
                earlier, stale[line] = stale[line], change.text(known)
                if _checks_anything(earlier) and not _checks_anything(stale[line]):
                    all_secret.append(line)
                    del stale[line]
        for path in dict.fromkeys(line.path for line in stale):
            _rewrite(path, {line: text for line, text in stale.items() if line.path == path})
        if all_secret:
            raise all_secret[0].refuse("this line was not updated, since all of its output is a secret", "Remove it.")


def _rewrite(path: Path, changes: dict[Line, str | None]) -> None:
    file = read_file(path)
    lines = file.raw_lines()
    for line, text in changes.items():
        before, found, after = "".join(lines[line.number - 1 : line.number]).rpartition(line.text.strip())
        if not found:
            raise line.refuse("the page changed during the run, so it was not updated", "Run with --update again.")
        if path.suffix.lower() == ".rst" and (before + after).strip():
            raise line.refuse("this line is in a table, so the page was not updated", "Write the new output yourself.")
        lines[line.number - 1] = "" if text is None else before + text + after
    try:
        write_atomically(path, file.encode("".join(lines)))
    except OSError as error:
        raise Refusal(f"could not be updated: {error.strerror}", path=shown(path), fix="It is as it was.") from None


def _stale(expected: Sequence[ExpectedLine], seen: Sequence[str]) -> dict[int, int | None]:
    """For each expected line that no longer matches, the likeliest output line between its neighbours, if any."""
    groups = groups_of(expected)
    places = _places(expected, groups, seen)
    unmatched = [at for at in range(len(expected)) if at not in places]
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
                places[at] = place
                taken.add(place)
        start = max((places[at] + 1 for at in group if at in places), default=start)
    return {at: places.get(at) for at in unmatched}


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


def _checks_anything(text: str | None) -> bool:
    return bool((text or "").strip(". "))


def _number_gone_wrong(item: ExpectedLine, new_text: str, seen: Sequence[str]) -> str:
    """The `nan` or `inf` that the line would gain, or that stands for one of its numbers anywhere in the output."""

    def without_numbers(text: str) -> str:
        return NUMBER.sub("0", NOT_FINITE.sub("0", " ".join(text.split())))

    allowed, pattern = len(NOT_FINITE.findall(item.text)), LinePattern(without_numbers(item.text), None)
    alike = (line for line in seen if NOT_FINITE.search(line) and pattern.matches(without_numbers(line)))
    for line in (new_text, *(alike if NUMBER.search(item.text) else ())):
        if len(found := NOT_FINITE.findall(line)) > allowed:
            return found[-1]
    return ""


def _reworded(item: ExpectedLine, seen: Sequence[str], place: int, secrets: Secrets) -> str:
    """The output line with `...` for its secrets, keeping the author's `...` and placeholders where they still fit."""
    first_shown = max(0, place - LINES_OF_A_KEY)
    actual = secrets.mask_lines(seen[first_shown : place + LINES_OF_A_KEY], "...")[place - first_shown]
    if len(seen[place]) == REMEMBERED_WIDTH:  # it was cut short, perhaps within a secret
        actual = re.sub(r"\S*$", "...", actual, count=1)
    written, filled, words = (re.split(r"(\s+)", text) for text in (item.line.text.strip(), item.text, actual))
    if len(written) != len(filled):  # a value holds spaces, so the placeholders cannot be kept
        written = filled = re.split(r"(\s+)", " ".join(secrets.mask_lines([item.text], "...")))
    kept: list[str] = []
    for kind, first, last, start, stop in SequenceMatcher(None, filled, words, autojunk=False).get_opcodes():
        fits = kind == "equal" or LinePattern("".join(filled[first:last]), None).matches("".join(words[start:stop]))
        kept += written[first:last] if fits else words[start:stop]
    return SYNTAX.sub("...", "".join(kept))
