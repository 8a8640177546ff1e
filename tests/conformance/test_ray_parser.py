"""Our grammar of Ray's command line beside the real one's click parser. No command is carried out."""

import random
import shlex

import pytest

from doctorial.tools import TOOLS, parse

pytestmark = pytest.mark.conformance
RAY = TOOLS["ray"]
SEEDS = [
    "up cluster.yaml --yes --no-config-cache --max-workers 2",
    "exec cluster.yaml uptime --run-env host -p 6006",
    "dashboard cluster.yaml --port 8266",
    "job submit --working-dir . --no-wait -- python hello.py",
    "job logs --address http://localhost:8265 --follow name",
    "status --address localhost:6379",
]
LINES = [
    *SEEDS,
    *("status", "status cluster.yaml", "status -v", "status --address", "stauts", "--version", "job", "jobs list"),
    *("up", "up -y a.yaml", "up a.yaml b.yaml", "up a.yaml --ye", "up a.yaml -yv", "up a.yaml --yes=true"),
    *("up a.yaml --max-workers two", "up a.yaml --max_workers 2", "up a.yaml -nname", "up a.yaml --cluster-name=b"),
    *("down a.yaml -y --workers-only", "down a.yaml --force", "attach a.yaml --tmux", "attach a.yaml bash"),
    *("exec a.yaml", "exec a.yaml ray status", "exec a.yaml 'ray status'", "exec a.yaml ls --run-env vm"),
    *("dashboard", "dashboard a.yaml -p x", "monitor a.yaml --lines 5", "monitor a.yaml --tail 5"),
    *("get-head-ip a.yaml", "rsync-up a.yaml here there", "rsync-down a.yaml a b c", "stop --force", "stop a.yaml"),
    *(
        "job submit",
        "job submit python a.py",
        "job submit python a.py --steps 2",
        "job submit -- python a.py --steps 2",
    ),
    *("job submit --working_dir . -- true", "job status", "job status a b", "job list", "job stop a --no-wait"),
    *("start --head --port=6379", "start --haed", "start --port many", "submit a.yaml a.py --its-own"),
    *("up a.yaml --log-style fancy", "up a.yaml --log-color auto", "job submit --entrypoint-num-cpus many -- true"),
]


@pytest.fixture(scope="module")
def real():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("RAY_USAGE_STATS_ENABLED", "0")
        from ray.scripts.scripts import cli

        yield cli


def real_status(command, words):
    import click

    try:
        context = command.make_context("ray", list(words))
        if not isinstance(command, click.Group):
            return 0
        if not (rest := click.Command.parse_args(command, context, list(words))):
            return 2
        _, inner, rest = command.resolve_command(context, rest)
    except (click.UsageError, click.exceptions.Exit) as end:
        return end.exit_code
    return real_status(inner, rest)


def our_status(words):
    return next((problem.status for problem in parse(RAY, words).problems if problem.kind != "not-modelled"), 0)


@pytest.mark.parametrize("line", LINES)
def test_both_give_the_same_verdict(real, line):
    assert our_status(shlex.split(line)) == real_status(real, shlex.split(line))


def test_both_agree_on_seeded_slips(real):
    rng = random.Random(0)
    for _ in range(1500):
        words = shlex.split(rng.choice(SEEDS))
        at = rng.randrange(len(words))
        word, cut = words[at], rng.randrange(1, len(words[at]) + 1)
        words[at : at + 1] = rng.choice([[], [word[:cut]], [word[: cut - 1] + word[cut:]], [word, word]])
        if words[0] != "logs":  # a command of which we know only the name
            assert our_status(words) == real_status(real, words), words


def commands(real, ours, path=()):
    yield path, real, ours
    for name, theirs in getattr(real, "commands", {}).items():
        if ours.commands[name].complete:
            yield from commands(theirs, ours.commands[name], (*path, name))


def test_every_complete_command_has_the_same_flags(real):
    for path, theirs, ours in commands(real, RAY.root):
        options = [option for option in theirs.params if option.param_type_name == "option"]
        assert {(spelling, flag.takes_value) for flag in ours.flags for spelling in flag.spellings} == {
            (spelling, not (option.is_flag or option.count))
            for option in options
            for spelling in (*option.opts, *option.secondary_opts)
        }, path
