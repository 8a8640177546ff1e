"""`doctorial check`: finds faults without running anything."""

import argparse
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from doctorial.checks import (
    DESCRIPTIONS,
    INVALID_PAGE,
    Finding,
    baseline,
    check_pages,
    find_pages,
    invalid_page,
    merged,
    report,
)
from doctorial.checks.fixes import fix_all
from doctorial.config import REPOSITORY_MARKS, Project, find_project
from doctorial.config.places import find_config
from doctorial.errors import Refusal
from doctorial.gate.outputs import Outputs, add_gate_arguments
from doctorial.pages import READERS, markdown, page_files, read_page, refuse_unknown_format
from doctorial.reports import problems
from doctorial.reports.text import complain, printable
from doctorial.text import plural, shown


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("paths", nargs="*", type=Path, metavar="PATH", help="pages or folders (default: docs/ and the README)")
    add("--root", type=Path, metavar="FOLDER", help="the repository that the pages describe")
    add("--fix", action="store_true", help="apply the safe fixes to the pages")
    add("--baseline", type=Path, metavar="FILE", help=f"accepted findings (default: {baseline.DEFAULT_NAME})")
    add("--write-baseline", action="store_true", help="accept all present findings")
    add("--no-baseline", action="store_true", help="report the accepted findings too")
    add_gate_arguments(parser)


def main(arguments: argparse.Namespace) -> int:
    outputs = Outputs(arguments)
    outputs.prepare()
    pages: Sequence[Path] = ()
    findings: Sequence[Finding] = ()
    refused = ""
    try:
        pages, findings = _check(arguments, outputs)
        outputs.problems += problems.of_findings(findings)
    except Refusal as refusal:
        complain(refused := str(refusal))
        outputs.problems.append(problems.of_refusal(refusal))

    def as_junit() -> str:
        from doctorial.reports.junit import checked_to_junit

        return checked_to_junit([shown(page) for page in pages], outputs.problems)

    outcome = "refused" if refused else report.summary(findings, len(pages)) if pages else "skipped"
    outputs.finish(f"doctorial check: {outcome}", lambda: report.as_json(findings, refused), as_junit, (), DESCRIPTIONS)
    return 2 if refused else int(any(finding.severity == "error" for finding in findings))


def _check(arguments: argparse.Namespace, outputs: Outputs) -> tuple[Sequence[Path], list[Finding]]:
    """The pages that were checked, and the findings that the baseline does not accept."""
    project = _project(arguments)
    outputs.root = root = (arguments.root or project.root).resolve()
    pages: Sequence[Path] = find_pages(paths := arguments.paths or _default_paths(root))
    if not pages:
        raise Refusal("no pages were found", fix=f"Name a page, or a folder that holds some: {', '.join(READERS)}.")
    excluded = {page for page in pages if project.excludes(page)}
    named = _not_excluded([path for path in arguments.paths if not path.is_dir()], excluded)
    if not (pages := [page for page in pages if page not in excluded]):
        _say("Every page is excluded, so nothing was checked.")
        return (), []
    for path in named:
        refuse_unknown_format(path)
    for folder in (path for path in paths if path.is_dir() and not any(page_files(path))):
        _say(f"{shown(folder)} holds no page in a format that is read, so nothing in it was checked.")
    baseline_file = arguments.baseline or root / baseline.DEFAULT_NAME
    is_used = (arguments.baseline or baseline_file.exists()) and not (arguments.no_baseline or arguments.write_baseline)
    accepted = baseline.read_baseline(baseline_file) if is_used else Counter()
    blanks = {key for profile in project.profiles.values() for key in profile.values if not key.isidentifier()}
    unmatched = [invalid_page(refusal) for refusal in project.unmatched_keys()]
    if arguments.changed is not None:
        from doctorial.gate.changes import find_change
        from doctorial.gate.removed import with_removed
        from doctorial.gate.selection import pages_to_check

        outputs.change = find_change(root, arguments.changed)
        selection = pages_to_check(project, root, pages, outputs.change, [baseline_file])
        pages, outputs.notes = selection.pages, selection.notes
        _say("\n".join(selection.notes))
        if not pages and not unmatched:
            return (), []

    def check() -> list[Finding]:
        findings = [*unmatched, *check_pages(pages, root, project.reading, blanks)]
        _refuse_unread(named, findings)
        return with_removed(findings, pages, root, project.reading, outputs.change) if outputs.change else findings

    fixed, findings = fix_all(check) if arguments.fix else ([], check())
    for finding in fixed:
        _say(report.as_text(Finding(finding.path, finding.line, finding.rule, finding.severity, "fixed")))
    if arguments.write_baseline:
        baseline.write_baseline(baseline_file, findings, pages, root)
        accepted = baseline.read_baseline(baseline_file)
    sifted = baseline.sift(findings, accepted, pages, root)

    new = merged(sifted.new)
    for finding in new:
        _say(report.as_text(finding))
    _say(report.summary(new, len(pages)))
    if sifted.accepted or arguments.write_baseline:
        _say(f"{shown(baseline_file)} accepts {plural(len(sifted.accepted), 'finding')}.")
    if sifted.stale:
        _say(f"{plural(sifted.stale, 'accepted finding')} no longer found: --write-baseline drops them.")
    return pages, new


def _refuse_unread(named: Sequence[Path], findings: Sequence[Finding]) -> None:
    """A Markdown page that cannot be read is a finding instead, which a baseline may have accepted."""
    for path in named if any(finding.rule == INVALID_PAGE for finding in findings) else ():
        if path.suffix.lower() not in markdown.SUFFIXES:
            read_page(path, faults=[])


def _not_excluded(named: Sequence[Path], excluded: set[Path]) -> list[Path]:
    """A page that is named is left out too, since pre-commit names every changed file."""
    left_out = [path for path in named if excluded and path.resolve() in excluded]
    for path in left_out:
        _say(f"{path} is excluded, so it is not checked.")
    return [path for path in named if path not in left_out]


def _say(text: str) -> None:
    print(printable(text))


def _project(arguments: argparse.Namespace) -> Project:
    """The project of --root, or else of the first path."""
    if arguments.root and not arguments.root.is_dir():
        raise Refusal("--root is not a folder", path=arguments.root, fix="Give the top folder of the repository.")
    first = arguments.root or next(iter(arguments.paths), Path.cwd())
    project = find_project(first if first.is_dir() else first.parent)
    is_unmarked = not any((project.root / mark).exists() for mark in REPOSITORY_MARKS)
    is_below = first.resolve().is_relative_to(Path.cwd()) and not arguments.root
    if is_below and (is_unmarked or (not find_config(project.root) and find_config(Path.cwd()))):
        return find_project()
    return project


def _default_paths(root: Path) -> list[Path]:
    if not (root / "docs").is_dir():
        return [root]
    return [root / "docs", *(path for suffix in READERS if (path := root / f"README{suffix}").exists())]
