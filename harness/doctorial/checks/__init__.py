"""Finds faults in pages. Runs nothing, and imports nothing of the project that it checks."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path

from doctorial.checks.findings import Edit, Fault, Finding, Severity
from doctorial.checks.merging import merged
from doctorial.checks.reading.context import Rehearsed, RuleContext, rule_contexts
from doctorial.checks.reading.dependencies import dependencies_of
from doctorial.checks.reading.notebooks import as_in_cells
from doctorial.checks.reading.page_context import PageContext
from doctorial.checks.reading.pins import pinned_from
from doctorial.checks.reading.repository import Repository
from doctorial.checks.reading.source import Source
from doctorial.checks.refusals import weighed_refusal
from doctorial.checks.rules import PAGE_RULES, RULES, SHELL_RULES
from doctorial.checks.sharing import shared_map
from doctorial.checks.silencing import Silences
from doctorial.checks.weighing import ABOUT_TODAYS_TREE, cause_of, weighed, weighed_on_page
from doctorial.commands.script import read_script
from doctorial.commands.shell import Scope, Shell
from doctorial.commands.words import without_holes
from doctorial.errors import Refusal
from doctorial.pages import Block, Line, Page, ReaderSettings, page_files, read_page, with_required_pages
from doctorial.pages.model import FrontMatter, Unread
from doctorial.plan.places import missing_places
from doctorial.text import shown

__all__ = [
    "DESCRIPTIONS",
    "Finding",
    "Rehearsed",
    "check_command",
    "check_page",
    "check_pages",
    "find_pages",
    "invalid_page",
    "merged",
    "named_paths",
]

INVALID_PAGE = "invalid-page"
DESCRIPTIONS = {name: rule.__doc__ or "" for name, rule in RULES.items()} | {
    INVALID_PAGE: "A page that cannot be read, or whose tags, front matter, includes or silencing comments are wrong."
}


def find_pages(paths: Iterable[Path]) -> list[Path]:
    """The given pages and those under the given folders, each once."""
    pages: list[Path] = []
    for path in paths:
        if not path.exists():
            raise Refusal("there is no such page or folder", path=path, fix="Check the path.")
        pages += page_files(path) if path.is_dir() else [path]
    return list(dict.fromkeys(page.resolve() for page in pages))


def check_pages(
    pages: Iterable[Path], root: Path, settings: ReaderSettings | None = None, given: Collection[str] = ()
) -> list[Finding]:
    """Each occurrence of a fault in these pages, by path and line. `root` is the repository that they describe.

    `given` names the variables that a run will set before the page starts, as `--set` does.
    """
    repository = Repository(root)

    def check(path: Path) -> list[Finding]:
        page, required, refusals = _read(path, settings)
        refusals += missing_places(page, (settings and settings.root) or root) if page else ()
        findings = check_page(page, required, repository, given, refusals) if page else []
        for refusal in refusals:
            if severity := weighed_refusal(refusal, page, repository):
                findings.append(replace(invalid_page(refusal, shown(path)), severity=severity))
        return findings

    return _in_order(chain.from_iterable(shared_map(check, list(pages))))


def invalid_page(refusal: Refusal, path: str = "") -> Finding:
    severity: Severity = "warning" if isinstance(refusal, Unread) else "error"
    return Finding(str(refusal.path or path), refusal.line or 1, INVALID_PAGE, severity, refusal.message, refusal.fix)


def check_page(
    page: Page,
    required: Sequence[Page],
    repository: Repository,
    given: Collection[str] = (),
    refusals: list[Refusal] | None = None,
) -> list[Finding]:
    """The findings in a page that is already read. Faults in its silencing comments go to `refusals`."""
    silences = Silences(page, DESCRIPTIONS, [] if refusals is None else refusals)
    shells = list(rule_contexts(page, required, repository, given))
    in_commands = [found for shell in shells for found in _apply_rules(shell, silences)]
    findings = [*in_commands, *_apply_page_rules(PageContext(page, repository, required, shells), silences)]
    return as_in_cells(findings, page)


def check_command(
    command: str,
    root: Path,
    folder: str | None = "",
    typed: tuple[Page, Line] | None = None,
    rehearsed_as: Rehearsed = "admitted",
) -> list[Finding]:
    """The findings in a command as its shell receives it, in `folder` of a copy of `root`, or outside it for None.

    Variables are not judged, since its machine may set any. `typed` is the page and the line that led to the command:
    that page's prose, silencing comments and pinned versions then count. A `skipped` command would run among these very
    files, while the image of an `admitted` one may hold others too.
    """
    repository, unplaced = Repository(root), Line("", Path("command"), 1)
    page, line = typed or (Page(unplaced.path, (unplaced,), FrontMatter(), ()), unplaced)
    lines = tuple(line._replace(text=text) for text in command.split("\n"))
    start = FrontMatter(start="empty") if folder is None else FrontMatter(folder=line._replace(text=folder or "."))
    source, shell = Source(), Shell()
    span = source.add(lines, Block(line, "bash", lines))
    shell.follow(Scope(read_script(source.text, span, is_quoted=True), place="workload"))
    elsewhere = replace(page, path=unplaced.path, front_matter=start)  # the page's own folder excuses nothing here
    context = RuleContext(elsewhere, repository, source, 0, shell, rehearsed_as=rehearsed_as)
    findings = _in_order(_apply_rules(context, Silences(page, DESCRIPTIONS, [])))
    is_pinned = findings and any(pinned_from(one) is not None for one in rule_contexts(page, (), repository))
    return [
        replace(found, severity="warning") if is_pinned and found.rule in ABOUT_TODAYS_TREE else found
        for found in findings
    ]


def named_paths(pages: Iterable[Path], root: Path, settings: ReaderSettings | None = None) -> dict[Path, set[str]]:
    """For each page, the paths from `root` that its findings depend on, whether they exist or not.

    These are the files, folders and modules that it names, the config of its programs, and the pages that it includes,
    requires or links to. A path may be a glob. A page needs checking again when one is changed, moved or deleted.
    """
    repository = Repository(root)
    found: dict[Path, set[str]] = {}
    for path in pages:
        page, required, _ = _read(path, settings)
        found[path] = dependencies_of(page, required, repository) if page else set()
    return found


def _read(path: Path, settings: ReaderSettings | None) -> tuple[Page | None, Sequence[Page], list[Refusal]]:
    page, refusals = None, list[Refusal]()
    try:
        page = read_page(path, settings, refusals)
        return page, with_required_pages(page, settings)[:-1], refusals
    except Refusal as refusal:
        return page, (), [*refusals, refusal]


def _apply_rules(context: RuleContext, silences: Silences) -> Iterator[Finding]:
    for name, check in SHELL_RULES.items():
        for fault in check(context):
            if fault.at < context.start or silences.covers(name, context.source.line(fault.at)):
                continue
            if reported := weighed(name, fault, context):
                yield _finding(name, reported, context.source, fault.cause or cause_of(name, fault, context))


def _apply_page_rules(context: PageContext, silences: Silences) -> Iterator[Finding]:
    for name, check in PAGE_RULES.items():
        for fault in check(context):
            line, message, fix = fault.line, fault.message, fault.fix
            if not silences.covers(name, line) and (severity := weighed_on_page(name, fault, context)):
                path, text = shown(line.path), line.text.strip()
                yield Finding(path, line.number, name, severity, message, fix, text, (), line.cell, fault.cause)


def _finding(rule: str, fault: Fault, source: Source, cause: str) -> Finding:
    line, end = source.line(fault.at), source.line_end(fault.at)
    edits = tuple(Edit(end - change.at, change.old, change.new) for change in fault.changes)
    # Inside a quoted command, what a rule saw may be spelt differently on the page, or lie on another line.
    is_literal = all(
        source.text.startswith(change.old, change.at) and source.line_end(change.at) == end for change in fault.changes
    )
    return Finding(
        shown(line.path),
        line.number,
        rule,
        "error" if fault.certain else "warning",
        without_holes(fault.message),
        without_holes(fault.fix),
        line.text.strip(),
        edits if is_literal else (),
        line.cell,
        cause,
        tuple(other.number for other in map(source.line, fault.also) if other.path == line.path),
    )


def _in_order(findings: Iterable[Finding]) -> list[Finding]:
    """Each finding once, though several tabs, or several pages that include it, may reach it."""
    return sorted(dict.fromkeys(findings), key=lambda finding: (finding.path, finding.line))
