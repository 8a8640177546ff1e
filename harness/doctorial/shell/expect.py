"""Matches output against what the page shows, as it streams by."""

import math
import re
from collections import deque
from collections.abc import Sequence

from doctorial.errors import nearest
from doctorial.plan.model import ExpectedLine
from doctorial.shell.pairing import Pairing
from doctorial.shell.screen import visible

NUMBER = re.compile(r"(?<![A-Za-z_\d.])((?:(?<!\w)[-+])?(?:\d+(?:\.\d+)?|\.\d+)(?:[eE][-+]?\d+)?)")
ANY_NUMBER = r"(?<![\d.])([-+]?(?>\d+(?:\.\d+)?|\.\d+)(?:[eE][-+]?\d+)?+)"
LONGEST_LINE = 1 << 20
REMEMBERED_LINES, REMEMBERED_WIDTH = 5000, 2000
MOST_LISTED = 5


class LinePattern:
    """One expected line. Its pieces between `...` are found left to right, so no line can make it backtrack."""

    def __init__(self, text: str, tolerance: float | None) -> None:
        self.tolerance = tolerance or 0.0
        self.pieces: list[tuple[re.Pattern[str], list[float]]] = []
        self.exact = text if tolerance is None and "..." not in text else None
        texts = text.split("...") if self.exact is None else []
        for index, piece in enumerate(texts):
            parts = [piece] if tolerance is None else NUMBER.split(piece)
            pattern = ANY_NUMBER.join(re.sub(r"(?:\\[ \t])+", r"[ \\t]++", re.escape(part)) for part in parts[::2])
            if tolerance is None:  # columns move with their numbers, so only a tolerance lets spacing differ
                pattern = re.escape(piece)
            pattern = r"\A" * (index == 0) + pattern + r"\Z" * (index == len(texts) - 1)
            self.pieces.append((re.compile(pattern), [float(number) for number in parts[1::2]]))

    def matches(self, line: str) -> bool:
        # mkdocs shows a tab as spaces, so a page cannot hold a line any other way.
        spellings = {line, line.expandtabs(4), line.expandtabs(8)} if "\t" in line else {line}
        return any(self._matches(spelling) for spelling in spellings)

    def _matches(self, line: str) -> bool:
        if self.exact is not None:
            return line == self.exact
        at = 0
        for pattern, numbers in self.pieces:
            while (found := pattern.search(line, at)) and not all(map(self._is_close, numbers, found.groups())):
                at = found.start() + 1
            if not found:
                return False
            at = found.end()
        return True

    def _is_close(self, expected: float, text: str) -> bool:
        actual = float(text)
        allowed = math.inf if math.isinf(self.tolerance) else self.tolerance * abs(expected) * (1 + 1e-9)
        return math.isfinite(actual) and abs(actual - expected) <= allowed


class Expectation:
    """Each expected line must equal a whole output line of its own: in order, or within its block in any order."""

    def __init__(self, expected: Sequence[ExpectedLine]) -> None:
        self.expected = expected
        self.patterns = [LinePattern(line.text, line.tolerance) for line in expected]
        self.met = 0  # the first expected line that has no output line
        self._groups = deque(groups_of(expected))
        self._pairing = Pairing()  # of the first of the groups
        self.seen: deque[str] = deque(maxlen=REMEMBERED_LINES)  # for the hint, and for --update
        self._partial = ""
        self._prompt_at = 0  # where in the unfinished line a reader's prompt stood

    def feed(self, text: str) -> None:
        if self.met == len(self.patterns):
            return
        *lines, self._partial = (self._partial + text).split("\n")
        if len(self._partial) > LONGEST_LINE:
            half = LONGEST_LINE // 4
            self._partial = f"{self._partial[:half]}\0{self._partial[-half:]}"
        if lines and self._prompt_at:
            whole, lines[0], self._prompt_at = lines[0], lines[0][self._prompt_at :], 0
            lines[0] = lines[0] if self._is_next(lines[0]) else whole
        for line in lines:
            if line := visible(line).strip():
                self.seen.append(line[:REMEMBERED_WIDTH])
                self._take(line)

    def _take(self, line: str) -> None:
        if self._groups and self._pairing.add(self._fits(line)):
            group = self._groups[0]
            self.met = next((at for at in range(self.met, group.stop) if at not in self._pairing.paired), group.stop)
            if self.met == group.stop:
                self._groups.popleft()
                self._pairing = Pairing()

    def _fits(self, line: str) -> list[int]:
        return [at for at in self._groups[0] if self.patterns[at].matches(line)]

    def end_command(self) -> None:
        """A line left unfinished ends at the prompt if the commands are typed, and goes on if they are pasted."""
        if self._partial and (self._is_next(self._partial) or self._is_next(self._partial[self._prompt_at :])):
            self.end_line()
        self._prompt_at = len(self._partial)

    def end_line(self) -> None:
        """A reader's next prompt ends the line of a command that did not."""
        self.feed("\n")

    def _is_next(self, line: str) -> bool:
        return bool(self.unmet and (line := visible(line).strip()) and self._pairing.can_add(self._fits(line)))

    @property
    def unmet(self) -> ExpectedLine | None:
        return self.expected[self.met] if self.met < len(self.expected) else None

    def why_unmet(self) -> str:
        """What is known of the first unmet line, as lines of advice."""
        seen, line = list(self.seen)[-200:], self.expected[self.met]
        is_printed = any(map(self.patterns[self.met].matches, seen))
        if is_printed and self._pairing.is_wanted(self.met):
            hint = "Each expected line needs an output line of its own, and too few like this one were printed.\n"
        elif is_printed:
            advice = "" if line.unordered_in else " If the order varies, add order=any."
            hint = f"It was printed, but not after the expected lines above it.{advice}\n"
        else:
            hint = f"The closest line was: {near}\n" if (near := nearest(line.text, seen, 0.5)) else ""
        others = [self.expected[at].text for at in self._groups[0] if at > self.met and at not in self._pairing.paired]
        more = [f"and {len(others) - MOST_LISTED} more\n"] if len(others) > MOST_LISTED else []
        return "".join([hint, *(f"Also missing: {text}\n" for text in others[:MOST_LISTED]), *more])


def groups_of(expected: Sequence[ExpectedLine]) -> list[range]:
    """The places of the lines, in groups that must follow one another. Within a group, any order will do."""
    groups: list[range] = []
    for at, line in enumerate(expected):
        joins = at and line.unordered_in and line.unordered_in == expected[at - 1].unordered_in
        groups.append(range(groups.pop().start if joins else at, at + 1))
    return groups


class Prompts:
    """Says what to reply as each prompt shows. Replies to the same prompt go in order, and the last one repeats."""

    def __init__(self, answers: Sequence[tuple[str, str]]) -> None:
        self.replies: dict[str, list[str]] = {}
        for prompt, reply in answers:
            self.replies.setdefault(prompt, []).append(reply)
        self._recent = ""

    def feed(self, text: str) -> list[str]:
        if not self.replies:
            return []
        self._recent += text
        due = []
        while shown := [(at, -len(p), p) for p in self.replies if (at := self._recent.find(p)) >= 0]:
            at, _, prompt = min(shown)
            replies = self.replies[prompt]
            due.append(replies.pop(0) if len(replies) > 1 else replies[0])
            self._recent = self._recent[at + len(prompt) :]
        self._recent = self._recent[-max(map(len, self.replies)) :]
        return due
