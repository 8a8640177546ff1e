"""How the time and memory of `doctorial check` grow with ten times the pages of a project's docs."""

import argparse
import re
import statistics
import sys
import tempfile
from pathlib import Path

from measure import MemoryWatch, seconds_of

from doctorial.checks import find_pages
from doctorial.config import find_project

SHELL_FENCE = re.compile(r"^([ \t]*)```+(?:bash|sh|shell)\b.*\n", re.MULTILINE)
TIMES = 10


def copy_pages(docs, folder, copies):
    """Each copy's blocks get a comment of their own, so that no cache can serve two copies."""
    for copy in range(copies):
        for page in find_pages([docs]):
            target = folder / str(copy) / page.relative_to(docs)
            target.parent.mkdir(parents=True, exist_ok=True)
            target.write_text(SHELL_FENCE.sub(rf"\g<0>\1# copy {copy}\n", page.read_text()))
    return folder


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("docs", type=Path, nargs="?", default=Path("docs"))
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()
    docs = arguments.docs.resolve()
    check = [sys.executable, "-m", "doctorial", "check", "--no-baseline", "--root", find_project(docs).root]
    with tempfile.TemporaryDirectory() as scratch:
        commands = [[*check, copy_pages(docs, Path(scratch, f"times-{copies}"), copies)] for copies in (1, TIMES)]
        rounds = [[seconds_of(command, statuses=(0, 1)) for command in commands] for _ in range(arguments.rounds)]
        with MemoryWatch(every=0.02) as watch:
            seconds_of(commands[1], statuses=(0, 1))
    few, many = map(statistics.median, zip(*rounds, strict=True))
    pages = len(find_pages([docs]))
    print(f"{pages} pages: {few:.2f} s")
    print(f"{pages * TIMES} pages: {many:.2f} s, {many / few:.1f} times as long, {watch.peak_mb:.0f} MB at the peak")


if __name__ == "__main__":
    main()
