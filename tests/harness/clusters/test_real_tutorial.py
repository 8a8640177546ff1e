import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[3]


@pytest.mark.slow
@pytest.mark.real_path
def test_sft_runs_to_the_end_through_the_real_cluster_code(real, site, cloud):
    for folder in ("trainer", "docs/tutorials"):
        shutil.copytree(ROOT / folder, site.root / folder)
    shutil.copy(ROOT / "pyproject.toml", site.root)
    real.profile(poll_interval="5s")
    outcome = real.run("sft", "--variant", "Local sources")
    assert outcome.status == 0, outcome.said
    not_passed = {step["id"]: (step["status"], step["hidden"]) for step in outcome.steps if step["status"] != "passed"}
    assert not_passed == dict.fromkeys(["arm-laptop", "nothing-left"], ("skipped", True))  # they are only=emulated
    (workload,) = outcome.report["pages"][0]["workloads"]
    assert (workload["launcher"], workload["verdict"]) == ("gcluster", "passed")
    for host in ("host-0", "host-1"):
        assert real.host_log(outcome, host, f"1-{workload['name']}").count("hosts: 2, devices: 8") == 1
    assert (cloud.jobsets(), real.journals()) == ([], [])
