"""The bundled tutorials, through the code for real clusters.

Every change runs those marked `real_path`. The others are only `slow`, so `acceptance` runs them.
"""

import shutil
from pathlib import Path

import pytest

from doctorial.emulator.names import BASE_IMAGE
from doctorial.machine.pythons import site_packages
from doctorial.machine.reader_python import ReaderPython

ROOT = Path(__file__).resolve().parents[3]
ONLY_EMULATED = {"arm-laptop", "nothing-left", "no-image-left", "empty-bucket"}
SOURCES = "Local sources"
TEAMS_IMAGE = "gcr.io/demo-project/trainer"
LIST_BUCKETS = "gcloud storage ls --project demo-project"


@pytest.fixture
def run_tutorial(real, site, cloud, monkeypatch, tmp_path):
    """Returns the outcome of a page, all of which passed and which left nothing behind."""
    # Ray's launcher and some of Google's libraries have no setting for their endpoint. A hook in the emulator's own
    # Python leads them to it, and its .curlrc leads curl to Ray's dashboard.
    scratch = Path(cloud.stand_ins).parent

    def redirected(venv, *more):
        python, hook = ReaderPython(venv, *more), str(site_packages(scratch / "python"))
        (site_packages(venv) / "emulator.pth").write_text(f"import site; site.addsitedir({hook!a})\n")
        return python

    monkeypatch.setattr("doctorial.clusters.real.session.ReaderPython", redirected)
    monkeypatch.setenv("BASE_IMAGE", BASE_IMAGE)
    shutil.copy(scratch / "home" / ".curlrc", cloud.environment["HOME"])

    def run(name, *tabs):
        for folder in ("trainer", "harness", "docs/tutorials"):
            shutil.copytree(ROOT / folder, site.root / folder, ignore=shutil.ignore_patterns("__pycache__"))
        for file in ("pyproject.toml", "README.md", "LICENSE", ".gitignore", ".dockerignore"):
            shutil.copy(ROOT / file, site.root)
        site.in_place = False
        (context := tmp_path / "team").mkdir()
        (context / "Dockerfile").write_text(f"FROM {BASE_IMAGE}")
        build = f"docker build --tag {TEAMS_IMAGE} '{context}'"
        cloud.admin(f"gcloud auth configure-docker gcr.io --quiet\n{build}\ndocker push {TEAMS_IMAGE}")
        before = images(cloud), cloud.admin(LIST_BUCKETS)
        real.profile(poll_interval="5s", max_chip_hours=200)
        outcome = real.run(name, *(word for tab in tabs for word in ("--variant", tab)))
        assert outcome.status == 0, outcome.said
        (page,) = outcome.report["pages"]
        not_passed = {step["id"] for step in outcome.steps if step["status"] != "passed"}
        assert not_passed <= ONLY_EMULATED and page["chip_hours"] > 0
        assert (cloud.jobsets(), real.journals()) == ([], [])
        assert (images(cloud), cloud.admin(LIST_BUCKETS)) == before
        assert cloud.admin("gcloud artifacts repositories list --project demo-project --format json").strip() == "[]"
        assert cloud.admin("gcloud compute instances list --project demo-project --format json").strip() == "[]"
        assert cloud.admin("gcloud compute tpus tpu-vm list --project demo-project --zone us-east5-a") == ""
        return outcome

    return run


def images(cloud):
    """The registry's names, and the digest of the one that a team would have."""
    group = "gcloud container images"
    return cloud.admin(f"{group} list --repository gcr.io/demo-project; {group} describe {TEAMS_IMAGE}")


def verdicts(outcome):
    return [(workload["launcher"], workload["verdict"]) for workload in outcome.report["pages"][0]["workloads"]]


@pytest.mark.slow
@pytest.mark.real_path
def test_sft_trains_on_both_hosts(run_tutorial, real):
    outcome = run_tutorial("sft", SOURCES)
    assert verdicts(outcome) == [("gcluster", "passed")]
    (workload,) = outcome.report["pages"][0]["workloads"]
    for host in ("host-0", "host-1"):
        assert real.host_log(outcome, host, f"1-{workload['name']}").count("hosts: 2, devices: 8") == 1


@pytest.mark.real_path
@pytest.mark.parametrize("launcher", ["xpk", "gcluster"])
def test_launchers(run_tutorial, launcher):
    assert verdicts(run_tutorial("launchers", launcher)) == [(launcher, "passed")]


SLOW = {
    "rl_multihost-pathways": (["Pathways", SOURCES], ["passed"] * 4),
    "rl_multihost-hosts": (["A process per host", SOURCES], ["passed"] * 4),
    "lora": ([SOURCES], ["passed"]),
    "distillation": ([SOURCES], ["passed"]),
    "diagnostics-hosts": (["A process per host", SOURCES], ["passed"] * 3),
    "diagnostics-vm": (["A TPU VM", SOURCES], []),
    "multi_tier_checkpointing": ([SOURCES], ["passed", "not checked", "passed"]),
    "ray_cluster": ([], []),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", SLOW)
def test_a_longer_tutorial(run_tutorial, name):
    tabs, wanted = SLOW[name]
    outcome = run_tutorial(name.partition("-")[0], *tabs)
    assert [verdict for _, verdict in verdicts(outcome)] == wanted
