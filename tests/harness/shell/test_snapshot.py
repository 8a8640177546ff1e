import subprocess

import pytest

from doctorial.shell.snapshot import BASH_OWN, Snapshot
from doctorial.syntax import parse

BEFORE = "OLD=1; declare -n LINK=OLD; declare -i SUM=0; LIST=(a b)"
NAMED = [
    "export A=1 B",
    "A=1; B+=$A",
    "A=1 true",
    'export A="${OLD?}-$(echo x)"',
    "export OLD",
    "A=1 | cat",
    "echo $OLD",
]
WIDER = [
    "LINK=2",
    "SUM=OLD++",
    "LIST[OLD++]=c",
    "A=${B:=1}",
    "A=$((OLD++))",
    "export -n OLD",
    'export "A$OLD=1"',
    "cd /",
]


def printed(commands, names=()):
    script = f"{BEFORE}; {{ {commands}; }} >/dev/null; declare -p {' '.join(names)}"
    return subprocess.run(["bash", "-c", script], capture_output=True, text=True, env={}, check=False).stdout


def pages_own(snapshot):
    return {name: text for name, text in snapshot.declarations.items() if not BASH_OWN.fullmatch(name)}


@pytest.mark.parametrize("statement", NAMED)
def test_the_variables_at_stake_bring_a_snapshot_up_to_date(statement):
    before = Snapshot.read(printed(":"))
    names = before.at_stake(parse(statement).walk())
    after = before.with_variables(printed(statement, names)) if len(names) else before
    assert pages_own(after) == pages_own(Snapshot.read(printed(statement)))


@pytest.mark.parametrize("statement", WIDER)
def test_a_statement_that_may_change_more_gets_a_whole_snapshot(statement):
    assert Snapshot.read(printed(":")).at_stake(parse(statement).walk()) is None
