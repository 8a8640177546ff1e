"""What a real run used reaches `doctorial status`."""

import json

import pytest

pytestmark = pytest.mark.real_path


def test_status_adds_up_the_chip_hours_of_a_page_s_runs(real, site):
    site.step(f"{real.submit('sleep 1')}\n{real.xpk('list --wait-for-job-completion job')}")
    used = real.run().report["pages"][0]["chip_hours"]
    said = site.command("status", "--json", "status.json").said
    (page,) = json.loads((site.root / "status.json").read_text())["pages"]
    assert (used > 0, page["chip_hours"], page["last"]["cluster"]) == (True, round(used, 4), "tpu"), said
    assert "0.00 " not in said
