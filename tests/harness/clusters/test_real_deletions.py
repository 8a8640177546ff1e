"""On a real cluster too, a deletion waits, and --from frees the names that it will use again."""

import pytest

pytestmark = pytest.mark.real_path


def test_a_deletion_waits_for_the_workload_which_is_then_judged(real, site, cloud):
    site.step(f"{real.submit('sleep 3; echo no luck; exit 3')}  # here\nkubectl delete jobset --all")
    outcome = real.run()
    assert site.blames(outcome)
    assert "no luck" in outcome.said
    assert (outcome.failures[0]["cause"], cloud.jobsets()) == ("workload", [])
    assert outcome.report["pages"][0]["chip_hours"] >= 8 * 2 / 3600


def test_the_wait_ends_at_the_steps_timeout(real, site, cloud):
    site.step(real.submit("sleep 100"), then=f"```bash {{.test timeout=4s}}\n{real.xpk('delete --force')}  # here\n```")
    outcome = real.run()
    assert site.blames(outcome)
    assert "workload=stopped" in outcome.said
    assert cloud.jobsets() == []


def test_from_removes_the_workloads_of_the_steps_that_it_repeats(real, site, cloud):
    site.step(real.submit("exit 3"), "#submit")
    assert real.run("--keep", "page.md").status == 1
    assert cloud.jobsets() == ["job"]
    site.step(real.submit("true"), "#submit")
    outcome = real.run("--from", "submit", "page.md")
    assert outcome.status == 0, outcome.said
    assert (cloud.jobsets(), real.journals()) == ([], [])
