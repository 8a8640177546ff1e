"""The command as a person at a terminal meets it."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pexpect
import pytest

from doctorial.cli import COMMANDS

COLOUR = re.compile(r"\x1b\[(\d+;)*(3[0-8]|4[0-8]|9[0-7])(;\d+)*m")
SET_UP = {
    "bash": (["--norc", "--noprofile"], 'eval "$(doctorial completion bash)"'),
    "zsh": (["-f"], 'autoload -U compinit; compinit -uD; eval "$(doctorial completion zsh)"'),
}
TYPED = {
    "doctorial mut": "doctorial mutate",
    "doctorial run --check-f": "doctorial run --check-first",
    "doctorial run rl_m": "doctorial run rl_multihost",
    "doctorial plan my_gu": "doctorial plan my_guide",
    "doctorial run sft --cluster qui": "doctorial run sft --cluster quick",
    "doctorial runs di": "doctorial runs diff",
    "doctorial check docs/my_g": "doctorial check docs/my_guide.md",
}


@pytest.fixture
def environment(site):
    site.write("# A guide", "docs/my_guide.md")
    site.write("# Not a command", "docs/$(touch ran).md")
    site.write("clusters: {quick: {kind: local}}", "doctorial.yaml")
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    return {"PATH": path, "TERM": "xterm", "HOME": str(site.root.parent), "LANG": "C.UTF-8"}


def find(shell):
    return shutil.which(shell) or pytest.skip(f"{shell} is not installed")


@pytest.mark.parametrize("shell", SET_UP)
def test_tab_completes_commands_flags_pages_and_profiles(site, environment, shell):
    options, set_up = SET_UP[shell]
    terminal = pexpect.spawn(find(shell), options, env=environment, encoding="utf-8", timeout=60, dimensions=(50, 200))
    try:
        terminal.sendline(f"{set_up}; bindkey -e; echo RE''ADY")
        terminal.expect("READY")
        for typed, completed in TYPED.items():
            terminal.sendline(f"{typed}\t\x01echo GOT''= \x05 END")
            terminal.expect(r"GOT= (.*?) +END")
            assert terminal.match[1] == completed
    finally:
        terminal.close(force=True)
    assert not (site.root / "ran").exists()


def test_fish_completes_the_same(environment):
    asked = "; ".join(f"complete -C '{typed}' | head -n 1" for typed in TYPED)
    command = [find("fish"), "--no-config", "-c", f"doctorial completion fish | source; {asked}"]
    offered = subprocess.run(command, env=environment, capture_output=True, text=True, check=True).stdout
    assert [line.split("\t")[0] for line in offered.splitlines()] == [line.split()[-1] for line in TYPED.values()]


def on_a_terminal(line, environment):
    return pexpect.run(f"bash -c '{line}'", env=environment, encoding="utf-8", timeout=120)


def test_no_color_leaves_every_command_without_colour(site, environment):
    site.step(r"printf '\033[31mred\033[0m\n'; ls --bad-flag")
    assert COLOUR.search(on_a_terminal("doctorial run page.md --cluster local", environment))
    commands = (
        "run page.md --cluster local -v",
        "runs list",
        "runs show",
        "plan page.md",
        "check",
        "init",
        "doctor",
        "-h",
    )
    said = on_a_terminal("; ".join(f"doctorial {words}" for words in commands), environment | {"NO_COLOR": "1"})
    assert "failed" in said and "usage: doctorial" in said
    assert not COLOUR.search(said)


def test_help_imports_no_command_and_no_other_package():
    script = "import sys; before = set(sys.modules); from doctorial.cli import main\n"
    script += "try: main(['--help'])\nfinally: print(*set(sys.modules) - before, file=sys.stderr)"
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert all(name in done.stdout for name in COMMANDS)
    loaded = {name for name in done.stderr.split() if name.partition(".")[0] not in sys.stdlib_module_names}
    assert loaded == {
        "doctorial",
        "doctorial.cli",
        "doctorial.errors",
        "doctorial.installation",
        "doctorial.installation.system",
    }


def test_run_starts_without_the_packages_that_only_later_work_needs():
    script = "import sys, doctorial.cli.run; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert not {"jinja2", "psutil", "yaml", "rich", "google", "doctorial.checks", "doctorial.emulator"} & {*loaded}
