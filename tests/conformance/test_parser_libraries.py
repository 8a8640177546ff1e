"""The real libraries judge the programs and commands that the tests of `check` read from source."""

import os
import shlex
import subprocess
import sys

import pytest

from tests.harness.checks.conftest import repo
from tests.harness.checks.own_programs import PROGRAMS
from tests.harness.checks.test_config_classes import CASES, FILES

__all__ = ["repo"]
pytestmark = pytest.mark.conformance


def run(*words, **variables):
    return subprocess.run([sys.executable, *words], capture_output=True, text=True, env=os.environ | variables)


@pytest.mark.parametrize("name", PROGRAMS)
def test_a_parser_refuses_the_same_commands(repo, name):
    files, commands = PROGRAMS[name]
    repo.write(files)
    for words, rule in commands.items():
        result = run("tools/run.py", *shlex.split(words))
        assert (result.returncode == 0) == (rule == "ok"), (words, result.stderr)


@pytest.mark.parametrize(("command", "rule"), CASES)
def test_a_config_library_refuses_the_same_commands(repo, command, rule):
    repo.write(FILES)
    module, *words = command.split()
    result = run(f"{module.replace('.', '/')}.py", *words, PYTHONPATH=str(repo.root), HF_HUB_OFFLINE="1")
    assert (result.returncode == 0) == (not rule), result.stderr
