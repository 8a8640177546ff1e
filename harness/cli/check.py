"""`doctorial check`: finds faults without running anything."""

from __future__ import annotations

import argparse
from collections import Counter
from pathlib import Path

from harness.checks import Finding, baseline, check_pages, find_pages, report
from harness.checks.fixes import fix_all, replace_file
from harness.errors import Refusal
from harness.project import Project, find_project
from harness.text import shown


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("paths", nargs="*", type=Path, metavar="PATH", help="pages or folders (default: docs/ and README.md)")
    add("--root", type=Path, metavar="FOLDER", help="the repository that the pages describe")
    add("--json", type=Path, metavar="FILE", help="write the findings as JSON")
    add("--fix", action="store_true", help="apply the safe fixes to the pages")
    add("--baseline", type=Path, metavar="FILE", help=f"accepted findings (default: {baseline.DEFAULT_NAME})")
    add("--write-baseline", action="store_true", help="accept all present findings")
    add("--no-baseline", action="store_true", help="report the accepted findings too")


def main(arguments: argparse.Namespace) -> int:
    project = _project(arguments)
    root = (arguments.root or project.root).resolve()
    pages = find_pages(arguments.paths or _default_paths(root))
    if not pages:
        raise Refusal("no Markdown pages were found", fix="Name a page, or a folder that holds .md files.")
    baseline_file = arguments.baseline or root / baseline.DEFAULT_NAME
    is_used = (arguments.baseline or baseline_file.exists()) and not (arguments.no_baseline or arguments.write_baseline)
    accepted = baseline.read_baseline(baseline_file) if is_used else Counter()

    def check() -> list[Finding]:
        return check_pages(pages, root, project.snippets)

    fixed, findings = fix_all(check) if arguments.fix else ([], check())
    for finding in fixed:
        print(report.as_text(Finding(finding.path, finding.line, finding.rule, finding.severity, "fixed")))
    if arguments.write_baseline:
        baseline.write_baseline(baseline_file, findings, pages, root)
        accepted = baseline.read_baseline(baseline_file)
    sifted = baseline.sift(findings, accepted, pages, root)

    for finding in sifted.new:
        print(report.as_text(finding))
    print(report.summary(sifted.new, len(pages)))
    if sifted.accepted or arguments.write_baseline:
        print(f"{shown(baseline_file)} accepts {report.count(len(sifted.accepted), 'finding')}.")
    if sifted.stale:
        print(f"{report.count(sifted.stale, 'accepted finding')} no longer found: --write-baseline drops them.")
    if arguments.json:
        replace_file(arguments.json, report.as_json(sifted.new).encode())
    return int(any(finding.severity == "error" for finding in sifted.new))


def _project(arguments: argparse.Namespace) -> Project:
    """The project of --root, or else of the first path."""
    if arguments.root and not arguments.root.is_dir():
        raise Refusal("--root is not a folder", path=arguments.root, fix="Give the top folder of the repository.")
    first = arguments.root or next(iter(arguments.paths), Path.cwd())
    project = find_project(first if first.is_dir() else first.parent)
    is_unmarked = not any((project.root / mark).exists() for mark in (".git", "mkdocs.yml", "pyproject.toml"))
    return (
        find_project() if is_unmarked and first.resolve().is_relative_to(Path.cwd()) and not arguments.root else project
    )


def _default_paths(root: Path) -> list[Path]:
    return (
        [path for path in (root / "docs", root / "README.md") if path.exists()] if (root / "docs").is_dir() else [root]
    )
