"""A mark follows a page's steps and not its prose, and says how much of the page they are."""

import json
import re
from pathlib import Path

import pytest

ONE, TWO = "```bash {.test}\necho one$((1))\n```\n\n", "```bash {.test}\necho two$((2))\n```\n\n"
UNTAGGED = "```bash\necho untagged\n```\n\n"
pytestmark = pytest.mark.usefixtures("quick_theme")


def what_follows_each_block(html):
    """Each block's first argument, with the output or the remark under it."""
    text = re.sub(r"<(?!aside|/aside|samp)[^>]*>", "", html)
    return re.findall(r"echo ([a-z]+)[^<]*<aside[^>]*>(?:[^<]*<samp[^>]*>)?([^<]*)", text)


@pytest.mark.parametrize(
    ("before", "after"), [(ONE + TWO, UNTAGGED + ONE + UNTAGGED + TWO), (UNTAGGED + ONE + TWO, ONE + TWO)]
)
def test_prose_and_untagged_blocks_come_and_go_and_outputs_stay_on_their_blocks(docs, before, after):
    docs.write(before)
    docs.run()
    docs.write(f"# A new title\n\nNew words.\n\n{after}")
    state, words = docs.mark()
    assert (state, f"2 of {after.count('echo')} blocks run." in words) == ("passed", True)
    under = {"one": "one1", "two": "two2", "untagged": "Not run by the tests"}
    assert what_follows_each_block(docs.html()) == [(word, under[word]) for word in re.findall("echo ([a-z]+)", after)]


def test_the_prose_of_a_required_page_may_change_too(docs):
    docs.write(ONE, "first.md"), docs.step("true", front="requires: [first.md]")
    docs.run()
    docs.write(UNTAGGED + ONE, "first.md")
    assert (docs.mark()[0], docs.mark("first", rebuild=False)[0]) == ("passed", "passed")
    assert what_follows_each_block(docs.html("first"))[1] == ("one", "one1")


@pytest.mark.parametrize(
    "after", [TWO + ONE, ONE + TWO.replace(" {.test}", ""), ONE + TWO.replace(".test", ".test exit=1")]
)
def test_a_new_order_a_lost_tag_or_an_option_changes_the_page(docs, after):
    docs.write(ONE + TWO)
    docs.run()
    docs.write(after)
    assert docs.mark()[0] == "changed"


def test_so_do_its_settings_in_the_config(docs):
    docs.step("echo <NAME>")
    docs.site.write("pages: {docs/page.md: {values: {NAME: a}}}", "doctorial.yaml")
    docs.run("--set", "NAME=a")
    assert docs.mark()[0] == "passed"
    docs.site.write("pages: {docs/page.md: {values: {NAME: b}}}", "doctorial.yaml")
    assert docs.mark()[0] == "changed"


def test_new_prose_does_not_wash_a_failure_away(docs):
    page = docs.step("false")
    docs.run()
    docs.write(f"{UNTAGGED}{page.read_text()}")
    assert docs.mark()[0] == "failed"


def test_pages_of_one_name_and_the_same_steps_are_told_apart(docs, monkeypatch):
    docs.write(ONE, "a/page.md"), docs.write(ONE, "b/page.md")
    monkeypatch.chdir(docs.site.root / "docs/a")
    assert docs.site.run("page.md").status == 0
    assert (docs.mark("a/page")[0], docs.mark("b/page", rebuild=False)[0]) == ("passed", "never")


def test_a_run_with_no_fingerprint_counts_only_for_its_very_text(docs):
    docs.write(UNTAGGED + ONE)
    path = Path(docs.run().report["pages"][0]["archive"], "manifest.json")
    new = ("fingerprints", "tagged", "project_paths")
    path.write_text(
        json.dumps({name: value for name, value in json.loads(path.read_text()).items() if name not in new})
    )
    assert what_follows_each_block(docs.build())[1] == ("one", "one1")
    docs.write(ONE)
    assert docs.mark()[0] == "changed"


def test_a_skipped_block_shows_its_reason_as_text_and_is_not_counted(docs):
    docs.write(ONE + TWO.replace(".test", '.test skip="needs <b>a TPU"') + "<!-- test\ntrue\n-->\n")
    assert "Not run by the tests: needs &lt;b&gt;a TPU" in docs.build()
    docs.run()
    state, words = docs.mark()
    assert (state, "1 of 2 blocks run." in words) == ("passed", True)


