"""The report's copy of each page, with every step's outcome, and the failure, where the page has them."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence

from doctorial.archive.report.markup import escape, output
from doctorial.archive.stored import StoredRun
from doctorial.reports.text import step_outcome
from doctorial.results.records import Failure, StepResult
from doctorial.text import clock

FENCE = re.compile(r"[\s>]*(?:[-*+]\s+|\d+[.)]\s+)?(`{3,}|~{3,}|:{3,})")
SOFT_BREAK = re.compile(r"\n(?=[A-Za-z`(\[])")


def pages(run: StoredRun, logs: Mapping[str, str]) -> Iterator[str]:
    """A step whose text is not in a stored page comes last, with the command that its failure holds."""
    placed: dict[int, dict[int, StepResult]] = {}
    elsewhere = []
    for step in run.result.steps:
        page, at = _place(run, step)
        if at is None or at < 0 or placed.setdefault(page, {}).setdefault(at, step) is not step:
            elsewhere.append(step)
    for index, (path, name) in enumerate(run.pages.items()):
        lines, steps = run.text(name).split("\n"), placed.get(index, {})
        is_open = index == len(run.pages) - 1 or any(step.failure for step in steps.values())
        yield f'<details class="page"{" open" * is_open}><summary><code>{escape(path)}</code></summary>'
        yield from _page(lines, steps, logs)
        yield "</details>"
    yield from (_step(step, [], logs) for step in elsewhere)


def _failure_box(failure: Failure, *, with_command: bool) -> str:
    command = "".join(_line(line.line, line.text, line.line == failure.line) for line in failure.command)
    parts = [
        f"<p><code>{escape(failure.path)}:{failure.line}</code> <b>{escape(failure.message)}</b></p>",
        f'<div class="code" tabindex="0">{command}</div>' if command and with_command else "",
        f"<p>The output of {escape(failure.output_of)} ends:</p>" if failure.output else "",
        output("\n".join(failure.output)) if failure.output else "",
        f'<p class="fix">{escape(failure.fix)}</p>' if failure.fix else "",
    ]
    return f'<div class="failure">{"".join(parts)}</div>'


def _place(run: StoredRun, step: StepResult) -> tuple[int, int | None]:
    if 0 < step.number <= len(run.places):
        page, _, at = run.places[step.number - 1]
        return page, at
    return (list(run.pages).index(step.path), step.line - 1) if step.path in run.pages else (0, None)


def _page(lines: Sequence[str], steps: Mapping[int, StepResult], logs: Mapping[str, str]) -> Iterator[str]:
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
        yield _step(step, lines[start:done], logs)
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


def _prose(lines: Sequence[str]) -> Iterator[str]:
    """As it was written, since rendering Markdown would slow every run. Only headings stand out."""
    if text := "\n".join(lines).strip("\n"):
        in_fence = False
        for paragraph in text.split("\n\n"):
            hashes, _, title = paragraph.partition(" ")
            if not in_fence and hashes and not hashes.strip("#") and "\n" not in title:
                yield f"<h3>{escape(title.strip())}</h3>"
            else:
                is_code = in_fence or "```" in paragraph
                words = f"<code>{escape(paragraph)}</code>" if is_code else escape(SOFT_BREAK.sub(" ", paragraph))
                yield f'<p class="prose">{words}</p>'
            in_fence ^= paragraph.count("```") % 2 == 1


def _step(step: StepResult, lines: Sequence[str], logs: Mapping[str, str]) -> str:
    failure, outcome = step.failure, escape(step_outcome(step))
    blamed = failure.line if failure and failure.path == step.path else 0
    rows = [_line(number, text, number == blamed) for number, text in enumerate(lines, step.line)]
    is_shown = step.line <= blamed < step.line + len(rows)
    remarks = [step.role * (step.role != "test"), "hidden" * step.hidden, step.note]
    time = clock(step.seconds) if step.status in ("passed", "failed") else ""
    log = logs.get(step.log)
    return "".join(
        [
            f'<section class="step {outcome}" id="step-{step.number}">',
            f'<header><span class="badge">{outcome.replace("-", " ")}</span> <b>{escape(step.id)}</b>',
            f' <span class="remark">{escape("; ".join(filter(None, remarks)))}</span> <span>{time}</span></header>',
            f'<div class="code" tabindex="0">{"".join(rows)}</div>' if rows else "",
            _failure_box(failure, with_command=not is_shown) if failure else "",
            f"<details><summary>Output</summary>{output(log)}</details>" if log else "",
            "</section>",
        ]
    )


def _line(number: int, text: str, is_blamed: bool) -> str:
    tag = "mark" if is_blamed else "span"
    return f'<{tag} data-line="{number}">{escape(text)}\n</{tag}>'
