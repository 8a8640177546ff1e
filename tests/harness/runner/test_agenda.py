"""What becomes of each page of a run, and what the reports then say."""

import json
from pathlib import Path
from xml.etree import ElementTree

import pytest

from doctorial.cli import run as command
from doctorial.results.records import Failure

REPORTS = ("--junit", "../j.xml", "--sarif", "../s.json", "--summary", "../s.md", "--annotations")


def page(site, name, commands="true", tags="", front="", then=""):
    header = f"---\ntutorial: {{{front}}}\n---\n" if front else ""
    site.write(f"{header}```bash {{.test {tags}}}\n{commands}\n```\n\n{then}", f"docs/{name}.md")


def verdicts(outcome):
    return {Path(page["path"]).stem: page["status"] for page in outcome.report["pages"]}


def sarif():
    return json.loads(Path("../s.json").read_text())["runs"][0]["results"]


@pytest.mark.parametrize(
    "text",
    [
        b"```bash {.test}\necho <UNGIVEN>\n```\n",
        b"```bash {.test timeout=soon}\ntrue\n```\n",
        b"```bash {.test}\necho \xff\n```\n",
        b"```text {.expect}\nearly\n```\n\n```bash {.test}\ntrue\n```\n",
        b"---\ntutorial: {requires: gone.md}\n---\n```bash {.test}\ntrue\n```\n",
    ],
)
def test_a_refused_page_is_in_every_report_and_the_others_run(site, text):
    page(site, "good")
    (site.root / "docs/bad.md").write_bytes(text)
    outcome = site.run("docs", *REPORTS)
    assert (outcome.status, verdicts(outcome)) == (2, {"bad": "refused", "good": "passed"})
    assert "::error file=docs/bad.md" in outcome.said
    assert [case.get("classname") for case in ElementTree.parse("../j.xml").iterfind(".//testcase[error]")] == [
        "docs/bad.md"
    ]
    assert [one["locations"][0]["physicalLocation"]["artifactLocation"]["uri"] for one in sarif()] == ["docs/bad.md"]
    assert "<code>docs/bad.md</code></td><td><b>refused" in Path("../s.md").read_text()


def test_a_failure_outranks_a_refusal(site):
    page(site, "a", "echo <UNGIVEN>")
    page(site, "b", "false")
    assert site.run("docs").status == 1


def test_a_routed_page_needs_no_values_elsewhere_and_takes_those_that_require_it_along(site):
    site.write("clusters: {big: {kind: local}}", "doctorial.yaml")
    page(site, "costly", "echo <SIZE>", front="clusters: [big]")
    page(site, "after", front="requires: costly.md")
    page(site, "plain")
    outcome = site.run("docs")
    assert (outcome.status, verdicts(outcome)) == (0, {"after": "skipped", "costly": "skipped", "plain": "passed"})
    assert "it requires docs/costly.md, which runs only on big" in outcome.said
    assert verdicts(site.run("docs", "--set", "SIZE=1", cluster="big")) == {"after": "passed", "plain": "passed"}


@pytest.mark.parametrize(
    ("holder", "status"),
    [
        ({"front": "requires: setup.md, clusters: [emulated]"}, "skipped"),
        ({"front": "requires: setup.md", "tags": "only=real"}, "skipped"),
        ({"front": "requires: setup.md", "commands": "echo <UNGIVEN>"}, "refused"),
    ],
)
def test_a_required_page_runs_by_itself_when_the_page_that_requires_it_does_not(site, holder, status):
    page(site, "setup", "false")
    page(site, "main", **holder)
    assert verdicts(site.run("docs")) == {"main": status, "setup": "failed"}


def test_an_included_fragment_never_runs_by_itself(site):
    page(site, "fragment", "false")
    page(site, "main", front="clusters: [emulated]", then='--8<-- "docs/fragment.md"\n')
    assert verdicts(site.run("docs")) == {"main": "skipped"}


def test_a_page_for_real_clusters_starts_nothing_and_is_no_pass(site):
    page(site, "real", tags="only=real", then="```bash {.cleanup}\ntouch cleaned <UNGIVEN>\n```")
    outcome = site.run("docs")
    assert (outcome.status, verdicts(outcome), (site.root / "cleaned").exists()) == (2, {"real": "skipped"}, False)
    outcome = site.run("docs", "--shard", "1/1")
    assert (outcome.status, outcome.report["status"], "passed" in outcome.said) == (0, "skipped", False)


