"""`doctorial clean`."""

import argparse
import contextlib
import tempfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from doctorial.cli.common import agrees, can_ask
from doctorial.clusters.real.journal import Journal, Record, journals_left_behind
from doctorial.clusters.real.kube import Kube
from doctorial.clusters.real.left_workloads import describe, find_own
from doctorial.clusters.real.machines.records import describe_machine, is_machine, require_details
from doctorial.clusters.real.machines.removal import remove
from doctorial.clusters.real.machines.survey import Survey
from doctorial.clusters.real.run_tool import ToolError, tool_environment
from doctorial.config import Project, Target, find_project
from doctorial.errors import Refusal
from doctorial.reports.text import complain, printable


class Leftover(NamedTuple):
    journal: Journal
    record: Record
    lines: Sequence[str]  # that describe it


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
        troubles = _clean(kube, journals, arguments)
    for error in dict.fromkeys(error for _, error in troubles):
        names = ", ".join(record.name for record, cause in troubles if cause is error)
        complain(str(Refusal(f"{names} may still be on {target}: {error}", fix=error.fix)))
    return int(bool(troubles) or not is_all_read)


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
            require_details(journal)
        except Refusal as refusal:
            complain(str(refusal))
            is_all_read = False
            continue
        if journal.cluster == str(target):
            found.append(journal)
        else:
            complain(f'A run of the profile "{journal.profile}" may have left workloads on {journal.cluster}.')
    return found, is_all_read


def _clean(kube: Kube, journals: Sequence[Journal], arguments: argparse.Namespace) -> list[tuple[Record, ToolError]]:
    """Returns what could not be looked up or deleted. A cluster that is out of reach spares no machine."""
    troubles: list[tuple[Record, ToolError]] = []
    left = _find(kube, journals, troubles)
    if left or not troubles:
        print(f"Left on {kube.target}:" if left else f"Nothing is left on {kube.target}.")
    for line in (line for one in left for line in one.lines):
        print(printable(f"  {line}"), flush=True)
    if arguments.dry_run:
        return troubles
    if left and not arguments.yes and not (can_ask() and agrees("Delete these?")):
        raise Refusal("nothing was deleted", fix="Answer yes on a terminal, or pass --yes.")

    def delete(one: Leftover) -> None:
        try:
            _delete(kube, one)
        except ToolError as error:
            troubles.append((one.record, error))

    with ThreadPoolExecutor(32) as pool:  # side by side, since a machine takes minutes
        list(pool.map(delete, left))
    for journal in journals:
        if not any(record in journal.records for record, _ in troubles):
            journal.release(forget=True)
    return troubles


def _find(kube: Kube, journals: Sequence[Journal], troubles: list[tuple[Record, ToolError]]) -> list[Leftover]:
    survey, left = Survey(tool_environment()), []
    every = [(journal, record) for journal in journals for record in journal.records if not record.is_gone]
    if workloads := [record for _, record in every if not is_machine(record)]:
        try:
            kube.connect()
        except ToolError as error:
            troubles += [(record, error) for record in workloads]
            every = [(journal, record) for journal, record in every if is_machine(record)]
    for journal, record in every:
        try:
            if is_machine(record):
                lines = [describe_machine(record, machine) for machine in survey.made_by(record)]
            else:
                lines = [describe(record, found)] if (found := find_own(kube, journal, record)) else []
            left += [Leftover(journal, record, lines)] if lines else []
        except ToolError as error:
            troubles.append((record, error))
    return left


def _delete(kube: Kube, one: Leftover) -> None:
    """Looks again first, since the answer may have taken long."""

    def tell(what: object) -> None:
        print(printable(f"Deleted {what}.") + "\n", end="", flush=True)  # in one piece, since other threads print too

    record, environment = one.record, tool_environment()
    if is_machine(record):
        remove(lambda: Survey(environment).made_by(record), environment, kube.target, lambda gone: tell(f"the {gone}"))
    elif found := find_own(kube, one.journal, record):
        kube.delete(record, found["metadata"]["uid"])
        tell(record.name)
