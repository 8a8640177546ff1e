"""Text that only looks like commands, and commands that a rehearsal can neither run nor follow."""

import shlex

import pytest

from doctorial.emulator.rehearsal.skip_rules import SKIP_PROGRAM, Skipper
from tests.harness.adopt.test_blocks import decide  # noqa: F401 (a fixture)
from tests.harness.adopt.test_settings import adopt, block, keys, rehearse


@pytest.mark.parametrize(
    ("command", "start"),
    [
        ("python -c '\nimport jax\nprint(1)\n'", ["python", "-c", "import jax..."]),
        ("docker cp web:/a b", ["docker", "cp"]),
        ("docker run --rm --gpus all image nvidia-smi", ["docker", "run", "--rm", "--gpus"]),
    ],
)
def test_the_skip_line_matches_the_command_that_it_was_made_for(site, command, start):
    skip = rehearse(adopt(site, "Install it.\n\n" + block(command)))["skip"]
    assert list(map(shlex.split, skip)) == [start]
    assert Skipper(skip).rewritten(command).startswith(SKIP_PROGRAM)


@pytest.mark.parametrize(
    ("text", "is_typed"),
    [
        ("kit\n\u251c\u2500\u2500 a.py\n\u2514\u2500\u2500 b", False),
        ("docker\n|-- a\n`-- b", False),
        ("./kit/\n|   |-- a", False),
        ("2025-01-02 10:00:01 step 1 done", False),
        ("kit-draw <<END\n|-- a\nEND", True),
        ("kit-say '\n\u2514\u2500\u2500 b'", True),
    ],
)
def test_a_tree_or_a_log_is_not_tagged(decide, text, is_typed):  # noqa: F811
    assert decide(block(text))[0].reason == ("" if is_typed else "it is output or other text, not commands")


@pytest.mark.parametrize("login", ["docker run -it image", "docker run -it --gpus all image bash"])
def test_what_is_typed_in_a_container_that_a_run_cannot_enter_is_left_alone(decide, login):  # noqa: F811
    opens, inside, outside = decide(block(login) + block("touch /app/a") + "In a new terminal:\n\n" + block("ls"))
    assert "opens a shell" in opens.reason and "typed in the shell" in inside.reason and not outside.reason


@pytest.mark.parametrize(
    ("setting", "is_given"),
    [("STEPS=1", True), ("PROJECT=a", False), ("PORJECT_ID=a", False), ("ZONE=us-east5-a", False)],
)
def test_the_readers_project_is_a_blank_unless_the_page_sets_its_like(site, setting, is_given):
    config = adopt(site, block(f"export {setting}\nls $PROJECT_ID"))
    assert ("PROJECT_ID" in keys(config).get("vars", {})) == is_given
