"""Runs the guide for large projects once, and reads what MaxText did in the runs that the guide starts."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.tutorials.maxtext_example import GUIDE, OFFLINE, build_image, write_example

pytestmark = pytest.mark.large_project


class Run:
    def __init__(self, manifest):
        self.folder, self.manifest = manifest.parent, json.loads(manifest.read_text())
        self.steps = self.manifest["steps"]
        self.hosts = [self.read(log) for workload in self.manifest["workloads"] for log in workload["logs"]]

    def read(self, log):
        return (self.folder / log).read_text()


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    """The guide's last run for each profile and status."""
    write_example(example := tmp_path_factory.mktemp("example"))
    build_image(example)
    kept = tmp_path_factory.mktemp("kept")
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    subprocess.run(
        [*OFFLINE, "doctorial", "run", GUIDE, "--cluster", "local", "--keep"],
        cwd=GUIDE.parents[1],
        env=os.environ | {"DOCTORIAL_HOME": str(kept / ".doctorial"), "TMPDIR": str(kept), "PATH": path},
        stdin=subprocess.DEVNULL,
        check=True,
    )
    found = map(Run, sorted(kept.glob("**/.doctorial/runs/*/manifest.json")))
    return {(run.manifest["cluster"], run.manifest["status"]): run for run in found}


def test_every_block_of_the_guide_runs(runs):
    guide = runs["local", "passed"].manifest
    assert guide["blocks_run"] == guide["blocks"]


def test_the_rehearsal_builds_no_image(runs):
    ledger = runs["rehearsal", "rehearsed"].manifest["ledger"]
    assert any("docker build" in entry["subject"] and entry["fidelity"] == "not checked" for entry in ledger), ledger


def test_two_hosts_train_in_one_mesh(runs):
    run = runs["tiny", "passed"]
    assert run.manifest["shrunk"] and len(run.hosts) == 2
    for log in run.hosts:
        assert "device count: total=8, addressable=4" in log and "Num_devices: 8," in log
    first, second = (
        re.findall(r"completed step: (\d+),.* total_weights: (\d+), loss: ([\d.]+)", log) for log in run.hosts
    )
    assert first == second
    # Each step's loss is over 64 tokens on each of the eight devices, where a host alone would have four.
    assert [(step, tokens) for step, tokens, _ in first] == [("0", "512"), ("1", "512"), ("2", "512")]
    assert float(first[-1][2]) < float(first[0][2])


def test_both_hosts_save_the_last_checkpoint_in_the_bucket(runs):
    run = runs["tiny", "passed"]
    assert "gs://demo-bucket/runs/first/checkpoints/2/commit_success.txt" in run.read(run.steps[-1]["log"])
    assert "Validated ArrayMetadata from all 2 hosts" in run.hosts[0]


def test_a_misspelt_key_is_the_workloads_failure_in_its_own_words(runs):
    failure = next(step["failure"] for step in runs["tiny", "failed"].steps if step.get("failure"))
    assert failure["cause"] == "workload"
    assert "ValueError: 'learning_rte' not in " in "\n".join(failure["output"])