def test_the_blocks_of_all_tabs_are_counted_together(docs):
    docs.write("".join(f'=== "{tab}"\n\n    ```bash {{.test}}\n    echo {tab}\n    ```\n\n' for tab in "ab"))
    docs.run("--variant", "a")
    assert "1 of 2 blocks run." in docs.mark()[1]
    docs.run("--variant", "b")
    assert "2 of 2 blocks run." in docs.mark()[1]


def test_a_failure_that_the_baseline_knows_is_still_a_failure(docs):
    docs.step("test ! -e broken")
    docs.run()
    docs.site.write("", "broken")
    docs.run("--write-baseline")
    assert docs.run().report["pages"][0]["status"] == "known"
    state, words = docs.mark()
    assert (state, "known to the maintainers" in words) == ("failed", True)


def test_a_pass_at_a_later_try_says_so(docs):
    docs.step("if [ ! -e tried ]; then touch tried; false; fi")
    assert docs.run("--retries", "1").report["pages"][0]["status"] == "flaky"
    state, words = docs.mark()
    assert (state, "Passed only at try 2." in words) == ("passed", True)


def test_a_rehearsal_that_passes_at_a_later_try_is_still_no_proof(docs):
    docs.site.write("clusters: {dry: {kind: emulated, writable: out, rehearse: {skip: [make]}}}", "doctorial.yaml")
    docs.step("make all\nif [ ! -e out/tried ]; then touch out/tried; false; fi")
    assert docs.run("--retries", "1", cluster="dry").status == 0
    assert docs.mark()[0] != "passed"


def test_an_excluded_page_has_no_mark_and_no_warning(docs):
    docs.step("true", front="requires: [gone.md]")
    docs.site.write("exclude: [docs/page.md]", "doctorial.yaml")
    assert ("dt-mark" in docs.build(), docs.warnings) == (False, [])


@pytest.mark.parametrize("indent", ["", "    "], ids=["at the margin", "in an admonition"])
def test_blocks_that_the_include_markdown_plugin_brings_get_their_evidence(docs, indent):
    config = docs.site.root / "mkdocs.yml"
    config.write_text(config.read_text().replace("plugins: [", "plugins: [include-markdown, "))
    docs.site.write(f"{UNTAGGED}<!--from-->\n# Part\n\n{ONE}<!--to-->\n", "README.md")
    include = '{% include-markdown "../README.md" start="<!--from-->" end="<!--to-->" heading-offset=1 %}'
    docs.write(f"# Title\n\n!!! note\n\n{indent}{include}\n\n{TWO}")
    assert docs.run().status == 0
    state, words = docs.mark()
    assert (state, "2 of 2 blocks run." in words, docs.warnings) == ("passed", True, [])
    assert what_follows_each_block(docs.html()) == [("one", "one1"), ("two", "two2")]
    docs.site.write(f"<!--from-->\n{TWO}<!--to-->\n", "README.md")
    assert docs.mark()[0] == "changed"


def test_a_refusal_in_ci_takes_the_mark_until_the_page_passes_again(docs):
    docs.step("echo <NAME>")
    docs.run("--set", "NAME=a")
    assert (docs.site.command("run", "--cluster", "local").status, docs.mark()[0]) == (2, "passed")
    assert docs.site.command("run", "--cluster", "local", "--yes").status == 2
    state, words = docs.mark()
    assert (state, "could not start the latest run" in words) == ("unproven", True)
    assert "no value for NAME" in docs.site.command("runs", "show", "--cluster", "local").said
    assert re.search(r"page.md +1 of 1 +0 of 1 +- +refused", docs.site.command("status", "--cluster", "local").said)
    docs.run("--set", "NAME=a")
    assert docs.mark()[0] == "passed"


def test_the_mark_says_what_a_page_assumes_and_is_lost_when_that_changes(docs):
    address = "kit @ https://me:hunter2@example.com/<b>.whl"
    docs.step("true", "first.md", front="installed: ['jax<1']")
    docs.step("true", front=f"{{requires: first.md, installed: ['{address}'], folder: docs}}")
    docs.run()
    state, words = docs.mark()
    assert state == "passed"
    assert "installed jax&lt;1, kit @ https://example.com/&lt;b&gt;.whl. Starts in docs, in a clone" in words
    docs.site.write("pages: {docs/first.md: {start: empty}}", "doctorial.yaml")
    assert docs.mark()[0] == "changed"
    assert "Starts in an empty folder." in docs.mark("first", rebuild=False)[1]
