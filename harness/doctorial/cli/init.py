"""`doctorial init`: the diff goes to standard output, and all else to standard error."""

import argparse
import os
import sys
from pathlib import Path

from doctorial.adopt import Proposal, propose
from doctorial.adopt.closing import to_table
from doctorial.adopt.first_baseline import record
from doctorial.adopt.patch import to_diff
from doctorial.adopt.workflow import installed_source
from doctorial.checks.fixes import replace_file
from doctorial.config import ROOT_MARKS, Project, find_project
from doctorial.errors import Refusal
from doctorial.reports.text import complain, printable
from doctorial.text import shown


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("path", nargs="?", type=Path, metavar="PATH", help="a page or a folder (default: docs/)")
    add("--write", action="store_true", help="apply the changes instead of printing them, and write a baseline")
    add("--no-baseline", action="store_true", help="with --write: run nothing, and write no baseline")
    add("--source", metavar="PATH|URL", help="what the workflow installs doctorial from (default: its own git URL)")


def main(arguments: argparse.Namespace) -> int:
    place = (arguments.path or Path.cwd()).resolve()
    if not place.exists():
        raise Refusal("there is no such page or folder", path=arguments.path, fix="Check the path.")
    project = _project(place)
    is_whole = not arguments.path or place == project.root
    proposal = propose(project, project.docs if is_whole else place, arguments.source or installed_source())
    if arguments.write:
        _write(proposal)
    else:
        diff = b"".join(to_diff(change, proposal.top) for change in proposal.changes)
        if sys.stdout.isatty():
            diff = printable(diff.decode(errors="replace").replace("\r\n", "\n")).encode()
        sys.stdout.buffer.write(diff)
        sys.stdout.buffer.flush()
    if proposal.notes:
        complain("\n".join(proposal.notes))
    if not proposal.changes:
        complain("Nothing to propose.")
        return 0
    recorded = None
    if arguments.write and not arguments.no_baseline:
        try:
            recorded = record(find_project(project.root), proposal.profile, proposal.tagged_pages, proposal.paths)
        except KeyboardInterrupt:  # a second `init` would find nothing to do, so this is the place to say what is left
            complain(to_table(proposal, None, is_written=True))
            raise
    complain(to_table(proposal, recorded, is_written=arguments.write))
    return 0


def _project(place: Path) -> Project:
    """With nothing to mark its root, the project is the current folder, or else the one above `docs`."""
    project = find_project(place if place.is_dir() else place.parent)
    if any((project.root / mark).exists() for mark in ROOT_MARKS):
        return project
    if place.is_relative_to(Path.cwd()):
        return find_project()
    return find_project(project.root.parent) if project.root.name == "docs" else project


def _write(proposal: Proposal) -> None:
    """Looks at every file first, so that one which cannot be written leaves all as they were."""
    for change in proposal.changes:
        holder = next(folder for folder in change.path.parents if os.path.lexists(folder))
        needed = [holder] if change.old is None else [holder, change.path]
        if not holder.is_dir() or not all(os.access(path, os.W_OK) for path in needed):
            fix = "Check its rights and its folder. Nothing was changed."
            raise Refusal("cannot be written", path=shown(change.path), fix=fix)
    for change in proposal.changes:
        replace_file(change.path, change.new)
