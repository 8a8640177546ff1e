"""An install names an extra or a dependency group that the project does not have."""

import re
from collections.abc import Iterator, Sequence
from posixpath import dirname
from typing import Literal, NamedTuple

from doctorial.checks.findings import Fault
from doctorial.checks.reading.context import RuleContext
from doctorial.checks.reading.listed_calls import ListedCall, package_manager_calls
from doctorial.checks.reading.paths import inside, page_folders
from doctorial.checks.reading.projects import MANIFESTS, Project, projects_in, projects_named
from doctorial.checks.reading.repository import canonical
from doctorial.commands.programs import STAND_IN
from doctorial.commands.words import Word
from doctorial.errors import nearest

Kind = Literal["extra", "group"]
Flags = dict[Kind, tuple[str, ...]]
WITH_EXTRAS = re.compile(r"([\w./-]+)\[([\w,. -]+)\](.*)")
# With no bound, or only a lower one, a reader gets the newest release.
TAKES_NEWEST = re.compile(r" *(?:>=? *[\w.]+)?")
OWN_BRANCH = re.compile(r" *@ *git\+https://[\w.-]+/[\w.-]+/[\w.-]+/?(?:@(?:main|master))?")
NAME = re.compile(r"[a-z\d](?:[a-z\d._-]*[a-z\d])?")
ASKS_FOR_NAME = re.compile(r"(?:extra|group|feature|option|dep)s?-?\d|.*-name|name|x+|[abyz]")
UV: Flags = {"extra": ("--extra", "--no-extra"), "group": ("--group", "--only-group", "--no-group")}
POETRY: Flags = {"extra": ("-E", "--extras"), "group": ("--with", "--without", "--only")}
FLAGS: dict[str, Flags] = {
    "uv sync": UV,
    "uv run": UV,
    "poetry install": POETRY,
    "poetry sync": POETRY,
    "pip install": {"group": ("--group",)},
    "uv pip install": {"group": ("--group",)},
}
NAMES_ANOTHER_PROJECT = ("--directory", "--project", "-C", "--no-project", "--no-sync", "--script")
CLONES = re.compile(r"(?i)\b(?:clon(?:e|ing)|fork|check ?out|from source)\b")
MOST_SHOWN = 12


class Asked(NamedTuple):
    kind: Kind
    word: Word  # one name or several
    projects: Sequence[Project]  # any of them may be the one that is meant
    is_sure: bool = True


def check(context: RuleContext) -> Iterator[Fault]:
    for use in package_manager_calls(context):
        for asked in (*_in_requirements(context, use), *_in_flags(context, use)):
            yield from _judge(context, use, asked)


def _in_requirements(context: RuleContext, use: ListedCall) -> Iterator[Asked]:
    for word in use.requirements:
        if "[" not in word.text or not (match := WITH_EXTRAS.fullmatch(word.text)):
            continue
        target, names = match[1], word.after(match.start(2))._replace(text=match[2])
        if target.startswith(".") or "/" in target or word in use.values("-e", "--editable"):
            if not match[3]:
                yield Asked("extra", names, *_projects_at(context, use, target))
        elif TAKES_NEWEST.fullmatch(match[3]) or OWN_BRANCH.fullmatch(match[3]):
            # A release may still have an extra that the repository has dropped.
            is_sure = bool(OWN_BRANCH.fullmatch(match[3])) or context.is_tagged(word.at)
            yield Asked("extra", names, projects_named(context.repository, target), is_sure)


def _in_flags(context: RuleContext, use: ListedCall) -> Iterator[Asked]:
    flags = FLAGS.get(use.name, {})
    given: list[tuple[Kind, Word]] = [("extra", word) for word in use.values(*flags.get("extra", ()))]
    given += [("group", word) for word in use.values(*flags.get("group", ())) if ":" not in word.text]
    if not given or use.has(*NAMES_ANOTHER_PROJECT) or _runs_linked_project(context, use):
        return
    projects, is_sure = _projects_at(context, use, ".", looks_up=use.name.split()[1] not in ("pip", "install"))
    if projects and use.has("--package", "--all-packages"):
        projects = list(projects_in(context.repository).values())
    yield from (Asked(kind, word, projects, is_sure) for kind, word in given)


