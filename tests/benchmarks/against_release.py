"""`rl_multihost` side by side with that of a release, with an empty compile cache and then with a warm one.

Each side has its own caches. A first run, which is given apart, also fills that of packages.
"""

import argparse
import compileall
import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path
from statistics import median

from measure import seconds_of

ROOT = Path(__file__).resolve().parents[2]
RELEASE = "d8c60d3"
VARIANTS = {"A process per host": "Local sources", "Pathways": "Release package"}
CACHES = ["empty", "warm"]
UV = [sys.executable, "-m", "uv", "--quiet"]


def install(checkout, scratch):
    """With the versions that this environment has, so that only Doctorial differs."""
    if not (python := checkout / ".venv/bin/python").exists():
        frozen = subprocess.check_output([*UV[:-1], "pip", "freeze", "--exclude-editable", "--python", sys.executable])
        (versions := scratch / "versions.txt").write_bytes(frozen)
        subprocess.run([*UV, "venv", "--seed", "--python", sys.executable, checkout / ".venv"], check=True)
        options = ["--python", python, "--compile-bytecode", "--constraint", versions]
        subprocess.run([*UV, "pip", "install", *options, "--editable", f"{checkout}[trainer]"], check=True)
    return python


def run(checkout, python, launcher, folder, cache):
    """The seconds of each step, and of the whole run."""
    if cache == "empty":
        shutil.rmtree(folder / "cache" / "xla-1")
    command = [python.with_name("doctorial"), "run", "rl_multihost", "--json", report := folder / "report.json"]
    command += ["--variant", launcher, "--variant", VARIANTS[launcher]]
    variables = {"DOCTORIAL_HOME": f"{folder}/state", "DOCTORIAL_CACHE": f"{folder}/cache"}
    variables |= {"PATH": f"{python.parent}{os.pathsep}{os.environ['PATH']}", "VIRTUAL_ENV": str(python.parents[1])}
    folder.mkdir(exist_ok=True)
    total = seconds_of(command, cwd=checkout, env=os.environ | variables)
    steps = {step["id"]: step["seconds"] for step in json.loads(report.read_text())["pages"][0]["steps"]}
    return steps | {"outside steps": total - sum(steps.values()), "the whole run": total}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--checkout", type=Path, help=f"of the release, where .venv is made. Default: {RELEASE}")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--launcher", choices=VARIANTS)
    parser.add_argument("--cache", choices=CACHES, action="append")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        checkout = (arguments.checkout or scratch / "checkout").resolve()
        if not arguments.checkout:
            subprocess.run(["git", "clone", "-q", "--no-checkout", ROOT, checkout], check=True)
            subprocess.run(["git", "checkout", "-q", RELEASE], cwd=checkout, check=True)
        sides = {"released": (checkout, install(checkout, scratch)), "now": (ROOT, Path(sys.executable))}
        for folder, _ in sides.values():
            compileall.compile_dir(folder / "harness", quiet=1)
        for launcher in [arguments.launcher] if arguments.launcher else VARIANTS:
            runs = defaultdict(list)
            for number, cache in enumerate(["first run"] + (arguments.cache or CACHES) * arguments.rounds):
                for side in sorted(sides, reverse=number // 2 % 2 == 1):  # neither always follows the other
                    runs[cache, side].append(run(*sides[side], launcher, scratch / f"{side}-{launcher[0]}", cache))
            for cache in dict.fromkeys(cache for cache, _ in runs):
                report(f"{VARIANTS[launcher]} + {launcher}, {cache}", runs[cache, "released"], runs[cache, "now"])


def report(title, released, now):
    print(f"{title}\n{'':40} released     now")
    for step in dict.fromkeys([*now[0], *released[0]]):
        before, after = (median(steps.get(step, 0) for steps in side) for side in (released, now))
        if max(before, after) >= 0.25:
            print(f"  {step:38} {before:6.1f} s {after:5.1f} s")
    ratios = [after["the whole run"] / before["the whole run"] for before, after in zip(released, now, strict=True)]
    print(f"  now against released: {median(ratios):.2f} times ({min(ratios):.2f} to {max(ratios):.2f})")


if __name__ == "__main__":
    main()
