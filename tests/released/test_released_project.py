"""A config that release 0.1.0 read, and a baseline that it wrote, open whole. Never edit `project/`."""

import shutil
from pathlib import Path

from doctorial.checks.baseline import read_baseline
from doctorial.config import find_project

PROJECT = Path(__file__).resolve().with_name("project")
SMALL = {"STEPS": "010", "RATE": "3e-4", "SHUFFLE": "no", "EMPTY": ""}


def test_each_profile_has_its_kind_and_archive():
    assert {name: (one.kind, one.archive) for name, one in find_project(PROJECT).profiles.items()} == {
        "local": ("local", str(PROJECT / "build/runs")),
        "dry": ("emulated", None),
        "emulated": ("emulated", None),
        "tpu": ("real", "gs://acme-runs/doctorial"),
        "real": ("real", None),
    }


def test_values_stay_as_written():
    profiles = find_project(PROJECT).profiles
    assert profiles["local"].values == SMALL
    assert profiles["dry"].values == SMALL | {"STEPS": "2"}
    assert profiles["tpu"].values == {"RUN_NAME": "docs-{run}"}


def test_emulated_profiles_keep_their_slice_and_rehearsal():
    dry, plain = (find_project(PROJECT).profile(name) for name in ("dry", "emulated"))
    assert (dry.tpu_type, dry.rehearse.workloads, dry.rehearse.skip) == ("v5p-128", True, ("pip install", "git clone"))
    assert dry.rehearse.stand_ins == PROJECT / "ci/stand_ins"
    assert (plain.tpu_type, plain.rehearse.workloads, plain.rehearse.skip) == (None, False, ("apt-get",))


def test_a_real_profile_keeps_its_names_limits_and_secrets():
    target = find_project(PROJECT).profile("tpu").target
    assert (target.project, target.location, target.cluster) == ("acme", "us-east5-a", "big")
    assert (target.tpu_type, target.bucket, target.registry) == ("v6e-16", "acme-runs", "us-docker.pkg.dev/acme/images")
    assert (target.max_chip_hours, target.poll_interval, target.connection_timeout) == (0.5, 90, 7200)
    token, *managed = target.secrets.values()
    assert list(target.secrets) == ["HF_TOKEN", "WANDB_KEY", "OTHER_KEY"]
    assert token.env == "CI_HF_TOKEN"
    places = [(one.project, one.name, one.version) for one in managed]
    assert places == [("acme", "wandb", "latest"), ("vault", "other", "3")]


def test_a_real_profile_keeps_its_defaults():
    target = find_project(PROJECT).profile("real").target
    assert (target.registry, target.poll_interval, target.connection_timeout) == ("gcr.io/example.com/acme", 5, 120)


def test_the_baseline_holds_each_finding_as_often_as_it_was_accepted():
    assert read_baseline(PROJECT / "doctorial-baseline.json") == {
        ("docs/train.md", "missing-path", "python3 ci/prepare.py --name é"): 1,
        ("docs/train.md", "missing-path", "python3 ci/train.py"): 2,
        ("docs/train.md", "unbalanced-quotes", 'echo "unclosed'): 1,
    }


def test_check_still_accepts_those_findings(site):
    shutil.copytree(PROJECT, site.root, dirs_exist_ok=True)
    (site.root / ".git").mkdir(exist_ok=True)
    assert site.command("check", "--no-baseline").status == 1
    outcome = site.command("check")
    assert outcome.status == 0, outcome.said
    assert "accepts 4 findings" in outcome.said
