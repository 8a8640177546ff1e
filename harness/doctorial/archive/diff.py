"""What changed between two runs: page, values, versions and the first step that differs."""

from collections.abc import Iterator, Mapping
from difflib import unified_diff
from itertools import islice, zip_longest
from pathlib import Path

from doctorial.archive.stored import StoredRun
from doctorial.reports.text import describe_failure
from doctorial.results.records import StepResult

LOG_BYTES, LOG_DIFF_LINES = 1 << 16, 40


def diff_runs(old: StoredRun, new: StoredRun) -> Iterator[str]:
    yield f"--- {old.id} ({old.result.status})"
    yield f"+++ {new.id} ({new.result.status})"
    sections = {
        "Run": _changes(_identity(old), _identity(new)),
        "Page": _page_changes(old, new),
        "Values": _changes(old.values, new.values),
        "Versions": _changes(old.versions, new.versions),
        "First step that differs": _first_difference(old, new),
    }
    for title, changes in sections.items():
        lines = list(changes)
        yield f"{title}:" if lines else f"{title}: no change"
        yield from (f"  {line}" for line in lines)


def _identity(run: StoredRun) -> dict[str, str | None]:
    return {"page": run.result.path, "variant": run.result.variant, "cluster": run.cluster, "commit": run.commit}


def _changes(old: Mapping[str, str | None], new: Mapping[str, str | None]) -> Iterator[str]:
    for name in {**old, **new}:
        if old.get(name) != new.get(name):
            before, after = ("(none)" if side.get(name) is None else side[name] for side in (old, new))
            yield f"{name}: {before} -> {after}"


def _page_changes(old: StoredRun, new: StoredRun) -> Iterator[str]:
    if old.page_hash == new.page_hash:
        return
    # From the end, so that the pages themselves are compared even when what they require has changed.
    for before, after in zip_longest(reversed(old.pages), reversed(new.pages), fillvalue=""):
        texts = (run.text(run.pages[path]).splitlines() if path else [] for run, path in ((old, before), (new, after)))
        yield from unified_diff(next(texts), next(texts), before or "(none)", after or "(none)", n=2, lineterm="")


def _first_difference(old: StoredRun, new: StoredRun) -> Iterator[str]:
    """By outcome. Output alone is no difference, since times and names change in every run."""

    def keyed(run: StoredRun) -> dict[tuple[str, str], StepResult]:
        return {("" if s.path == run.result.path else Path(s.path).name, s.id): s for s in run.result.steps}

    olds, news = keyed(old), keyed(new)
    for key in {**news, **olds}:
        before, after = olds.get(key), news.get(key)
        if (step := after or before) and _outcome(before) != _outcome(after):
            yield f"{step.id} ({step.path}:{step.line}): {_outcome(before)} -> {_outcome(after)}"
            if failure := step.failure or (before and before.failure):
                yield from describe_failure(failure).splitlines()
            if before and after:
                logs = (run.text(side.log, LOG_BYTES).splitlines() for run, side in ((old, before), (new, after)))
                yield from islice(unified_diff(next(logs), next(logs), "before", "after", lineterm=""), LOG_DIFF_LINES)
            return


def _outcome(step: StepResult | None) -> str:
    return "absent" if step is None else step.status + (f" with status {step.exit}" if step.exit else "")
