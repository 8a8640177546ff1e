"""What a step costs: beside byexample, at ten times the size, and with a gigabyte of output."""

import compileall
import statistics
import sys
import tempfile
from pathlib import Path

from measure import cost_of, plain_python, seconds_of

from doctorial import __file__ as package_file

ROUNDS = 61  # the two tools are so close that nine rounds put either one ahead
SCRIPTS = Path(sys.executable).parent
PYTHON = "plain/bin/python"


def doctorial(page):
    return [PYTHON, SCRIPTS / "doctorial", "run", page, "--cluster", "local"]


def write_pages(folder):
    for count in (200, 2000):
        steps = (f"```console {{.test}}\n$ echo step {n}\nstep {n}\n```\n\n" for n in range(count))
        (folder / f"{count}.md").write_text("".join(steps))
        exports = (f"```bash {{.test}}\nexport SETTING_{n}=value-{n}\n```\n\n" for n in range(count))
        (folder / f"{count}-exports.md").write_text("".join(exports))
    (folder / "peer.md").write_text((folder / "200.md").read_text().replace("console {.test}", "shell"))
    flood = "yes $(printf %099d 0) | head -c 1000000000\necho end"
    (folder / "flood.md").write_text(f"```bash {{.test}}\n{flood}\n```\n\n```text {{.expect}}\nend\n```\n")


def main():
    # pip compiled byexample as it installed it. An editable install is compiled on first use, unless that is off.
    compileall.compile_dir(Path(package_file).parent, quiet=1)
    commands = {
        "200 steps": doctorial("200.md"),
        "200 steps, byexample": [PYTHON, SCRIPTS / "byexample", "--language", "shell", "peer.md"],
        "2,000 steps": doctorial("2000.md"),
        "200 exports": doctorial("200-exports.md"),
        "2,000 exports": doctorial("2000-exports.md"),
    }
    with tempfile.TemporaryDirectory() as scratch:
        write_pages(folder := Path(scratch))
        plain_python(folder / "plain")
        rounds = [{name: seconds_of(command, cwd=folder) for name, command in commands.items()} for _ in range(ROUNDS)]
        flood = cost_of(doctorial("flood.md"), cwd=folder)
        logged = max(log.stat().st_size for log in folder.glob(".doctorial/runs/*/steps/*.log"))
    median = {name: statistics.median(times[name] for times in rounds) for name in commands}
    for name, seconds in median.items():
        print(f"{name:24} {seconds:6.2f} s")
    print(f"{'against byexample':24} {median['200 steps'] / median['200 steps, byexample']:6.2f} times")
    print(f"{'ten times the steps':24} {median['2,000 steps'] / median['200 steps']:6.2f} times")
    print(f"{'ten times the exports':24} {median['2,000 exports'] / median['200 exports']:6.2f} times")
    print(f"{'1 GB of output':24} {flood.peak_mb:6.0f} MB at the peak, {flood.seconds:.0f} s, {logged:,} bytes logged")


if __name__ == "__main__":
    main()
