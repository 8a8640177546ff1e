"""gcloud beyond its grammar, and package managers."""

import pytest

from doctorial.tools import TOOLS
from doctorial.tools.catalog import entry_for
from doctorial.tools.listed import read_listed, slip_for


@pytest.mark.parametrize(
    ("command", "expected", "fix"),
    [
        ("gcloud compute networks create n --subnet-mdoe=custom", "unknown-flag:1", "--subnet-mode"),
        ("gcloud --project p run deploy app \\\n  --max_instances 3", "unknown-flag:2", "--max-instances"),
        ("gcloud beta run deploy app --no-allow-unauthenticted", "unknown-flag:1", "--no-allow-unauthenticated"),
        ("gcloud run deploy app --brand-new-thing", "unknown-flag:1?", "--help"),
        ("gcloud compute tpus tpu-vm ssh vm --tunnel-through-iap", "unknown-flag:1?", "gcloud alpha compute"),
        ("gcloud pubsub topic create t", "unknown-subcommand:1", "topics"),
        ("gcloud compute tpus tpu_vm list", "unknown-subcommand:1", "tpu-vm"),
        ("gcloud quantum circuits list", "unknown-subcommand:1?", "--help"),
        ("gcloud pubsub topics remove t", "unknown-subcommand:1", "delete"),
        ("gcloud instances list", "unknown-subcommand:1", "compute instances list"),
        ("gcloud login", "unknown-subcommand:1", "auth login"),
        ("gcloud compute tpu-vm list", "unknown-subcommand:1", "tpus tpu-vm list"),
        ("gcloud compute vpc networks list", "unknown-subcommand:1", "networks list"),
        ("gcloud run deploy app -region r", "unknown-flag:1", "--region"),
        ("pip jax", "unknown-subcommand:1", "--help"),
        ("pip instal jax", "unknown-subcommand:1", "install"),
        ("python3 -m pip upgrade jax", "unknown-subcommand:1", "--help"),
        ("uv install jax", "unknown-subcommand:1", "--help"),
        ("conda env craete -f x", "unknown-subcommand:1", "create"),
        ("pip3 install -y jax", "unknown-flag:1", "--help"),
        ("pip install -upgrade jax", "unknown-flag:1", "--upgrade"),
        ("pip install --no_deps jax", "unknown-flag:1", "--no-deps"),
        ("pip install --system jax", "unknown-flag:1", "uv pip install"),
        ("uv pip install --progress-bar off jax", "unknown-flag:1", "`pip install"),
        ("pip install --global-option=x jax", "unknown-flag:1?", "--help"),
        ("uv run --frozn pytest", "unknown-flag:1", "--frozen"),
        ("uv sync --extras gpu", "unknown-flag:1", "--extra"),
        ("sudo apt-get install -y --no-install-recommend git", "unknown-flag:1", "--no-install-recommends"),
        ("micromamba create -n a --chanel b", "unknown-flag:1", "--channel"),
        ("poetry install --no-roots", "unknown-flag:1", "--no-root"),
        ("poetry install jax", "wrong-arguments:1", "poetry add"),
        ("pip install -e", "invalid-value:1", "Give it one"),
        ("pip install flax \\\n  jax=0.4", "invalid-value:2", "jax==0.4"),
        ("uv add 'jax=>0.4'", "invalid-value:1", "jax>=0.4"),
        ("pip install jax==0.4[tpu]", "invalid-value:1", "jax[tpu]==0.4"),
        ("pip install 'jax>=0.4.*'", "invalid-value:1", "'jax>=0.4'"),
        ("pip install jax==latest", "invalid-value:1", "--upgrade jax"),
        ("pip install jax, flax", "invalid-value:1", "no commas"),
        ("pip install jax==0.4,flax==0.8", "invalid-value:1", "no commas"),
        ("pip install jax == 0.4", "invalid-value:1", "no spaces"),
        ("pip install jax== 0.4", "invalid-value:1", "no spaces"),
        ("pip install jax @ git+https://example.com/jax", "invalid-value:1", "no spaces"),
        ("pip install -e .[dev, test]", "invalid-value:1", "no spaces"),
        ("pip install -e . [dev]", "invalid-value:1", "'.[dev]'"),
        ("pip install requirements.txt", "invalid-value:1", "-r requirements.txt"),
        ("uv pip install requirements.txt", "invalid-value:1?", "-r requirements.txt"),
        ("pip install https://github.com/o/r.git", "invalid-value:1", "git+https://github.com/o/r.git"),
        ("pip install git@github.com:o/r.git", "invalid-value:1", "git+https://github.com/o/r.git"),
        ("pip install git+https://github.com/o/r/tree/dev", "invalid-value:1", "github.com/o/r@dev"),
        ("pip install numpy sklearn", "invalid-value:1", "scikit-learn"),
    ],
)
def test_a_slip_is_found_once_with_its_fix(repo, command, expected, fix):
    findings = repo.check(command)
    assert repo.brief(findings, 1) == expected
    assert fix in findings[0].fix