@pytest.mark.parametrize(("hidden", "status", "verdict"), [("true", 2, "skipped"), ("false", 1, "failed")])
def test_hidden_steps_alone_can_fail_a_page_and_cannot_pass_it(site, hidden, status, verdict):
    page(site, "a", tags='skip="costs money"', then=f"<!-- test\n{hidden}\n-->\n")
    outcome = site.run("docs")
    assert (outcome.status, verdicts(outcome)) == (status, {"a": verdict})


@pytest.mark.parametrize(
    ("commands", "then", "status"),
    [("true", "```bash {.cleanup}\nfalse\n```", "kept"), ("trap false EXIT", "", "kept"), ("true", "", "passed")],
)
def test_a_page_whose_cleanup_is_held_back_has_not_passed(site, commands, then, status):
    page(site, "a", commands, then=then)
    outcome = site.run("docs", "--keep")
    manifest = json.loads(Path(outcome.report["pages"][0]["archive"], "manifest.json").read_text())
    assert (outcome.status, outcome.report["status"], manifest["status"]) == (0, status, status)
    assert f"Pages: 1 {status}" in outcome.said


def test_reports_count_the_blocks_that_ran_and_say_why_others_did_not(site):
    tabs = "".join(f'=== "{name}"\n\n    ```bash {tag}\n    true\n    ```\n\n' for name, tag in TABS)
    others = '```bash\nls\n```\n\n```bash {.test skip="needs a licence"}\nls\n```\n\n<!-- test\ntrue\n-->\n\n'
    page(site, "setup")
    page(site, "a", front="requires: setup.md", then=others + tabs)
    outcome = site.run("docs", *REPORTS)
    assert [(page["blocks_run"], page["blocks"]) for page in outcome.report["pages"]] == [(2, 5), (2, 5)]
    for text in (outcome.said, Path("../s.md").read_text(), Path("../j.xml").read_text()):
        assert "2 of 5" in text and "needs a licence" in text


TABS = (("One", "{.test}"), ("Two", "{.test}"), ("Untested", ""))


def test_every_report_names_a_failures_cause(site):
    page(site, "a", "false")
    outcome = site.run("docs", *REPORTS)
    assert outcome.failures[0]["cause"] == sarif()[0]["properties"]["cause"] == "page"
    assert ElementTree.parse("../j.xml").find(".//failure").get("type") == "page"
    assert "Cause: page" in outcome.said and "Cause: page" in Path("../s.md").read_text()


@pytest.mark.parametrize("count", [2, 7])
def test_shards_share_out_every_page_refusal_and_vanished_test_once(site, monkeypatch, count):
    page(site, "setup")
    page(site, "a", front="requires: setup.md")
    page(site, "b")
    page(site, "c", "echo <UNGIVEN>")
    page(site, "d", tags="only=real")
    site.write("```bash\nls\n```", "docs/e.md")
    gone = [Failure(f"docs/{name}.md", 1, "this block lost its tag") for name in "be"]
    find = command._find
    monkeypatch.setattr(command, "_find", lambda *given: (find(*given)[0], gone))
    shards = [site.run("docs", "--shard", f"{number}/{count}") for number in range(1, count + 1)]
    found = sorted(pair for shard in shards for pair in verdicts(shard).items())
    assert found == [("a", "passed"), ("b", "failed"), ("c", "refused"), ("d", "skipped"), ("e", "failed")]
    assert sum(len(shard.failures) for shard in shards) == 2
    sizes = [len(shard.report["pages"]) for shard in shards]
    assert max(sizes) - min(sizes) == 1
    assert all(shard.status == 0 for shard in shards if not shard.report["pages"])


@pytest.mark.parametrize("words", ["--shard=0/2", "--shard=3/2", "--shard=2", "--jobs=0", "--jobs=²", "--retries=-1"])
def test_a_bad_number_is_refused(site, words):
    outcome = site.command("run", words)
    assert (outcome.status, f"argument {words.partition('=')[0]}: give" in outcome.said) == (2, True)
