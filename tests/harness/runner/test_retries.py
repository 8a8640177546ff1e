"""`--retries`."""

import json
import signal
from pathlib import Path

import pytest

COUNT = "echo >> tries"


def tries(site):
    return len((site.root / "tries").read_text())


def archived(site):
    manifests = (json.loads(path.read_text()) for path in site.root.glob(".doctorial/runs/*/manifest.json"))
    return sorted((manifest["attempt"], manifest["status"]) for manifest in manifests)


def test_a_page_that_passes_later_is_flaky_and_every_try_is_cleaned_up_and_archived(site):
    site.step(f"{COUNT}\ntest $(wc -l < tries) = 3", then="```bash {.cleanup}\nprintf x >> cleaned\n```")
    outcome = site.run("page.md", "--retries", "5", "--sarif", "../s.json")
    (page,) = outcome.report["pages"]
    assert (outcome.status, outcome.report["status"], page["status"], page["attempt"]) == (0, "flaky", "flaky", 3)
    assert [failure["line"] for failure in page["earlier_failures"]] == [3, 3]
    assert archived(site) == [(1, "failed"), (2, "failed"), (3, "flaky")]
    assert (site.root / "cleaned").read_text() == "xxx"
    (result,) = json.loads(Path("../s.json").read_text())["runs"][0]["results"]
    assert (result["ruleId"], result["level"]) == ("flaky", "warning")


@pytest.mark.parametrize(("command", "status", "count"), [("true", "passed", 1), ("false", "failed", 3)])
def test_a_pass_is_not_repeated_and_a_lasting_failure_is_red(site, command, status, count):
    site.step(f"{COUNT}\n{command}")
    assert (site.run("page.md", "--retries", "2").report["status"], tries(site)) == (status, count)


def test_only_the_last_try_is_recorded_and_a_known_failure_is_not_tried_again(site):
    site.step(f"{COUNT}\nfalse")
    site.run("page.md", "--retries", "1", "--write-baseline")
    assert archived(site) == [(1, "failed"), (2, "known")]
    assert (site.run("page.md", "--retries", "4").report["status"], tries(site)) == ("known", 3)


def test_nothing_is_tried_again_after_ctrl_c(site):
    site.step(f"{COUNT}\nsleep 60")
    run = site.start("run", "page.md", "--cluster", "local", "--retries", "3")
    site.wait_for((site.root / "tries").exists)
    run.send_signal(signal.SIGINT)
    assert (run.wait(60), tries(site)) == (130, 1)


@pytest.mark.parametrize("words", [("--keep", "--retries", "1"), ("--from", "step", "--write-baseline")])
def test_a_partial_run_is_neither_repeated_nor_recorded(site, words):
    site.step("true")
    outcome = site.run("page.md", *words)
    assert (outcome.status, "needs whole runs" in outcome.said) == (2, True)
