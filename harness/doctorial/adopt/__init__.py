"""Proposes tags, values, a config and a workflow for docs that have none. Runs nothing, and writes nothing."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from doctorial.adopt.config import REHEARSAL, installed_lines, to_config, value_lines
from doctorial.adopt.installed import pages_that_need_project
from doctorial.adopt.patch import FileChange
from doctorial.adopt.rehearsal import propose_rehearsal
from doctorial.adopt.survey import Survey, survey
from doctorial.adopt.tagging import Tagger
from doctorial.adopt.values import Need, literal_exports, needs_of, propose_values
from doctorial.adopt.workflow import to_workflow
from doctorial.checks.reading.prose import Prose
from doctorial.checks.reading.repository import Repository
from doctorial.config import CONFIG_PLACES, Project
from doctorial.errors import Refusal
from doctorial.gate.changes import repository_top
from doctorial.pages import Line, Page, markdown, page_files, read_page
from doctorial.text import shown

WORKFLOW = Path(".github/workflows/doctorial.yml")
NOT_TUTORIALS = re.compile(r"(?:changelog|changes|history|license|code_of_conduct|security)\.", re.IGNORECASE)


@dataclass
class Proposal:
    project: Project
    top: Path  # of the repository: the diff's paths start here
    changes: list[FileChange] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    surveys: list[Survey] = field(default_factory=list)
    needs: list[Need] = field(default_factory=list)
    profile: str = "emulated"  # the one to run the pages on
    paths: list[str] = field(default_factory=list)  # what the gate names to `check` and `run`; none for the default
    rehearsed_pages: int = 0  # on which something is skipped or admitted

    @property
    def tagged_pages(self) -> list[Path]:
        return [survey.page.path for survey in self.surveys if survey.tagged]

    def note(self, where: Line, text: str) -> None:
        self.notes.append(f"{where.place}: {text}")


def propose(project: Project, place: Path, source: str) -> Proposal:
    """For the page or folder at `place`. `source` is what the workflow will install doctorial from."""
    proposal = Proposal(project, repository_top(project.root))
    proposal.profile = REHEARSAL if REHEARSAL in project.profiles else proposal.profile
    repository = Repository(project.root)
    tutorials = (path for path in _markdown_files(place) if _may_be_tutorial(path, project))
    project.refuse_excluded(place)
    found = list(tutorials) if place.is_dir() else [place]
    if not found:
        raise Refusal("holds no Markdown page", path=shown(place), fix="Name a page, or a folder that holds .md files.")
    paths = list(dict.fromkeys(map(Path.resolve, found)))
    pages = list(_readable(paths, proposal))
    others = [path for path in _markdown_files(project.docs) if path.resolve() not in paths]
    everywhere = [*pages, *_readable(others, Proposal(project, proposal.top))]
    included = {path for page in everywhere for path in page.includes}
    blocks = (block for page in everywhere for block in page.blocks)
    quoted = {line.path for block in blocks for line in block.lines if line.path != block.opening.path}
    for page in pages:
        if page.path in quoted:
            proposal.notes.append(f"{shown(page.path)}: left alone: another page shows its source")
        elif not any(block.tags and block.opening.path == page.path for block in page.blocks):
            _adopt(page, Tagger(page, is_included=page.path in included), repository, proposal)
    _configure(proposal, repository)
    proposal.paths = [] if place.is_relative_to(project.docs) else [place.relative_to(project.root).as_posix()]
    _add_workflow(proposal, source)
    return proposal


def _may_be_tutorial(path: Path, project: Project) -> bool:
    return not NOT_TUTORIALS.match(path.name) and not project.excludes(path)


def _markdown_files(folder: Path) -> Iterator[Path]:
    """Markdown is the one format into which tags can be written."""
    return (path for path in page_files(folder) if path.suffix.lower() in markdown.SUFFIXES)


def _readable(paths: Sequence[Path], proposal: Proposal) -> Iterator[Page]:
    for path in paths:
        try:
            if not path.resolve().is_relative_to(proposal.project.root):
                raise Refusal("lies outside the project", path=shown(path))
            yield read_page(path, proposal.project.reading)
        except Refusal as refusal:
            place = ":".join(str(part) for part in (refusal.path, refusal.line) if part)
            proposal.notes.append(f"{place}: page left alone: {refusal.message}. {refusal.fix}".rstrip())


def _adopt(page: Page, tagger: Tagger, repository: Repository, proposal: Proposal) -> None:
    result = survey(page, tagger, proposal.project.reading)
    proposal.surveys.append(result)
    for decision in result.decisions:
        if decision.reason:
            proposal.note(decision.block.opening, f"left alone: {decision.reason}")
    if not result.tagged:
        return
    tagger.mark(result.tagged[0].block)
    from_outside = result.variables_from_outside(Prose(page.text, page.path, repository))
    if from_outside and not tagger.export_unseen(list(from_outside), result.tagged[0].block):
        for name, where in from_outside.items():
            proposal.note(where, f"no hidden step fits above this to set {name}: declare it under `vars`")
    for decision in result.tagged:
        tagger.tag(decision)
    proposal.needs += needs_of(result, from_outside)
    proposal.changes.append(FileChange(page.path, page.path.read_bytes(), tagger.result()))


def _configure(proposal: Proposal, repository: Repository) -> None:
    project, root = proposal.project, proposal.project.root
    asked = {need.where for need in proposal.needs}
    kept = [(name, where) for one in proposal.surveys for name, _, where in literal_exports(one) if where not in asked]
    given = project.profile(proposal.profile).values
    needs = [need for need in proposal.needs if not given.keys() & need.names]
    values = propose_values(needs, {name for name, _ in kept})
    for name, where in kept:
        if name in values:
            proposal.note(where, f"the profile's {name}, which another place needs, will replace this value")
    pages = ([call for decision in one.tagged for call in decision.calls] for one in proposal.surveys)
    proposal.rehearsed_pages = sum(bool(propose_rehearsal(calls, repository)) for calls in pages)
    installing = list(pages_that_need_project(proposal.surveys, repository))
    if config := next((root / name for name in CONFIG_PLACES if os.path.lexists(root / name)), None):
        if values:
            lines = [f"{shown(config)} is kept as it is. Add these to its `values`:", *value_lines(values, root)]
            proposal.notes.append("\n   ".join(lines))
        if installing:
            lines = [
                f"{shown(config)}: these run the project's code. Add them under `pages`:",
                *installed_lines(installing, root),
            ]
            proposal.notes.append("\n   ".join(lines))
    elif proposal.changes:
        calls = [call for one in proposal.surveys for decision in one.tagged for call in decision.calls]
        rehearsal = propose_rehearsal(calls, repository)
        proposal.profile = REHEARSAL if rehearsal else proposal.profile
        text = to_config(values, rehearsal, installing, root)
        proposal.changes.append(FileChange(root / CONFIG_PLACES[0], None, text.encode()))
        if guessed := [name for name, value in values.items() if value.origin == "guess"]:
            proposal.notes.append(f"{shown(root / CONFIG_PLACES[0])}: check the guesses for {', '.join(guessed)}")


def _add_workflow(proposal: Proposal, source: str) -> None:
    project, target = proposal.project, proposal.top / WORKFLOW
    existing = (path for path in sorted(target.parent.glob("*.y*ml")) if path.is_file())
    ours = (path for path in existing if re.search(rb"\bdoctorial (?:run|check)\b", path.read_bytes()))
    if taken := target if os.path.lexists(target) else next(ours, None):
        proposal.notes += [f"{shown(taken)} is kept as it is."] if proposal.changes else []
        return
    text = to_workflow(source, proposal.profile, project.root.relative_to(proposal.top).as_posix(), proposal.paths)
    proposal.changes.append(FileChange(target, None, text.encode()))
    if not source:
        proposal.notes.append(f"{shown(target)}: fill in DOCTORIAL_SOURCE with a path or git URL to install from")
