"""Decides what may be claimed of a page. In any doubt, the claim is the weaker one."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from doctorial.archive.provenance import page_hash, project_path, tagged_places
from doctorial.archive.stored import StoredRun, page_name
from doctorial.pages.model import Page
from doctorial.results.records import StepResult
from doctorial.site.history import History
from doctorial.text import file_name

State = Literal["passed", "partly", "altered", "failed", "changed", "unproven", "unknown", "never"]
Place = tuple[int, int]  # a page of the chain, and a block of that page
PASSES, FAILURES = ("passed", "flaky"), ("failed", "known")
ENDINGS = {
    "rehearsed": "was a rehearsal",
    "kept": "never ran its cleanup (--keep)",
    "skipped": "ran no block that the page shows",
    "running": "has not ended",
} | dict.fromkeys(FAILURES, "failed on another page")


@dataclass(frozen=True)
class MatchingRun:
    """A run of the very steps that a page, and all that it requires, has now."""

    run: StoredRun
    steps: Mapping[Place, StepResult]
    is_own: bool  # or else it ran a page that requires this one
    is_first: bool  # no other page ran before it, which might have set what it forgets to
    labels: frozenset[str]  # of the chosen tabs

    @property
    def variant(self) -> object:
        return frozenset(self.steps), self.labels

    def makes_up_for(self, failure: MatchingRun) -> bool:
        """Whether this run passed the steps that failed, on as real a cluster and with no more help."""
        return (
            (self.run.kind == "real" or failure.run.kind != "real")
            and (self.is_first or not failure.is_first)
            and set(self.run.altered) <= set(failure.run.altered)
            and (failure.run.result.shrunk or not self.run.result.shrunk)
            and all(self.steps[place].status == "passed" for place in failure.faults)
        )

    @property
    def faults(self) -> frozenset[Place]:
        return frozenset(
            at for at, step in self.steps.items() if step.failure and step.failure.message != "interrupted"
        )

    @property
    def has_failed(self) -> bool:
        """Another page's failure is not held against one that it requires."""
        return bool(self.faults) or (self.is_own and self.run.result.status in FAILURES)

    @property
    def why_no_proof(self) -> str:
        """Why it is no proof, though it may not have failed."""
        run, page = self.run, self.run.result
        own = max(place[0] for place in self.steps)
        reasons = {
            ENDINGS.get(page.status, f"was {page.status}"): page.status not in PASSES,
            "was resumed with --from": page.resumed_from,
            "rewrote its expected output with --update": run.updating,
            "left steps out": any(step.status not in ("passed", "skipped") or step.rehearsed for step in page.steps),
            "skipped every step": all(s.status == "skipped" for at, s in self.steps.items() if at[0] == own),
        }
        return next((reason for reason, holds in reasons.items() if holds), "")


@dataclass(frozen=True)
class Evidence:
    state: State
    passes: Sequence[MatchingRun] = ()  # the best first
    others: Sequence[MatchingRun] = ()  # failures that stand, or else the last run that proved nothing
    missing_tabs: Sequence[str] = ()
    matches: Sequence[MatchingRun] = ()  # all of them, oldest first

    @property
    def is_known_failure(self) -> bool:
        return self.state == "failed" and all(match.run.result.status == "known" for match in self.others)

    @property
    def is_shrunk(self) -> bool:
        """Whether a pass that the mark rests on needed the profile's `shrink`."""
        is_pass = self.state in ("passed", "altered")
        return is_pass and any(match.run.result.shrunk for match in _best_of_each_variant(self.passes))

    @property
    def is_refused(self) -> bool:
        return self.state == "unproven" and any(match.run.result.status == "refused" for match in self.others)

    @property
    def runs(self) -> list[MatchingRun]:
        return [*self.passes, *self.others]

    def step_at(self, place: Place) -> tuple[MatchingRun, StepResult] | None:
        found = [(match, match.steps[place]) for match in self.passes if place in match.steps]
        return min(found, key=lambda pair: pair[1].status != "passed", default=None)


def evidence_for(chain: Sequence[Page], root: Path, history: History) -> Evidence:
    """The evidence for the last page of `chain`."""
    if not history.is_known:
        return Evidence("unknown")
    related = runs_with(chain[-1], root, history)
    matches = [found for run in related if (found := _match(run, chain, root))]
    return replace(_weigh(chain, matches, history, was_run=bool(related)), matches=matches)


def blocks_run(chain: Sequence[Page], evidence: Evidence) -> int:
    """How many of the blocks that the page shows were run, by the runs that its mark cites."""
    ran = {
        block
        for match in evidence.runs
        for (page, block), step in match.steps.items()
        if page == len(chain) - 1 and step.status in ("passed", "failed")
    }
    return sum(block.is_for_typing for index, block in enumerate(chain[-1].blocks) if index in ran)


def runs_with(page: Page, root: Path, history: History) -> list[StoredRun]:
    """The runs of any text of this page, and of the pages that require it. Oldest first."""
    groups = (runs for runs in history.by_file_name.get(page.path.name, ()) if numbers_in(runs[0], page, root))
    return sorted((run for runs in groups for run in runs), key=lambda run: (run.started, run.id))


def numbers_in(run: StoredRun, page: Page, root: Path) -> list[int]:
    """Which of a run's pages may be this one."""
    if not run.project_paths:  # the first release gave paths from the folder in which the run was started
        return [number for number, path in enumerate(run.pages) if _may_be_path_of(page, path, root)]
    own = project_path(page.path, root)
    return [
        number
        for number, path in enumerate(run.project_paths)
        # A site in a subfolder has a root of its own.
        if path == own or (_may_be_path_of(page, path, root) and not (root / path).exists())
    ]


