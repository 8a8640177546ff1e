"""Cuts each stored page into its prose and its steps, so that the report shows outcomes where the page has them."""

import re
from collections.abc import Iterator, Mapping, Sequence

from doctorial.archive.stored import StoredRun
from doctorial.results.records import StepResult

FENCE = re.compile(r"[\s>]*(?:[-*+]\s+|\d+[.)]\s+)?(`{3,}|~{3,}|:{3,})")
SOFT_BREAK = re.compile(r"\n(?=[A-Za-z`(\[])")
# "step", with its result and numbered lines; or "heading", "code" or "prose", with its text
Part = tuple[str, StepResult | str, Sequence[tuple[int, str]]]


def lay_out(run: StoredRun) -> tuple[list[tuple[str, bool, list[Part]]], list[StepResult]]:
    """Each page's path, whether to unfold it, and its parts. Then the steps whose text is in no stored page."""
    placed: dict[int, dict[int, StepResult]] = {}
    pages, unplaced = [], []
    for step in run.result.steps:
        page, _, at = run.places[step.number - 1] if 0 < step.number <= len(run.places) else (0, 0, None)
        if at is None or at < 0 or placed.setdefault(page, {}).setdefault(at, step) is not step:
            unplaced.append(step)
    for index, (path, name) in enumerate(run.pages.items()):
        steps = placed.get(index, {})
        is_open = index == len(run.pages) - 1 or any(step.failure for step in steps.values())
        pages.append((path, is_open, list(_parts(run.text(name).split("\n"), steps))))
    return pages, unplaced


def _parts(lines: Sequence[str], steps: Mapping[int, StepResult]) -> Iterator[Part]:
    starts = sorted(steps)
    head = lines[: min(starts, default=len(lines))]
    done = head.index("---", 1) + 1 if head[:1] == ["---"] and "---" in head[1:] else 0  # the front matter
    for start, following in zip(starts, [*starts[1:], len(lines)], strict=False):
        yield from _prose(lines[done:start])
        step, done = steps[start], _end(lines, start, following)
        blamed = start + step.failure.line - step.line if step.failure and step.failure.path == step.path else start
        while done <= blamed < following:  # it is in expected output, further down
            done = _end(lines, done, following) if FENCE.match(lines[done]) else done + 1
        while done + 1 < following and not lines[done].strip() and _opens_expected(lines[done + 1]):
            done = _end(lines, done + 1, following)
        yield "step", step, list(enumerate(lines[start:done], step.line))
    yield from _prose(lines[done:])


def _opens_expected(line: str) -> bool:
    return ".expect" in line and bool(FENCE.match(line))


def _end(lines: Sequence[str], start: int, stop: int) -> int:
    """The line after the block that opens at `start`."""
    opening = lines[start] if start < len(lines) else ""
    fence = FENCE.match(opening)
    closer = fence[1] if fence else "-->" if "<!--" in opening else ""
    margin = opening[: len(opening) - len(opening.lstrip())]
    for at in range(start + 1, min(stop, len(lines))):
        if closer and (lines[at].lstrip(" \t>").startswith(closer) if fence else closer in lines[at]):
            return at + 1
        if not closer and lines[at].strip() and not lines[at].startswith(margin):
            return at
    return stop


def _prose(lines: Sequence[str]) -> Iterator[Part]:
    """As it was written, since rendering Markdown would slow every run. Only headings stand out."""
    if text := "\n".join(lines).strip("\n"):
        in_fence = False
        for paragraph in text.split("\n\n"):
            hashes, _, title = paragraph.partition(" ")
            if not in_fence and hashes and not hashes.strip("#") and "\n" not in title:
                yield "heading", title.strip(), ()
            elif in_fence or "```" in paragraph:
                yield "code", paragraph, ()
            else:
                yield "prose", SOFT_BREAK.sub(" ", paragraph), ()
            in_fence ^= paragraph.count("```") % 2 == 1
