"""The gate on a change to one page's prose, beside `doctorial check` on all of a project's pages."""

import argparse
import os
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
from itertools import cycle, islice
from pathlib import Path

from measure import seconds_of

ROOT = Path(__file__).resolve().parents[2]
SHELL_FENCE = re.compile(r"^([ \t]*)```+bash\b.*\n", re.MULTILINE)
SHORT_PAGE = "# Train\n" + "\nRun this:\n\n```bash {.test}\npython3 -m trainer.sft steps=3\n```\n" * 3
DOCTORIAL = [sys.executable, "-m", "doctorial"]


def make_project(folder, pages, *, short):
    """The trainer, and copies of its tutorials or else short pages. No two are equal, so no cache can serve two."""
    shutil.copytree(ROOT / "trainer", folder / "trainer", ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", ".dockerignore", ".gitignore"):
        shutil.copy(ROOT / name, folder)
    tutorials = sorted((ROOT / "docs" / "tutorials").glob("*.md"))
    for index, page in enumerate(islice(cycle(tutorials), pages)):
        target = folder / "docs" / str(index // len(tutorials)) / page.name
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_text(SHELL_FENCE.sub(rf"\g<0>\1# copy {index}\n", SHORT_PAGE if short else page.read_text()))
    author = ["-c", "user.name=Benchmark", "-c", "user.email=benchmark@example.com"]
    for words in (["init", "--quiet"], ["add", "--all"], [*author, "commit", "--quiet", "--message", "Start"]):
        subprocess.run(["git", *words], cwd=folder, check=True, env=os.environ | {"GIT_CONFIG_GLOBAL": os.devnull})


def measure(pages, rounds, *, short):
    commands = (["check"], ["check", "--changed", "HEAD"], ["run", "--changed", "HEAD"])
    with tempfile.TemporaryDirectory() as scratch:
        make_project(Path(scratch), pages, short=short)
        with Path(scratch, "docs", "0", "build_image.md").open("a") as page:  # most of its folder requires this one
            page.write("\nOne more sentence.\n")
        said = subprocess.run([*DOCTORIAL, *commands[-1]], cwd=scratch, capture_output=True, text=True)
        if "No page is selected" not in said.stdout:
            sys.exit(f"The change was to select nothing:\n{said.stdout}{said.stderr}")
        return [
            [seconds_of([*DOCTORIAL, *words], statuses=(0, 1), cwd=scratch) for words in commands]
            for _ in range(rounds)
        ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pages", type=int, default=300)
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()
    for name, short in (("short pages", True), ("tutorials", False)):
        rounds = measure(arguments.pages, arguments.rounds, short=short)
        medians = map(statistics.median, zip(*rounds, strict=True))
        ratio = statistics.median((checked + ran) / whole for whole, checked, ran in rounds)
        times = "check {:.2f} s, check --changed {:.2f} s, run --changed {:.2f} s".format(*medians)
        print(f"{arguments.pages} {name}: {times}. The last two together take {ratio:.2f} times as long as check.")


if __name__ == "__main__":
    main()