@pytest.mark.parametrize(
    "command",
    [
        "gcloud run deploy app --no-allow-unauthenticated --project p -q --args --verbse",
        "gcloud compute ssh vm --tunnel-through-iap -- --zoen",
        "gcloud auth print-refresh-token --anything",  # hidden
        "gcloud --region r run services list",
        "gcloud run <COMMAND> --regoin\ngcloud run COMMAND\ngcloud run deploy app --<flag>",
        "pip install -Uq --no-cache --pre -e. -ihttps://example.com/simple 'jax>=0.4,' 'a[b,c]>=1,<2' 'd @ file:///d'",
        "pip install jax==X.Y.Z jax==0.4.x jax==<version> jax==0.4.* jax==\npip install -e <path to/it>",
        "pip install [options] a, b, ...",
        "pip install https://github.com/o/r/archive/main.zip git+https://github.com/o/r@v1#egg=r[a,b]",
        "uv pip install https://github.com/o/r.git",
        "uv pip install --force-reinstall --no-cache-dir --constraint=https://example.com/c.txt --pre jax",
        "uv run --python 3.12 --no-sync pytest --frozn\nuv run -m pytest -x\nuv tool update ruff\nuvx ruff --frozn",
        "conda build .\nconda activate a\nconda install -yc conda-forge numpy=1.26\nconda run -n a tool --nmae",
        "apt-get install -qqy --force-yes --allow-downgrades --no-install-suggests git=1:2\napt-get -U full-upgrade",
        "poetry shell\npoetry export -f requirements.txt",
        "pip() { :; }\npip instal",
    ],
)
def test_sound_commands_and_sketches_give_no_finding(repo, command):
    assert [one for one in repo.check(command) if one.rule != "placeholder-as-redirection"] == []


@pytest.mark.parametrize(("word", "name"), [("--gpu", "--cpu"), ("--ipv4", "--ipv6"), ("--region", "--regional")])
def test_names_that_often_lie_side_by_side_are_no_slips(word, name):
    assert slip_for(word, [name]) is None


def commands_in(command, path=()):
    yield path, command
    for name, inner in command.commands.items():
        yield from commands_in(inner, (*path, name))


def test_gclouds_grammar_and_its_list_do_not_contradict_each_other():
    everywhere = {name for flag in TOOLS["gcloud"].everywhere for name in flag.spellings}
    for path, command in commands_in(TOOLS["gcloud"].root):
        ours = {name for flag in command.flags for name in flag.spellings}
        assert not [slip for name in ours for slip in read_listed("gcloud", [*path, name]).slips if slip.is_sure]
        if command.complete and (entry := entry_for("gcloud", path)):
            assert entry.flags.keys() <= ours | everywhere, path
