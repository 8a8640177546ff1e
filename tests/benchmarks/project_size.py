"""What a project's size costs: a one-step page among 10,000 files, beside the same page among 30."""

import argparse
import compileall
import resource
import subprocess
import tempfile
from pathlib import Path
from statistics import median

from measure import plain_python, seconds_of

import doctorial
from doctorial.machine import why_not_contained

FEW, MANY, IN_A_FOLDER = 30, 10_000, 25
COMMIT = "git init -q && git add -A && git -c user.name=A -c user.email=a@example.com -c gc.auto=0 commit -qm first"


def write_project(folder, files, has_git):
    for number in range(files):
        path = folder / f"src/part_{number // IN_A_FOLDER}/module_{number}.py"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"NUMBER = {number}\n" * 100)
    (folder / "page.md").write_text("```bash {.test}\ngrep -q NUMBER src/part_0/module_0.py\n```\n")
    if has_git:
        subprocess.run(COMMIT, shell=True, cwd=folder, check=True)
    return folder


def times_of(command, folder):
    """Seconds on the clock, and of CPU time, which says more on a busy machine."""
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    return seconds_of(command, cwd=folder), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=21)
    parser.add_argument("--cluster", choices=["emulated", "local"], default="emulated")
    arguments = parser.parse_args()
    compileall.compile_dir(Path(doctorial.__file__).parent, quiet=1)
    if arguments.cluster == "emulated" and (why := why_not_contained()):
        print(f"Not contained, so the project is copied: {why}")
    with tempfile.TemporaryDirectory() as scratch:
        python = plain_python(Path(scratch, "plain"))
        command = [python, "-m", "doctorial", "run", "page.md", "--cluster", arguments.cluster]
        command += ["--archive", Path(scratch, "runs")]  # or the upload to the emulated bucket would flatter the ratio
        for name, has_git in {"a git repository": True, "a plain folder": False}.items():
            folders = [write_project(Path(scratch, f"{name} of {files}"), files, has_git) for files in (FEW, MANY)]
            _, *rounds = ([times_of(command, folder) for folder in folders] for _ in range(arguments.rounds + 1))
            for place, clock in enumerate(("", ", CPU time")):
                few, many = (median(times[place] for times in side) for side in zip(*rounds, strict=True))
                print(f"{name + clock:27} {FEW} files {few:.2f} s, {MANY:,} files {many:.2f} s: {many / few:.2f} times")


if __name__ == "__main__":
    main()
