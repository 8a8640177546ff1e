import re

import pytest

from tests.tutorials.planted import cases

pytestmark = pytest.mark.slow
PAGE = "diagnostics.md"
WAYS = ("A process per host", "Pathways", "A TPU VM")


def variant(way):
    return "--variant", "Local sources", "--variant", way


@pytest.mark.parametrize("way", WAYS)
def test_the_page_passes_when_entries_arrive_late_and_its_loss_falls(tutorial, monkeypatch, way):
    monkeypatch.setenv("DOCTORIAL_LOG_DELAY", "12s")
    run = tutorial("diagnostics", *variant(way))
    assert run.status == 0, run.said
    assert "ML Diagnostics failed" not in run.log("train-all")
    losses = dict(re.findall(r"^(9|19|24) +([\d.]+) ", run.log("read-metrics"), re.MULTILINE))
    assert float(losses["24"]) < float(losses["9"])


@pytest.mark.parametrize("way", cases(WAYS, planted="A TPU VM"))
def test_without_the_flag_the_page_fails_and_names_it(tutorial, way):
    run = tutorial("diagnostics", *variant(way), edit=(PAGE, '-metrics" managed_mldiagnostics=True', '-metrics"'))
    assert (run.status, run.failed_step) == (1, "read-metrics")
    assert "Train with managed_mldiagnostics=True" in " ".join(run.failure["output"])


def test_without_the_key_for_all_hosts_the_page_fails_on_the_missing_profile(tutorial):
    run = tutorial("diagnostics", *variant(WAYS[0]), edit=(PAGE, " upload_all_profiler_results=True", ""))
    assert (run.status, run.failed_step) == (1, "read-all")
    assert "from 1 of 2 hosts" in run.log("read-all")
