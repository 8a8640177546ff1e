"""What the headings and the words above a block say about whether every reader runs it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from doctorial.pages import Block, Page

HEADING = re.compile(r"(#{1,6}) +(.*)")
OPTION = re.compile(r"[\W\d]*(?:option|method|approach|alternative|choice) +(?:\d+|[A-Z]|one|two|three)\b", re.I)
ASIDE = re.compile(r"troubleshoot|\bFAQ|known (?:issues|problems)|common (?:errors|issues|problems)|uninstall", re.I)
ELSEWHERE = re.compile(r"^\W*(?:(?:on|for) )?(?:windows|mac ?os|os x)\b|\b(?:on|for) (?:windows|mac ?os)\W*$", re.I)
OTHER_WAY = re.compile(
    r"(?:^|[.!?] )\W*(?:or|alternative(?:ly)?|otherwise|equivalently)\b(?!-)|\binstead\W*$"
    r"|\bif you(?:'d| would)? (?:prefer|rather)|\byou can (?:instead|alternatively)",
    re.I,
)
TROUBLE = re.compile(r"\b(?:if|in case)\b[^.]*\b(?:fails?|errors?|encounter|stuck|hangs?|run into|goes wrong)\b", re.I)
WARNED = re.compile(
    r"\b(?:do not|don't|never) (?:run|do|type|use) (?:this|the following)|\b(?:will|would) fail\W*$", re.I
)
OUTPUT = re.compile(
    r"(?<![\w`-])(?:outputs?|prints?|logs?|results?|response|you (?:should|will|would) see|looks? (?:something )?like"
    r"|similar to)\b(?: (?:like|this|is|are|the|following|below|as|follows|something|should|be))*\W*$",
    re.I,
)
A_FILE = re.compile(
    r"\b(?:save|paste|put|add|append)\b[^.]*\b(?:as|in|into|to) (?:your |a file (?:named |called )?)?`[^` ]*\.[^` ]+`"
    r"|\bwith the following contents?\b",
    re.I,
)
ENV_FILE = re.compile(r"\benv(?:ironment)?[ -]file\b|\.env\b", re.I)
ANOTHER_TERMINAL = re.compile(
    r"\b(?:new|another|second|separate|different|other) (?:terminal|shell|tab|window)"
    r"|\b(?:on|from|to) your (?:local (?:machine|computer|terminal)|laptop|workstation)",
    re.I,
)


@dataclass(frozen=True)
class Context:
    headings: tuple[str, ...]  # outermost first
    lead: str  # the paragraph just above the block
    prose: str  # all the words since the block before, with any headings
    opens_section: bool  # no block stands between it and its heading

    @property
    def changes_terminal(self) -> bool:
        return bool(ANOTHER_TERMINAL.search(self.prose.replace("*", "")))

    @property
    def option(self) -> tuple[tuple[str, ...], str] | None:
        """For a block under "Option 2" or the like: what holds the options, and which one this is."""
        labels = (*self.headings, self.lead)
        found = ((labels[:depth], match[0]) for depth, label in enumerate(labels) if (match := OPTION.match(label)))
        return next(found, None)

    @property
    def introduces_output(self) -> bool:
        return bool(OUTPUT.search(self.lead))

    @property
    def introduces_settings(self) -> bool:
        return bool(ENV_FILE.search(self.lead))

    def why_aside(self, *, is_saved: bool) -> str:
        for heading in self.headings:
            if ASIDE.search(heading) or ELSEWHERE.search(heading):
                return f'"{heading}" is not for every reader'
        # In "Use the console. Or run:", the block is the only way that can be typed.
        is_other_way = OTHER_WAY.match(self.lead) if self.opens_section else OTHER_WAY.search(self.lead)
        if is_other_way or any(OTHER_WAY.match(heading) for heading in self.headings[1:]):
            return "it is an alternative: put alternatives in tabs to run each"
        if ELSEWHERE.search(self.lead):
            return "it is for another system"
        if TROUBLE.search(self.lead):
            return "it is for when something goes wrong"
        if WARNED.search(self.lead):
            return "the page warns against it"
        is_file = A_FILE.search(self.lead) and not is_saved
        return 'it is the text of a file: tag it .test file="PATH"' if is_file else ""


def contexts(page: Page) -> Iterator[tuple[Block, Context]]:
    by_opening = {block.opening[1:]: block for block in page.blocks}
    in_code = {line[1:] for block in page.blocks for line in block.lines}
    headings: dict[int, str] = {}
    paragraph: list[str] = []
    prose: list[str] = []
    has_ended, opens_section = False, True
    for line in page.lines:
        text = line.text.strip(" \t>")
        if block := by_opening.get(line[1:]):
            yield (
                block,
                Context(tuple(headings.values()), " ".join(paragraph)[-600:], " ".join(prose)[-2000:], opens_section),
            )
            paragraph, prose, opens_section = [], [], False
        elif line[1:] in in_code or text.startswith(("```", "~~~", ":::", "<!--")):
            continue
        elif heading := HEADING.match(line.text):
            level = len(heading[1])
            headings = {depth: title for depth, title in headings.items() if depth < level} | {level: heading[2][:200]}
            paragraph, opens_section = [], True
            prose.append(f"{heading[2]}.")
        elif text:
            prose.append(text)
            paragraph = [text] if has_ended or re.match(r"(?:[-*+]|\d+\.) ", text) else [*paragraph, text]
        has_ended = not text
