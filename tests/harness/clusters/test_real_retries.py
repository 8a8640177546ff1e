"""Retries on a real cluster lie within its consent and its cap, and each has its own chip-hours."""

import json
import re

import pytest

from doctorial.clusters.real.meter import Meter

pytestmark = pytest.mark.real_path


def test_the_preview_tells_of_retries_and_no_try_starts_once_the_cap_is_reached(real, site, monkeypatch):
    site.step("printf x >> tries\nfalse", then="```bash {.cleanup}\ntest $(cat tries) = x || touch spent\n```")
    is_spent = Meter.is_spent
    monkeypatch.setattr(Meter, "is_spent", lambda meter: (site.root / "spent").exists() or is_spent(meter))
    outcome = real.run("page.md", "--retries", "4", "--jobs", "auto")
    assert (outcome.status, (site.root / "tries").read_text()) == (1, "xx"), outcome.said
    assert "up to 5 times in all" in outcome.said
    assert "could not be tried again: not started, since the cap" in outcome.said


def test_each_try_is_archived_with_its_own_chip_hours(real, site):
    wait = real.xpk("list --wait-for-job-completion job")
    site.step(
        f"test -e tried && exit_at=true || exit_at=false\ntouch tried\n{real.submit('sleep 1')}\n{wait}\n$exit_at"
    )
    site.write("```bash {.test}\ntrue\n```", "z.md")
    outcome = real.run("page.md", "z.md", "--retries", "1")
    busy, idle = outcome.report["pages"]
    assert (busy["status"], idle["chip_hours"]) == ("flaky", 0), outcome.said
    tries = [json.loads(path.read_text()) for path in site.root.glob(".doctorial/runs/*-page-*/manifest.json")]
    hours = {one["attempt"]: one["chip_hours"] for one in tries}
    assert (hours[1] > 0, hours[2] > 0, hours[2]) == (True, True, busy["chip_hours"])
    used = re.findall(r"used up to (\S+) of the", outcome.said)[-1]
    assert hours[1] + hours[2] == pytest.approx(float(used), rel=0.02)
