"""Proposes tags, values, a config and a workflow for docs that have none. Runs nothing, and writes nothing."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from doctorial.adopt.comment_tags import MdxTagger, RstTagger
from doctorial.adopt.config import REHEARSAL, config_change, profiles_by_page
from doctorial.adopt.markdown_tags import MarkdownTagger
from doctorial.adopt.page_settings import PageProposal, Settler
from doctorial.adopt.patch import FileChange
from doctorial.adopt.survey import Survey, survey
from doctorial.adopt.tagger import Tagger
from doctorial.adopt.workflow import to_workflow
from doctorial.checks.reading.repository import Repository
from doctorial.config import Project
from doctorial.errors import Refusal
from doctorial.gate.changes import repository_top
from doctorial.pages import Line, Page, can_have_steps, page_files, read_page, refuse_untaggable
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
    pages: dict[Path, PageProposal] = field(default_factory=dict)  # those that get tags
    profile: str = "emulated"  # the one to run the pages on
    paths: list[str] = field(default_factory=list)  # what the gate names to `check` and `run`; none for the default

    @property
    def rehearsed_pages(self) -> int:
        """How many have something skipped or admitted."""
        return sum(page.is_rehearsed for page in self.pages.values())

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
    tutorials = (path for path in _taggable_files(place) if _may_be_tutorial(path, project))
    project.refuse_excluded(place)
    found = list(tutorials) if place.is_dir() else [place]
    if not found:
        fix = "Name a page, or a folder that holds .md, .mdx or .rst files."
        raise Refusal("holds no page that can be tagged", path=shown(place), fix=fix)
    refuse_untaggable(found[0])
    paths = list(dict.fromkeys(map(Path.resolve, found)))
    pages = list(_readable(paths, proposal))
    others = [path for path in _taggable_files(project.docs) if path.resolve() not in paths]
    everywhere = [*pages, *_readable(others, Proposal(project, proposal.top))]
    included = {path for page in everywhere for path in page.includes}
    blocks = (block for page in everywhere for block in page.blocks)
    quoted = {line.path for block in blocks for line in block.lines if line.path != block.opening.path}
    taggers: dict[Path, Tagger] = {}
    for page in pages:
        if page.path in quoted:
            proposal.notes.append(f"{shown(page.path)}: left alone: another page shows its source")
        elif not any(block.tags and block.opening.path == page.path for block in page.blocks):
            taggers[page.path] = _tagger(page, is_included=page.path in included)
            _survey(page, taggers[page.path], proposal)
    firsts = {result.page.path: result.tagged[0] for result in proposal.surveys if result.tagged}
    with_room = [path for path, first in firsts.items() if taggers[path].has_room_above(first)]
    given = project.profile(proposal.profile).values
    proposal.pages = Settler(proposal.surveys, repository, given, with_room).settle_all()
    for result in (result for result in proposal.surveys if result.tagged):
        _tag(result, taggers[result.page.path], proposal)
    if proposal.pages:
        _configure(proposal, place, everywhere)
    proposal.paths = [] if place.is_relative_to(project.docs) else [place.relative_to(project.root).as_posix()]
    _add_workflow(proposal, source)
    return proposal


def _may_be_tutorial(path: Path, project: Project) -> bool:
    return not NOT_TUTORIALS.match(path.name) and not project.excludes(path)


def _taggable_files(folder: Path) -> Iterator[Path]:
    return filter(can_have_steps, page_files(folder))


def _tagger(page: Page, *, is_included: bool) -> Tagger:
    suffix = page.path.suffix.lower()
    if suffix == ".rst":
        return RstTagger(page)
    return MdxTagger(page) if suffix == ".mdx" else MarkdownTagger(page, is_included=is_included)


def _readable(paths: Sequence[Path], proposal: Proposal) -> Iterator[Page]:
    for path in paths:
        try:
            if not path.resolve().is_relative_to(proposal.project.root):
                raise Refusal("lies outside the project", path=shown(path))
            yield read_page(path, proposal.project.reading)
        except Refusal as refusal:
            place = ":".join(str(part) for part in (refusal.path, refusal.line) if part)
            proposal.notes.append(f"{place}: page left alone: {refusal.message}. {refusal.fix}".rstrip())


def _survey(page: Page, tagger: Tagger, proposal: Proposal) -> None:
    result = survey(page, tagger, proposal.project.reading)
    proposal.surveys.append(result)
    for decision in result.decisions:
        if decision.reason:
            proposal.note(decision.block.opening, f"left alone: {decision.reason}")


def _tag(result: Survey, tagger: Tagger, proposal: Proposal) -> None:
    path = result.page.path
    if result.clone:
        tagger.hide_above(result.tagged[0], result.clone)
    for decision in result.tagged:
        tagger.tag(decision)
    proposal.changes.append(FileChange(path, path.read_bytes(), tagger.result()))


def _configure(proposal: Proposal, place: Path, everywhere: Sequence[Page]) -> None:
    project = proposal.project
    guarded = dict(profiles_by_page(project, proposal.pages, everywhere))
    is_tested = any(block.tags for page in everywhere if page.path.is_relative_to(place) for block in page.blocks)
    is_all_ours = not is_tested and not project.config.pages and all(path.is_relative_to(place) for path in guarded)
    change = config_change(project, proposal.pages, guarded, place if is_all_ours and len(guarded) > 1 else None)
    if proposal.rehearsed_pages and proposal.profile != REHEARSAL:
        proposal.profile = REHEARSAL
        if change and change.old is not None:
            proposal.notes.append(f"{shown(change.path)} gains the profile {REHEARSAL}. Have your CI run that one too.")
    proposal.changes += [change] if change else []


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
