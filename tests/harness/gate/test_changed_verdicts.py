"""What a run under --changed makes of pages that it selects and cannot simply run."""

import json
from pathlib import Path

import pytest


def verdicts(outcome):
    return outcome.status, {page["path"]: page["status"] for page in outcome.report["pages"]}


def test_a_page_that_the_change_broke_does_not_keep_the_others_from_running(repository):
    repository.branch()
    repository.write("```bash {.test timeout=soon}\ntrue\n```\n", "docs/bad.md")
    repository.page("docs/good.md")
    assert verdicts(repository.run()) == (2, {"docs/bad.md": "refused", "docs/good.md": "passed"})


@pytest.mark.parametrize(("front", "tags"), [("", "only=real"), ("---\ntutorial: {clusters: [emulated]}\n---\n", "")])
def test_a_page_for_another_cluster_does_not_block_its_change_and_has_not_passed(repository, front, tags):
    repository.branch()
    repository.write(f"{front}```bash {{.test {tags}}}\necho <UNGIVEN>\n```\n", "docs/a.md")
    outcome = repository.run()
    assert (*verdicts(outcome), outcome.report["status"]) == (0, {"docs/a.md": "skipped"}, "skipped")


def test_no_baseline_excuses_a_vanished_test_and_one_shard_reports_it(repository):
    page = "```bash {.test}\nfalse\n```\n\n```bash%s\necho later\n```\n"
    repository.write(page % " {.test}", "docs/a.md")
    assert repository.site.run("docs", "--write-baseline").status == 0
    repository.branch()
    repository.write(page % "", "docs/a.md")
    shards = [verdicts(repository.run("--shard", shard)) for shard in ("1/2", "2/2")]
    assert shards == [(1, {"docs/a.md": "failed"}), (0, {})]


def test_the_archived_run_of_a_page_that_lost_a_test_has_failed_too(repository):
    page = "```bash {.test}\ntrue\n```\n\n```bash%s\necho later\n```\n"
    repository.write(page % " {.test}", "docs/a.md")
    repository.branch()
    repository.write(page % "", "docs/a.md")
    (result,) = repository.run("--retries", "1").report["pages"]
    stored = json.loads(Path(result["archive"], "manifest.json").read_text())
    assert (stored["status"], stored["attempt"], stored["steps"]) == ("failed", 1, result["steps"])
    assert [step["status"] for step in stored["steps"]] == ["passed", "failed"]
    assert "docs/a.md:5" in Path(result["report"]).read_text()
    assert "docs/a.md:5" in repository.site.command("runs", "show").said
    assert "failed" in repository.site.command("status").said.lower()


def test_a_change_to_no_page_with_the_chosen_tab_is_green_and_a_mistyped_tab_is_not(repository):
    repository.write('=== "GPU"\n\n    ```bash {.test}\n    true\n    ```\n', "docs/tabs.md")
    repository.branch()
    repository.page("docs/plain.md")
    assert verdicts(repository.run("--variant", "GPU")) == (0, {})
    assert verdicts(repository.run("--variant", "GUP")) == (2, {})
