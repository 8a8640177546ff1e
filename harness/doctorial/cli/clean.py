"""`doctorial clean`."""

import argparse
import contextlib
import tempfile
from collections.abc import Sequence
from pathlib import Path

from doctorial.cli.common import agrees, can_ask
from doctorial.clusters.real.journal import Journal, journals_left_behind
from doctorial.clusters.real.kube import Kube
from doctorial.clusters.real.left_workloads import describe, find_own
from doctorial.clusters.real.run_tool import ToolError, tool_environment
from doctorial.config import Project, Target, find_project
from doctorial.errors import Refusal
from doctorial.reports.text import complain, printable


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--cluster", required=True, metavar="NAME", help="the real cluster's profile in doctorial.yaml")
    add("--dry-run", action="store_true", help="only list what was left")
    add("--yes", action="store_true", help="delete it without asking")


def main(arguments: argparse.Namespace) -> int:
    project = find_project()
    if not (target := project.profile(arguments.cluster).target):
        print(f"The {arguments.cluster} cluster is not a real one. What runs there ends with its run.")
        return 0
    with contextlib.ExitStack() as stack:
        journals, is_all_read = _open_journals(project, target, stack)
        if not journals:
            print(f"No run from {project.root} is known to have left anything on {target}.")
            return int(not is_all_read)
        kube = Kube(target, tool_environment(), Path(stack.enter_context(tempfile.TemporaryDirectory())))
        try:
            kube.connect()
            _clean(kube, journals, arguments)
        except ToolError as error:
            names = ", ".join(record.name for one in journals for record in one.records if not record.is_gone)
            complain(str(Refusal(f"{names} may still be on {target}: {error}", fix=error.fix)))
            return 1
    return int(not is_all_read)


def _open_journals(project: Project, target: Target, stack: contextlib.ExitStack) -> tuple[list[Journal], bool]:
    """Those of this cluster, and whether none was damaged. A run that is still going keeps its own locked."""
    found, is_all_read = [], True
    for path in journals_left_behind(project.state):
        try:
            journal = Journal(path)
        except BlockingIOError:
            continue
        stack.callback(journal.release, forget=False)
        try:
            journal.load(path)
        except Refusal as refusal:
            complain(str(refusal))
            is_all_read = False
            continue
        if journal.cluster == str(target):
            found.append(journal)
        else:
            complain(f'A run of the profile "{journal.profile}" may have left workloads on {journal.cluster}.')
    return found, is_all_read


def _clean(kube: Kube, journals: Sequence[Journal], arguments: argparse.Namespace) -> None:
    every = [(one, record, find_own(kube, one, record)) for one in journals for record in one.records]
    left = [(journal, record, jobset) for journal, record, jobset in every if jobset]
    print(f"Left on {kube.target}:" if left else f"Nothing is left on {kube.target}.")
    for _, record, jobset in left:
        print(printable(f"  {describe(record, jobset)}"), flush=True)
    if arguments.dry_run:
        return
    if left and not arguments.yes and not (can_ask() and agrees("Delete these?")):
        raise Refusal("nothing was deleted", fix="Answer yes on a terminal, or pass --yes.")
    for journal, record, _ in left:
        if found := find_own(kube, journal, record):  # again, since the answer may have taken long
            kube.delete(record, found["metadata"]["uid"])
            print(printable(f"Deleted {record.name}."))
        record.is_gone = True
    for journal in journals:
        journal.release(forget=True)
