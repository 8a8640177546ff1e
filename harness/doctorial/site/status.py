"""How each page stands: how much of it is tested, and what the archive says of it. Its records are the JSON report."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from doctorial.archive.stored import StoredRun
from doctorial.config import Project
from doctorial.errors import Refusal
from doctorial.pages import Page, is_meant_to_run, read_page, with_required_pages
from doctorial.site.evidence import PASSES, Evidence, MatchingRun, evidence_for, numbers_in, runs_with
from doctorial.site.history import History
from doctorial.text import shown

VERSION = 1


@dataclass(frozen=True)
class LastRun:
    status: str
    started: str
    cluster: str
    commit: str | None
    run: str
    variant: str | None
    changed_since: bool  # the page's steps are no longer those that ran
    part_of: str | None  # the page that was run, if it was one that requires this one
    shrunk: bool = False


@dataclass(frozen=True)
class Standing:
    path: str
    blocks: int = 0
    blocks_tested: int = 0
    blocks_skipped: int = 0
    mark: str | None = None  # the site's; None for a page with no step
    last: LastRun | None = None
    runs: int = 0  # a run with all its tries is one
    flaky_runs: int = 0
    chip_hours: float = 0.0
    problem: str | None = None  # why it cannot be read


def pages_of(project: Project) -> list[Path]:
    """Those under the docs folder, and any other that the config has settings for."""
    rules = project.reading.rules
    others = (path.resolve() for path in project.pages_under(project.root)) if rules else ()
    configured = (path for path in others if any(rule.matches(path) for rule in rules))
    return list(dict.fromkeys([*map(Path.resolve, project.pages_under(project.docs)), *configured]))


def standings(project: Project, paths: Sequence[Path], history: History) -> list[Standing]:
    """Of these pages, and of any other in the project that has been run."""
    named = {project.root / name for run in history.runs for name in run.project_paths}
    others = (path for path in named if path.is_relative_to(project.root) and path.is_file())
    wanted = {*paths, *(path for path in others if not project.excludes(path))}
    return [_standing(project, path, history) for path in sorted(wanted)]


def to_json(pages: Sequence[Standing]) -> str:
    return json.dumps({"version": VERSION, "pages": [asdict(page) for page in pages]}, indent=2) + "\n"


def _standing(project: Project, path: Path, history: History) -> Standing:
    standing = Standing(shown(path))
    try:
        faults: list[Refusal] = []
        page = read_page(path, project.reading, faults)
        tags = [block.tags for block in page.shown_blocks if block.tags]
        skipped = sum(bool(tag.skip) for tag in tags)
        standing = replace(
            standing, blocks=len(page.shown_blocks), blocks_tested=len(tags) - skipped, blocks_skipped=skipped
        )
        if faults and is_meant_to_run(path, project.reading):
            raise faults[0]
        chain = with_required_pages(page, project.reading)
    except Refusal as refusal:
        return replace(standing, problem=str(refusal))
    evidence = evidence_for(chain, project.root, history)
    own = [run for run in runs_with(page, project.root, history) if _is_run_of(run, page, project.root)]
    return replace(
        standing,
        mark=evidence.state if page.has_steps else None,
        last=_last(evidence, own),
        runs=sum(run.result.attempt == 1 and run.result.status != "refused" for run in own),
        flaky_runs=len(list(_flaky(own))),
        chip_hours=round(sum(run.result.chip_hours for run in own), 4),
    )


def _is_run_of(run: StoredRun, page: Page, root: Path) -> bool:
    return len(run.pages) - 1 in numbers_in(run, page, root)


def _last(evidence: Evidence, own: Sequence[StoredRun]) -> LastRun | None:
    """The newest run. A variant whose own newest failed comes first, so that a pass of another tab cannot hide it."""
    newest = {match.variant: match for match in evidence.matches if match.is_own or _says_something(match)}
    if match := max(newest.values(), key=lambda match: (match.has_failed, match.run.started), default=None):
        run, status = match.run, match.run.result.status
    elif own:
        run, status = own[-1], own[-1].result.status
    else:
        return None
    part_of = run.result.path if match and not match.is_own else None
    which = run.started, run.cluster, run.commit, run.id, run.result.variant
    return LastRun(status, *which, not match, part_of, run.result.shrunk)


def _says_something(match: MatchingRun) -> bool:
    """A run that failed on another page is no result of this one."""
    return match.has_failed or match.run.result.status in (*PASSES, "rehearsed")


def _flaky(runs: Sequence[StoredRun]) -> Iterator[StoredRun]:
    """Those that passed after a failure with nothing changed: at a later try, or when a commit was run again."""
    has_failed: dict[object, bool] = {}
    for run in runs:
        result, is_green = run.result, run.result.status in (*PASSES, "rehearsed")
        conditions = (run.commit, run.page_hash, run.cluster, result.variant, tuple(sorted(run.values.items())))
        is_repeatable = run.commit and not run.dirty and not result.resumed_from and not run.updating
        if is_green and (result.attempt > 1 or (is_repeatable and has_failed.get(conditions))):
            yield run
        if is_repeatable:
            has_failed[conditions] = result.status == "failed"
