"""Finds the tests that a change took off a page. It is a failure if the block is still in the docs."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from difflib import SequenceMatcher
from typing import NamedTuple

from doctorial.pages import Block, Page
from doctorial.pages.model import CONSOLE_LANGUAGES, SHELL_LANGUAGES
from doctorial.results.records import Failure, SourceLine
from doctorial.text import plural, shown

# The share of their words that two blocks, or the sentences that lead to them, have in common.
ALIKE_IN_A_SECTION, ALIKE_ANYWHERE = 0.6, 0.8


class Placed(NamedTuple):
    """A block, with what tells it from the others once its text is edited."""

    block: Block
    words: tuple[str, ...]
    lead_in: list[str]  # the words of the last line of prose before it


class Comparison:
    """A page before and after a change."""

    def __init__(self, old: Page, new: Page, since: str) -> None:
        self.old_page, self.page, self.since = old, new, since
        self.old, self.new = _placed(old), _placed(new)
        self.pairs: dict[int, int] = {}  # from each old block that is still there to the new
        self._pair()

    def failures(self) -> Iterator[Failure]:
        bare = {new.block.opening: (old.block, new.block) for old, new in self._tests() if new and not new.block.tags}
        for old, new in (*bare.values(), *(pair for pair in self._cut_out() if pair[1].opening not in bare)):
            yield _lost_tag(old, new, self.since)

    def _cut_out(self) -> Iterator[tuple[Block, Block]]:
        """Each untagged block that now holds a command which a step has lost, after that step."""
        tested = {command: old.block for old in self.old if old.block.is_run for command in _commands(old.block)}
        shown_before = {command for old in self.old if not old.block.tags for command in _commands(old.block)}
        tagged = {command for new in self.new if new.block.tags for command in _commands(new.block)}
        lost, edited = tested.keys() - tagged - shown_before, tagged - tested.keys()
        for new in (new.block for new in self.new if not new.block.tags):
            for command in (command for command in _commands(new) if command in lost):
                if not any(_alike(command, other) >= ALIKE_IN_A_SECTION for other in edited):
                    yield tested[command], new
                    break

    def departures(self) -> list[Block]:
        """The tested blocks that left the page."""
        return [old.block for old, new in self._tests() if not new]

    def arrivals(self) -> list[Block]:
        return [self.new[at].block for at in self._free_new()]

    def notes(self) -> Iterator[str]:
        """The other ways in which the page tests less than it did."""
        name, deleted = shown(self.page.path), 0
        for old, new in self._tests():
            deleted += new is None
            if new and (before := old.block.tags) and (after := new.block.tags):
                place = new.block.opening.place
                if after.skip:
                    yield f"{place}: this block is now skipped: {after.skip}"
                elif after.only and after.only != before.only:
                    yield f"{place}: this block now runs only on {after.only} clusters."
                elif new.block.hidden and not old.block.hidden:
                    yield f"{place}: this step is now hidden, so readers no longer see what is tested."
                elif after.role == "expect" != before.role:
                    yield f"{place}: this block is now expected output, and is not run."
        if deleted:
            yield f"{name}: {plural(deleted, 'tested block')} left this page."
        before_clusters, clusters = self.old_page.front_matter.clusters, self.page.front_matter.clusters
        if clusters and (not before_clusters or set(before_clusters) - set(clusters)):
            yield f"{name} now runs only on {', '.join(clusters)}."

    def _tests(self) -> Iterator[tuple[Placed, Placed | None]]:
        """Each block that ran, and what became of it. Expected output counts only while its step still runs."""
        step_runs = False
        for index, old in enumerate(self.old):
            new = self.new[self.pairs[index]] if index in self.pairs else None
            if not old.block.tags:
                continue
            if old.block.tags.role != "expect":
                step_runs = old.block.is_run and (new.block.is_run if new else self._is_replaced(index))
            if old.block.is_run and (step_runs or old.block.tags.role != "expect"):
                yield old, new

    def _is_replaced(self, index: int) -> bool:
        """Whether a new step stands where this one did."""
        return any(self.new[at].block.is_run for at in self._gap_after(index))

    def _pair(self) -> None:
        """First the blocks whose text is the same, then those that are alike, and last those in the same place."""
        same: Sequence[Callable[[Placed], object]] = (
            lambda one: (one.words, bool(one.block.tags), one.block.hidden, one.lead_in),
            lambda one: (one.words, one.block.hidden, one.lead_in, one.block.heading),
            lambda one: (one.words, bool(one.block.tags), one.block.hidden),
            lambda one: (one.words, one.block.hidden),
            lambda one: one.words,
        )
        for key in same:
            free: dict[str, list[int]] = {}
            for at in self._free_new():
                free.setdefault(repr(key(self.new[at])), []).append(at)
            for index in self._free_old():
                if fitting := free.get(repr(key(self.old[index]))):
                    self.pairs[index] = fitting.pop(0)
        scored = [(self._likeness(index, at), -index, -at) for index in self._free_old() for at in self._free_new()]
        for score, index, at in sorted(scored, reverse=True):
            if score and -index not in self.pairs and -at not in self.pairs.values():
                self.pairs[-index] = -at
        for index in self._free_old():
            in_place = [at for at in self._gap_after(index) if _is_rewritten(self.old[index], self.new[at])]
            if in_place:
                self.pairs[index] = in_place[0]

    def _free_old(self) -> list[int]:
        return [index for index in range(len(self.old)) if index not in self.pairs]

    def _free_new(self) -> list[int]:
        return sorted(set(range(len(self.new))) - set(self.pairs.values()))

    def _gap_after(self, index: int) -> list[int]:
        """The new blocks that lie between the neighbours of an old one."""
        start = next((self.pairs[one] for one in reversed(range(index)) if one in self.pairs), -1)
        end = min((at for at in self.pairs.values() if at > start), default=len(self.new))
        return list(range(start + 1, end))

    def _likeness(self, index: int, at: int) -> float:
        old, new = self.old[index], self.new[at]
        enough = ALIKE_IN_A_SECTION if old.block.heading == new.block.heading else ALIKE_ANYWHERE
        if (score := _alike(old.words, new.words)) < enough:
            return 0
        return score + _alike(old.lead_in, new.lead_in) / 2 + (old.block.is_run == new.block.is_run) / 4


def moved_without_tags(departures: Iterable[Block], arrivals: Sequence[Block], since: str) -> Iterator[Failure]:
    """The steps that left one page and came to another, word for word, with no tag."""
    steps = {_words(old): old for old in departures if old.tags and old.tags.role != "expect" and not old.tags.skip}
    still_tagged = {_words(new) for new in arrivals if new.tags}
    for new in arrivals:
        if (words := _words(new)) in steps and words not in still_tagged:
            yield _lost_tag(steps[words], new, f"{since}, on another page")


def _lost_tag(old: Block, new: Block, since: str) -> Failure:
    assert old.tags
    line, role = new.opening, old.tags.role
    message = f"this block was tested at {since}, and has lost its .{role} tag"
    spelling = {".rst": ".. test: {}", ".mdx": "{{/* test: {} */}}"}.get(line.path.suffix.lower(), "{{{}}}")
    fix = "Put the tag back. If it cannot run, say why: " + spelling.format(f'.{role} skip="why"')
    return Failure(shown(line.path), line.number, message, fix, (SourceLine(line.number, line.text),))


def _words(block: Block) -> tuple[str, ...]:
    return tuple(word for word in block.text.split() if word not in ("$", "\\"))


def _commands(block: Block) -> list[tuple[str, ...]]:
    """The words of each line that is typed. One word alone, such as `done`, could come from anywhere."""
    if block.language not in SHELL_LANGUAGES | CONSOLE_LANGUAGES or (block.tags and block.tags.role == "expect"):
        return []
    lines = (line.strip() for line in block.text.replace("\\\n", " ").split("\n"))
    typed = (line.removeprefix("$ ") for line in lines if line.startswith("$ ") or not block.has_prompts)
    return [words for line in typed if len(words := tuple(line.split())) > 1 and not line.startswith("#")]


def _is_rewritten(old: Placed, new: Placed) -> bool:
    """Whether a block with other text is the same step of the page: the same words lead to the same kind of block."""
    typed = SHELL_LANGUAGES | CONSOLE_LANGUAGES
    languages = {old.block.language, new.block.language}
    is_same_kind = (len(languages) == 1 or languages <= typed) and old.block.hidden == new.block.hidden
    return is_same_kind and _alike(old.lead_in, new.lead_in) >= ALIKE_IN_A_SECTION


def _alike(old: Sequence[str], new: Sequence[str]) -> float:
    return SequenceMatcher(None, old, new, autojunk=False).ratio()


def _placed(page: Page) -> list[Placed]:
    position = {(line.path, line.number): index for index, line in enumerate(page.lines)}
    placed = []
    for block in page.blocks:
        above = position.get((block.opening.path, block.opening.number), 0)
        texts = (page.lines[index].text.strip(" \t>") for index in reversed(range(above)))
        lead_in = next((text for text in texts if text and not text.startswith("<!--")), "")
        is_prose = not lead_in.startswith(("```", "~~~", "-->"))
        placed.append(Placed(block, _words(block), lead_in.split() if is_prose else []))
    return placed
