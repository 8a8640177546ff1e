"""Times `doctorial check` on the Markdown in a folder against ShellCheck on the same blocks, as a ratio in one run.

python tests/benchmarks/check_speed.py path/to/project/docs
"""

import argparse
import os
import resource
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from doctorial.checks import find_pages
from doctorial.pages import read_page
from doctorial.pages.model import SHELL_LANGUAGES

CHECK = [sys.executable, "-c", "import sys; from doctorial.cli import main; sys.exit(main())", "check", "--no-baseline"]


def write_blocks(pages, folder):
    """One file for each block that is marked as shell. Finding them is not counted against ShellCheck."""
    blocks = [
        block for page in pages for block in read_page(page, None, []).blocks if block.language in SHELL_LANGUAGES
    ]
    paths = [folder / f"{number}.sh" for number in range(len(blocks))]
    for path, block in zip(paths, blocks, strict=True):
        path.write_text(block.text)
    return paths


def measure(commands):
    """The wall and CPU seconds of some commands, one after another."""
    before, start = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    for command in commands:
        result = subprocess.run(command, capture_output=True, text=True, check=False)
        if result.returncode not in (0, 1) or "Traceback" in result.stderr:
            sys.exit(f"{command[0]} ended with {result.returncode}:\n{result.stderr}")
    wall, after = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
    return wall, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def main(argv=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("docs", type=Path, nargs="?", default=Path("docs"))
    parser.add_argument("--rounds", type=int, default=7)
    arguments = parser.parse_args(argv)
    if not shutil.which("shellcheck"):
        sys.exit("ShellCheck is not installed: apt-get install shellcheck")
    pages = [page for page in find_pages([arguments.docs]) if page.suffix == ".md"]
    with tempfile.TemporaryDirectory() as folder:
        blocks = write_blocks(pages, Path(folder))
        if not blocks:
            sys.exit(f"{arguments.docs} has no shell blocks")
        shellcheck = ["shellcheck", "--norc", "--shell=bash"]
        contenders = {
            "doctorial check": [[*CHECK, *pages]],
            "ShellCheck, one process": [[*shellcheck, *blocks]],
            "ShellCheck, a process a block": [[*shellcheck, block] for block in blocks],
        }
        if shutil.which("taskset"):
            core = str(min(os.sched_getaffinity(0)))
            contenders["doctorial check, on one core"] = [["taskset", "-c", core, *CHECK, *pages]]
        # An installed package has its bytecode, so one untimed run writes it, even where Python is told to write none.
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
        os.environ["PYTHONPYCACHEPREFIX"] = folder
        measure(contenders["doctorial check"])
        # They take turns, so that a change in the machine's load reaches all alike.
        rounds = [{name: measure(commands) for name, commands in contenders.items()} for _ in range(arguments.rounds)]

    print(f"{len(pages)} pages, {len(blocks)} blocks, median of {arguments.rounds} rounds")
    print(f"{'':32}{'wall s':>8}{'CPU s':>8}{'least wall s':>14}{'check / this, wall':>20}{'CPU':>6}{'least':>7}")
    medians = {name: [statistics.median(one[name][kind] for one in rounds) for kind in (0, 1)] for name in contenders}
    own_wall, own_cpu = medians["doctorial check"]
    least = {name: min(one[name][0] for one in rounds) for name in contenders}
    for name, (wall, cpu) in medians.items():
        ratios = f"{own_wall / wall:20.2f}{own_cpu / cpu:6.2f}{least['doctorial check'] / least[name]:7.2f}"
        print(f"{name:32}{wall:8.2f}{cpu:8.2f}{least[name]:14.2f}{ratios}")


if __name__ == "__main__":
    main()