def _runs_linked_project(context: RuleContext, use: ListedCall) -> bool:
    """Whether an untagged command runs a module of a project that the page links to. It may be meant for that clone."""
    texts = use.call.texts
    if "-m" not in texts[:-1] or context.is_tagged(use.call.at):
        return False
    package = canonical(texts[texts.index("-m") + 1].partition(".")[0])
    others = context.repository.other_projects_in(context.page.text)
    return any(package in map(canonical, address.rstrip(".").split("/")[2:3]) for address in others)


def _projects_at(
    context: RuleContext, use: ListedCall, target: str, *, looks_up: bool = False
) -> tuple[list[Project], bool]:
    """The projects that a path may lead to, and whether the reader is surely in this repository."""
    folder, projects = context.folder_of(use.call), projects_in(context.repository)
    if folder.path is None or _changes_a_manifest(context, use):
        return [], False
    starts = [folder.path]
    if folder.entered is None:  # a page beside a project takes it that the reader is there
        starts += page_folders(context.page.path, context.repository)
    places = [inside(start, target) for start in starts]
    while (looks_up or use.tool == "poetry") and places[0]:
        places.insert(0, dirname(places[0]))
    found = [projects[place] for place in dict.fromkeys(places) if place in projects]
    return found, folder.is_sure and (folder.entered is not None or not _clones_another_project(context, use))


def _clones_another_project(context: RuleContext, use: ListedCall) -> bool:
    """In a command or a sentence above, with no `cd` to say where the reader is."""
    here = context.source.line(use.call.at)
    above = (line.text for line in context.page.lines if line.path != here.path or line.number <= here.number)
    return any(context.repository.other_projects_in(text) for text in above if CLONES.search(text))


def _changes_a_manifest(context: RuleContext, use: ListedCall) -> bool:
    """Whether the page has the reader start a project, add to one, or put another manifest in its place."""
    for other in package_manager_calls(context):
        is_new = other.name in ("uv init", "poetry init", "poetry new")
        if other.call.at < use.call.at and (is_new or other.name in ("uv add", "poetry add")):
            return True
    written = [word.text for call in context.calls for word in call.outputs]
    written += [call.texts[-1] for call in context.calls if call.program in ("cp", "mv", "ln", "sed")]
    return any(text.endswith(MANIFESTS) for text in written)


def _judge(context: RuleContext, use: ListedCall, asked: Asked) -> Iterator[Fault]:
    lists = [project.extras if asked.kind == "extra" else project.groups for project in asked.projects]
    if not lists or None in lists or not asked.word.is_known:
        return
    known = sorted({name for names in lists for name in names or ()})
    accepted = {*map(canonical, known), *(["main"] if use.tool == "poetry" and asked.kind == "group" else [])}
    at = context.blame(asked.word.origin(), asked.word.at)
    for name in re.split("[, ]+", asked.word.text):
        if canonical(name) in accepted or not _is_meant(name, context, at):
            continue
        rest = ", and more" if len(known) > MOST_SHOWN else ""
        fix = f"It has: {', '.join(known[:MOST_SHOWN])}{rest}." if known else f"It has no {asked.kind}s."
        meant = nearest(name, known, 0.75)
        is_elsewhere = _is_another_projects(context, asked, name)
        message = f"{asked.projects[-1].name or 'the project'} has no {asked.kind} named {name}"
        yield Fault(at, message, f"Did you mean {meant}?" if meant else fix, asked.is_sure and not is_elsewhere)


def _is_meant(name: str, context: RuleContext, at: int) -> bool:
    """Rather than a stand-in for any name, or one that the page has the reader define."""
    if context.is_tagged(at):
        return bool(NAME.fullmatch(name.lower()))
    if not NAME.fullmatch(name) or STAND_IN.search(name) or ASKS_FOR_NAME.fullmatch(canonical(name)):
        return False
    return not re.search(rf"""(?m)^[\s+]*["']?{re.escape(name)}["']? *= *\[""", context.page.text)


def _is_another_projects(context: RuleContext, asked: Asked, name: str) -> bool:
    """The prose may have sent the reader to the folder of a project that has it."""
    others = (one for one in projects_in(context.repository).values() if one not in asked.projects and one.folder)
    return any(
        canonical(name) in map(canonical, (one.extras if asked.kind == "extra" else one.groups) or ())
        for one in others
        if one.folder.rpartition("/")[2] in context.prose.outside_code
    )
