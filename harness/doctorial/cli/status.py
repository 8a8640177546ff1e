"""`doctorial status`."""

import argparse
import contextlib
import os
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from doctorial.archive.gcs import BucketError
from doctorial.cli.common import add_cluster_argument
from doctorial.config import find_project
from doctorial.errors import Refusal
from doctorial.gate.outputs import write_report
from doctorial.reports.text import complain, printable
from doctorial.site.history import read_history
from doctorial.site.status import Standing, pages_of, standings, to_json
from doctorial.text import plural

HEADING = ("Page", "Tested", "Flaky", "Chip-hours", "Last result")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_cluster_argument(parser)
    parser.add_argument("--archive", metavar="gs://BUCKET/PREFIX|FOLDER", help="as it was given to `run`")
    parser.add_argument("--json", type=Path, metavar="FILE", help="write the same as JSON")


def main(arguments: argparse.Namespace) -> int:
    project = find_project()
    paths = pages_of(project)
    places = [arguments.archive] if arguments.archive else []
    if places and "://" not in places[0] and not Path(os.path.expanduser(places[0])).is_dir():  # noqa: PTH111 (pathlib raises)
        raise Refusal("is not a folder", path=places[0], fix="Give --archive as you did to `run`.")
    try:
        with contextlib.ExitStack() as stack:
            history = read_history(stack, project, places, arguments.cluster, complain)
    except BucketError as error:
        fix = f"Runs that are still on disk can be read with --archive {project.state / 'runs'}"
        raise Refusal(f"the bucket cannot be read: {error}", fix=fix) from None
    pages = standings(project, paths, history)
    for problem in (*map(str, history.unreadable.values()), *(page.problem for page in pages if page.problem)):
        complain(problem)
    print(printable("\n".join([*_table(pages), "", _total(pages)])))
    if arguments.json:
        write_report(arguments.json, to_json(pages))
    return 0


def _table(pages: Sequence[Standing]) -> Iterator[str]:
    rows = [HEADING, *map(_row, pages)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        yield "  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip()


def _row(page: Standing) -> tuple[str, ...]:
    tested = f"{page.blocks_tested} of {page.blocks}"
    if page.blocks_skipped:
        tested += f", {page.blocks_skipped} skipped"
    flaky = f"{page.flaky_runs} of {page.runs}" if page.runs else "-"
    hours = f"{page.chip_hours:.2f}" if page.chip_hours >= 0.01 else "<0.01" if page.chip_hours else "-"
    return page.path, tested, flaky, hours, _last_result(page)


def _last_result(page: Standing) -> str:
    if not (last := page.last) or not page.mark:
        return _outcome(page)
    status = f"{last.status}, shrunk" if last.shrunk else last.status
    words = [status + (f" [{last.variant}]" if last.variant else ""), last.started[:10], f"on {last.cluster}"]
    words += [f"as part of {last.part_of}"] if last.part_of else []
    words += ["changed since"] if last.changed_since else []
    return ", ".join(words)


def _outcome(page: Standing) -> str:
    if page.problem:
        return "unreadable"
    if not page.mark or not (page.last or page.blocks_tested):
        return "untested" if page.blocks else "without blocks"
    if not page.last:
        return "never run" if page.mark == "never" else "not confirmed"
    return "changed" if page.last.changed_since else page.last.status + (" (shrunk)" if page.last.shrunk else "")


def _total(pages: Sequence[Standing]) -> str:
    outcomes = ", ".join(f"{count} {outcome}" for outcome, count in Counter(map(_outcome, pages)).most_common())
    tested, blocks = sum(page.blocks_tested for page in pages), sum(page.blocks for page in pages)
    return f"{plural(len(pages), 'page')}: {outcomes or 'none found'}. Tested: {tested} of {plural(blocks, 'block')}."
