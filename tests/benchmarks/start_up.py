"""What it costs to start: `doctorial --help` and a call to each stand-in, beside `python -c pass`."""

import compileall
import re
import shlex
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from measure import plain_python

import doctorial

ROUNDS = 41
BASELINE = "python -c pass"
PLACE = "--project <PROJECT_ID> --zone <ZONE>"
# Not the page's own python, which redirects cloud clients as it starts and would flatter the ratios.
PYTHON = '"$PLAIN_PYTHON"'
COMMANDS = {
    BASELINE: f"{PYTHON} -c pass",
    "doctorial --help": f"{PYTHON} {shlex.quote(str(Path(sys.executable).with_name('doctorial')))} --help",
    "gcloud storage ls": "gcloud storage ls gs://<BUCKET>",
    "kubectl get pods": "kubectl get pods",
    "xpk workload list": f"xpk workload list --cluster <GKE_CLUSTER> {PLACE}",
}


def page(python):
    timed = (
        f'from=$EPOCHREALTIME; {command} >/dev/null 2>&1; echo "took {number} $from $EPOCHREALTIME"'
        for number, command in enumerate(COMMANDS.values())
    )
    lines = [
        f"PLAIN_PYTHON={shlex.quote(str(python))}",
        f"gcloud container clusters get-credentials <GKE_CLUSTER> {PLACE}",
        f"for _ in $(seq {ROUNDS}); do",
        *timed,
    ]
    return "\n".join(["```bash {.test}", *lines, "done", "```", ""])


def main():
    compileall.compile_dir(Path(doctorial.__file__).parent, quiet=1)
    with tempfile.TemporaryDirectory() as folder:
        python = plain_python(Path(folder, "plain"))
        Path(folder, "page.md").write_text(page(python))
        command = [python, "-m", "doctorial", "run", "page.md", "-v", "--archive", "runs"]
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=600)
    if done.returncode:
        sys.exit(done.stdout + done.stderr)
    times = {name: [] for name in COMMANDS}
    for number, start, end in re.findall(r"took (\d+) ([\d.]+) ([\d.]+)", done.stdout):
        times[list(COMMANDS)[int(number)]].append(float(end) - float(start))
    medians = {name: statistics.median(seconds) for name, seconds in times.items()}
    for name, seconds in medians.items():
        print(f"{name:20} {seconds * 1000:6.1f} ms {seconds / medians[BASELINE]:6.2f} times")


if __name__ == "__main__":
    main()