def _weigh(chain: Sequence[Page], matches: Sequence[MatchingRun], history: History, *, was_run: bool) -> Evidence:
    passes, failures = _passes_and_failures(matches)
    if failures:
        return Evidence("failed", others=failures)
    if any(_may_be_outdated(match.run, chain[-1], history) for match in passes):
        return Evidence("unknown")
    if passes:
        missing = list(dict.fromkeys(_missing_tabs(chain, passes)))
        is_altered = any(match.run.altered for match in _best_of_each_variant(passes))
        return Evidence("partly" if missing else "altered" if is_altered else "passed", passes, (), missing)
    if matches:
        return Evidence("unproven", others=matches[-1:])
    if any(page_name(run) == file_name(chain[-1].path.stem) for run in history.unreadable):
        return Evidence("unknown")
    return Evidence("changed" if was_run else "never")


def _may_be_path_of(page: Page, recorded: str, root: Path) -> bool:
    """`recorded` leads from some folder, or is a whole path, perhaps of another machine."""
    from_root = project_path(page.path, root).lstrip("/")
    return page.path.as_posix().endswith(f"/{recorded}") or recorded.endswith(f"/{from_root}")


def _blocks_now(run: StoredRun, number: int, page: Page) -> dict[int, int] | None:
    """From each tagged block's place in a page of the run to its place in `page`. None if they would not run alike."""
    now = tagged_places(page)
    if not run.fingerprints:  # of the first release, so only its very text counts
        is_same = page_hash(page) in run.page_hashes[number : number + 1] and not page.front_matter.assumed
        return {at: at for at in now} if is_same else None
    if number >= len(run.tagged) or page.fingerprint not in run.fingerprints[number : number + 1]:
        return None
    return dict(zip(run.tagged[number], now, strict=False))


def _match(run: StoredRun, chain: Sequence[Page], root: Path) -> MatchingRun | None:
    ours: dict[int, int] = {}  # from a page's number in the run to its number in the chain
    places: dict[Place, Place] = {}  # the same for each tagged block
    for number, page in enumerate(chain):
        for at in numbers_in(run, page, root):
            if (blocks := _blocks_now(run, at, page)) is not None:
                ours[at] = number
                places |= {(at, then): (number, now) for then, now in blocks.items()}
                break
        else:
            return None
    results = {step.number: step for step in run.result.steps}
    steps = {
        places[page, block]: results.get(number) or StepResult("", "", 0, "not-run")
        for number, (page, block, _) in enumerate(run.places, 1)
        if (page, block) in places
    }
    has_own_steps = any(page == len(chain) - 1 for page, _ in steps)
    is_whole = len(results) == len(run.places) or run.result.status not in PASSES
    if not (has_own_steps and is_whole):
        return None
    known = {tab.label for page in chain for block in page.blocks for tab in block.tabs}
    labels = frozenset(label for label in known if f" + {label} + " in f" + {run.result.variant} + ")
    return MatchingRun(run, steps, ours.get(len(run.pages) - 1) == len(chain) - 1, max(ours) < len(chain), labels)


def _passes_and_failures(matches: Sequence[MatchingRun]) -> tuple[list[MatchingRun], list[MatchingRun]]:
    """The newest passes and the unmended failures of each variant."""
    by_variant = defaultdict(list)
    for match in matches:
        by_variant[match.variant].append(match)
    passes: list[MatchingRun] = []
    failures: list[MatchingRun] = []
    for variant in by_variant.values():
        green: dict[str, MatchingRun] = {}
        red: dict[object, MatchingRun] = {}
        for match in variant:
            kind = match.run.kind
            if match.has_failed:
                red[kind, match.is_first, match.faults, tuple(match.run.altered), match.run.result.shrunk] = match
                green.pop(kind, None)
            elif match.is_own and match.run.result.status == "refused":
                green.pop(kind, None)  # it was due to run again, perhaps since its code had changed
            elif not match.why_no_proof:
                red = {found: failure for found, failure in red.items() if not match.makes_up_for(failure)}
                if kind not in green or green[kind].run.altered or not match.run.altered:
                    green[kind] = match
        passes += green.values()
        failures += red.values()
    passes.sort(key=lambda match: match.run.started, reverse=True)
    return sorted(passes, key=lambda match: (bool(match.run.altered), match.run.kind != "real")), failures


def _best_of_each_variant(passes: Sequence[MatchingRun]) -> list[MatchingRun]:
    return list({match.variant: match for match in reversed(passes)}.values())


def _may_be_outdated(run: StoredRun, page: Page, history: History) -> bool:
    """Whether a run that cannot be read, and so may have failed, came after this one."""
    names = (page_name(run.id), file_name(page.path.stem))
    return any(page_name(other) in names and other[:15] >= run.id[:15] for other in history.unreadable)


def _missing_tabs(chain: Sequence[Page], passes: Sequence[MatchingRun]) -> Iterator[str]:
    """Those with a tagged block that no pass reached. Expected output is reached only in a variant that shows it."""
    for number, page in enumerate(chain):
        for index, block in enumerate(page.blocks):
            labels = [tab.label for tab in block.tabs]
            if not block.tags:
                continue
            if block.tags.role == "expect":
                is_reached = any(match.labels.issuperset(labels) for match in passes)
            else:
                is_reached = any((number, index) in match.steps for match in passes)
            if not is_reached:
                yield " + ".join(labels)
