"""Counts the red runs among repeats of `rl_multihost`. Each variant in turn runs without CPU load, and then with."""

import argparse
import contextlib
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
LAUNCHERS = ("A process per host", "Pathways")
VARIANTS = [(launcher, image) for image in ("Local sources", "Release package") for launcher in LAUNCHERS]
SPIN = "import os, sys\nwhile os.getppid() == int(sys.argv[1]): sum(range(10**6))"  # it cannot outlive this process


@contextlib.contextmanager
def busy(processes):
    spinning = [subprocess.Popen([sys.executable, "-c", SPIN, str(os.getpid())]) for _ in range(processes)]
    try:
        yield
    finally:
        for process in spinning:
            process.kill()
            process.wait()


def run(variant, state, cache):
    """What went wrong, if anything."""
    report = state / "report.json"
    report.unlink(missing_ok=True)
    command = [sys.executable, "-m", "doctorial", "run", "rl_multihost", "--json", report]
    command += [word for label in variant for word in ("--variant", label)]
    variables = os.environ | {"DOCTORIAL_HOME": str(state), "DOCTORIAL_CACHE": str(cache)}
    done = subprocess.run(command, cwd=ROOT, env=variables, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    if done.returncode == 0 and [page["status"] for page in json.loads(report.read_text())["pages"]] == ["passed"]:
        return None
    return f"status {done.returncode}\n{(done.stdout + done.stderr)[-4000:]}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=20)
    parser.add_argument("--load", type=int, default=os.cpu_count(), help="busy processes; default: one a core")
    parser.add_argument("--cold", type=int, default=4, help="the runs that start with an empty compile cache")
    arguments, red = parser.parse_args(), 0
    with tempfile.TemporaryDirectory() as scratch:
        for number in range(arguments.repeats):
            variant, load = VARIANTS[number // 2 % len(VARIANTS)], arguments.load * (number % 2)
            cache = Path(scratch, f"cache-{min(number, max(arguments.cold - 1, 0))}")
            started = time.perf_counter()
            with busy(load):
                problem = run(variant, Path(scratch), cache)
            red += bool(problem)
            about = f"{number + 1:3} {' + '.join(variant):38} load {load} {time.perf_counter() - started:6.1f} s"
            print(about, f"RED: {problem}" if problem else "green", flush=True)
    print(f"red runs: {red} of {arguments.repeats}")
    sys.exit(bool(red))


if __name__ == "__main__":
    main()
