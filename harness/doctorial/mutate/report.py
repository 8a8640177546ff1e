"""What a campaign found, as text and as JSON."""

import json
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from doctorial.mutate.model import CAUGHT, Mutant, Outcome, Verdict
from doctorial.text import shown

VERSION = 1
MOST_DIFF_LINES = 12
LABELS: dict[Verdict, str] = {
    "check": "caught by check",
    "run": "caught by a run",
    "timeout": "timed out",
    "survived": "survived",
    "not-run": "not run",
    "error": "not judged",
}


def headline(mutant: Mutant) -> str:
    return f"{mutant.where.place}: {mutant.description} [{mutant.id}]"


def progress(outcome: Outcome) -> str:
    lines = [f"{LABELS[outcome.verdict]:<16} {headline(outcome.mutant)}"]
    if blame := outcome.blame:
        rule = f" [{outcome.rule}]" if outcome.rule else ""
        lines.append(f"{blame.path}:{blame.line}: {blame.message.splitlines()[0]}{rule}")
    return f"\n{' ' * 19}".join(filter(None, [*lines, outcome.note]))


def share(outcomes: Sequence[Outcome]) -> float | None:
    """The percentage caught, of the mutants that got a verdict."""
    judged = [outcome for outcome in outcomes if outcome.verdict in (*CAUGHT, "survived")]
    return 100 * sum(outcome.verdict in CAUGHT for outcome in judged) / len(judged) if judged else None


def summary(outcomes: Sequence[Outcome], possible: int, seed: int) -> Iterator[str]:
    survivors = [outcome.mutant for outcome in outcomes if outcome.verdict == "survived"]
    for mutant in sorted(survivors, key=lambda mutant: mutant.where[1:]):
        diff = mutant.diff()
        more = [f"... and {len(diff) - MOST_DIFF_LINES} more lines"] if len(diff) > MOST_DIFF_LINES else []
        yield "\n   ".join([f"\nSurvived: {headline(mutant)}", *diff[:MOST_DIFF_LINES], *more])
    counts = Counter(outcome.verdict for outcome in outcomes)
    parts = ", ".join(f"{counts[verdict]} {label}" for verdict, label in LABELS.items() if counts[verdict])
    yield f"\n{len(outcomes)} of {possible} possible mutants, with seed {seed}: {parts}."
    if (caught := share(outcomes)) is not None:
        yield f"Caught {int(caught * 10) / 10:g}% of those judged{', timeouts included' if counts['timeout'] else ''}."
    if survivors:
        yield "A survivor is harmless, or shows what the page does not assert. Try one again with --mutant ID."


def record(outcome: Outcome, mask: Callable[[str], str]) -> dict[str, Any]:
    mutant, blame = outcome.mutant, outcome.blame
    return {
        "id": mutant.id,
        "kind": mutant.kind,
        "path": shown(mutant.where.path),
        "line": mutant.where.number,
        "description": mask(mutant.description),
        "diff": list(map(mask, mutant.diff())),
        "verdict": outcome.verdict,
        "rule": outcome.rule or None,
        "blamed": blame and blame._replace(message=mask(blame.message))._asdict(),
        "variant": outcome.variant,
        "note": mask(outcome.note),
        "seconds": outcome.seconds,
    }


def to_json(about: dict[str, Any], outcomes: Sequence[Outcome], mask: Callable[[str], str]) -> str:
    counts = {verdict: sum(outcome.verdict == verdict for outcome in outcomes) for verdict in LABELS}
    mutants = [record(outcome, mask) for outcome in outcomes]
    report = {"version": VERSION, **about, "counts": counts, "caught_percent": share(outcomes), "mutants": mutants}
    return json.dumps(report, indent=2) + "\n"
