"""The mark is a claim, so most of these are ways in which it could be falsely green."""

import json
import re
import subprocess
from pathlib import Path

import pytest

TABS = """
    # Title

    === "Red"

        ```bash {.test}
        echo r$((1))
        ```

    === "Blue"

        ```bash {.test}
        echo b$((2))
        ```

    ```bash
    echo untagged
    ```
"""
pytestmark = pytest.mark.usefixtures("quick_theme")


def amend(outcome, **fields):
    path = Path(outcome.report["pages"][0]["archive"], "manifest.json")
    path.write_text(json.dumps(json.loads(path.read_text()) | fields))


def git(*words):
    return subprocess.check_output(["git", "-c", "user.name=t", "-c", "user.email=t@example.com", *words], text=True)


def test_with_no_archive_the_site_builds_and_says_never_run(docs):
    docs.step("true")
    assert docs.mark()[0] == "never"
    assert not docs.warnings
    assert "dt-mark" not in docs.html("")


def test_a_pass_says_when_where_and_at_which_commit_and_links_its_report(docs):
    docs.step("true")
    git("init", "-q"), git("add", "."), git("commit", "-qm", "page")
    report = Path(docs.run(cluster="emulated").report["pages"][0]["report"])
    state, words = docs.mark()
    assert state == "passed"
    assert re.search(rf"\d\d:\d\d UTC, on the emulated cluster, at commit {git('rev-parse', 'HEAD')[:7]}\. ", words)
    assert (
        docs.out / "page" / re.search(r'href="([^"]*)"[^>]*>Report', docs.html())[1]
    ).read_text() == report.read_text()


@pytest.mark.parametrize("change", ["a tracked file", "a new page"])
def test_a_commit_with_changes_on_top_is_said_to_have_them(docs, change):
    git("init", "-q"), git("add", "."), git("commit", "-qm", "home")
    docs.step("true")
    if change == "a tracked file":
        git("add", "."), git("commit", "-qm", "page")
        docs.write("# Edited\n", "index.md")
    docs.run()
    assert re.search(r"on a local shell, at commit \w+ with uncommitted changes", docs.mark()[1])


@pytest.mark.parametrize("edited", ["docs/page.md", "docs/first.md", "part.txt"])
def test_editing_one_command_removes_the_mark_at_the_next_build(docs, edited):
    docs.site.write("echo one\n", "part.txt")
    docs.step('echo one\n--8<-- "part.txt"', "first.md")
    docs.step("echo one", front="requires: [first.md]")
    docs.run()
    assert docs.mark()[0] == "passed"
    path = docs.site.root / edited
    path.write_text(path.read_text().replace("echo one", "echo two"))
    assert docs.mark()[0] == "changed"
    assert "dt-step" not in docs.html()
    assert docs.mark("first", rebuild=False)[0] == ("passed" if edited == "docs/page.md" else "changed")


def test_a_required_page_takes_its_evidence_from_a_whole_run_and_answers_only_for_its_own_steps(docs):
    docs.step("test ! -e broken-first", "first.md")
    docs.step("test ! -e broken-page", front="requires: [first.md]")
    docs.site.write("", "broken-page")
    docs.run()
    assert docs.mark("first")[0] == "unproven"
    (docs.site.root / "broken-page").unlink()
    docs.run()
    docs.site.write("", "broken-page")
    docs.run()
    assert docs.mark()[0] == "failed"
    state, words = docs.mark("first", rebuild=False)
    assert (state, "As part of page.md" in words) == ("passed", True)
    docs.site.write("", "broken-first")
    docs.run()
    assert docs.mark("first")[0] == "failed"


def test_a_page_that_fails_alone_is_not_mended_by_passing_after_another(docs):
    docs.step("export X=1", "setter.md"), docs.step("echo $X", "reader.md")
    docs.step("true", front="requires: [setter.md, reader.md]")
    assert (docs.run(page="reader.md").status, docs.run().status) == (1, 0)
    assert docs.mark("reader")[0] == "failed"


def test_tabs_that_differ_only_in_expected_output_must_each_pass(docs):
    tabs = (f'=== "{word}"\n\n    ```text {{.expect}}\n    {word}\n    ```\n\n' for word in ("a", "b"))
    docs.write("```bash {.test}\necho a; echo b\n```\n\n" + "".join(tabs))
    docs.run("--variant", "a")
    assert docs.mark()[0] == "partly"
    docs.run("--variant", "b")
    assert docs.mark()[0] == "passed"


def test_another_page_with_the_same_text_is_no_evidence(docs):
    docs.step("true"), docs.step("true", "twin.md")
    docs.run(page="twin.md")
    assert docs.mark()[0] == "never"


def test_a_later_failure_of_the_same_text_stands_until_a_pass(docs):
    docs.step("test ! -e broken", options="#probe")
    docs.run()
    broken = docs.site.write("", "broken")
    docs.run()
    state, words = docs.mark()
    assert (state, "Step probe failed" in words) == ("failed", True)
    broken.unlink()
    docs.run()
    assert docs.mark()[0] == "passed"


def test_only_a_real_pass_mends_a_real_failure(docs):
    docs.step("test ! -e broken")
    broken = docs.site.write("", "broken")
    amend(docs.run(), kind="real")
    broken.unlink()
    docs.run()
    assert docs.mark()[0] == "failed"
    amend(docs.run(), kind="real")
    state, words = docs.mark()
    assert (state, "on a real cluster" in words) == ("passed", True)


def test_an_update_run_proves_nothing_of_the_text_that_it_started_from(docs):
    text = "# Title\n\n```bash {.test}\necho new\n```\n\n```text {.expect}\nold\n```\n"
    docs.write(text)
    assert docs.run("--update").status == 0
    docs.write(text)
    state, words = docs.mark()
    assert (state, "--update" in words) == ("unproven", True)


def test_a_kept_run_and_its_resumption_prove_nothing(docs):
    docs.write("```bash {.test}\ntrue\n```\n\n```bash {.test #last}\ntrue\n```\n\n```bash {.cleanup}\ntrue\n```\n")
    assert docs.run("--keep").status == 0
    assert "never ran its cleanup" in docs.mark()[1]
    assert docs.run("--from", "last").status == 0
    state, words = docs.mark()
    assert (state, "--from" in words) == ("unproven", True)


def test_a_shrunk_pass_says_so_and_does_not_make_up_for_a_failure_at_full_size(docs):
    docs.site.write("clusters: {tiny: {kind: emulated, shrink: {env: {SIZE: small}}}}", "doctorial.yaml")
    docs.step("printenv SIZE")
    assert docs.run(cluster="tiny").status == 0
    state, words = docs.mark()
    assert (state, "Passed, shrunk" in words) == ("passed", True)
    assert [docs.run(cluster=name).status for name in ("emulated", "tiny")] == [1, 0]
    assert docs.mark()[0] == "failed"


def test_a_shrunk_failure_that_is_mended_leaves_the_same_failure_at_full_size(docs):
    profiles = (f"{name}: {{kind: emulated, shrink: {{env: {{{name}: x}}}}}}" for name in ("SIZE", "OTHER"))
    docs.site.write(f"clusters: {{{', '.join(profiles)}}}", "doctorial.yaml")
    docs.step("printenv SIZE")
    assert [docs.run(cluster=name).status for name in ("emulated", "OTHER", "SIZE")] == [1, 1, 0]
    assert docs.mark()[0] == "failed"


def test_a_rehearsal_proves_nothing(docs):
    docs.site.write("clusters: {dry: {kind: emulated, rehearse: {skip: [make]}}}", "doctorial.yaml")
    docs.step("make all")
    assert docs.run(cluster="dry").status == 0
    state, words = docs.mark()
    assert (state, "rehearsal" in words) == ("unproven", True)


@pytest.mark.parametrize("ending", ["terminate", "kill"])
def test_a_run_that_was_cut_short_neither_proves_nor_disproves(docs, ending):
    docs.step("if [ -e slow ]; then touch started; sleep 60; fi")

    def cut_short():
        slow, process = docs.site.write("", "slow"), docs.site.start("run", "--cluster", "local", "docs/page.md")
        docs.site.wait_for((docs.site.root / "started").exists)
        getattr(process, ending)()
        process.wait()
        slow.unlink(), (docs.site.root / "started").unlink()

    cut_short()
    assert docs.mark()[0] == "unproven"
    docs.run()
    cut_short()
    assert docs.mark()[0] == "passed"


@pytest.mark.parametrize(
    ("commands", "front"),
    [("export N=1", ""), ("echo <N>", "vars: {N: {default: 1}}"), ("echo $N", "")],
    ids=["literal", "default", "never set"],
)
def test_a_value_that_the_reader_would_not_have_is_named_and_is_not_green(docs, commands, front):
    docs.step(commands, front=front)
    assert docs.run("--set", "N=2").status == 0
    state, words = docs.mark()
    assert (state, "other values for N" in words) == ("altered", True)


def test_filling_a_placeholder_alters_nothing_and_a_later_altered_run_does_not_displace_it(docs):
    docs.step("export N=1; echo <NAME> $N")
    docs.run("--set", "NAME=me")
    docs.run("--set", "NAME=me", "--set", "N=2")
    assert docs.mark()[0] == "passed"
    assert ">me 1<" in docs.html()


def test_tabs_that_were_not_run_are_named_and_each_tab_shows_its_own_output(docs):
    docs.write(TABS)
    docs.run("--variant", "Blue")
    state, words = docs.mark()
    assert (state, "these tabs: Red." in words) == ("partly", True)
    assert re.findall(r'"dt-log"[^>]*>([^<]*)', docs.html()) == ["b2"]
    docs.run("--variant", "Red")
    assert docs.mark()[0] == "passed"
    assert re.findall(r'"dt-log"[^>]*>([^<]*)', docs.html()) == ["r1", "b2"]
    assert docs.html().count("Not run by the tests") == 1


def test_skipped_and_hidden_steps_are_counted(docs):
    docs.write("```bash {.test}\ntrue\n```\n\n```bash {.test only=real}\nfalse\n```\n\n<!-- test\ntrue\n-->\n")
    docs.run()
    assert "1 step skipped. With 1 step that the page does not show" in docs.mark()[1]
    assert "Not run on a local shell (only=real)" in docs.html()


@pytest.mark.parametrize(
    "highlight", ["linenums: true", "linenums: true, linenums_style: inline", "use_pygments: false"]
)
def test_steps_and_placeholders_are_found_however_blocks_are_highlighted(docs, highlight):
    docs.configure(more=f"  - pymdownx.highlight: {{{highlight}}}\n")
    docs.step('export WHO=<your team\'s name>\n\techo "é 🙂 & <WHO>"', options='title="A title" hl_lines="2"')
    docs.run("--set", "WHO=us")
    assert docs.mark()[0] == "passed"
    slots = re.findall(r'data-quoting="(\w+)">([^<]*)', docs.html())
    assert slots == [("bare", "&lt;your team&#39;s name&gt;"), ("double", "&lt;WHO&gt;")]
    assert re.search(r'</(div|pre)><aside class="dt-step".*é 🙂 &amp; us', docs.html())


def test_a_block_that_another_plugin_rewrites_loses_the_mark(docs):
    docs.site.write("def on_page_markdown(markdown, **_):\n    return markdown.replace('one', 'two')\n", "hook.py")
    docs.configure(more="hooks: [hook.py]\n")
    docs.step("echo one")
    docs.run()
    state, words = docs.mark()
    assert (state, "line 3" in words) == ("unproven", True)


@pytest.mark.parametrize(
    "damage", [{"version": 9}, {"steps": 3}, {"seconds": "long"}, {"places": [[0]]}, {"kind": None}]
)
def test_a_later_run_that_cannot_be_read_may_have_failed(docs, damage):
    docs.step("true"), docs.step("true", "other.md")
    docs.run(), docs.run(page="other.md")
    amend(docs.run(), **damage)
    assert docs.mark()[0] == "unknown"
    assert docs.mark("other", rebuild=False)[0] == "passed"
    assert not docs.warnings


def test_a_page_that_the_harness_refuses_warns_with_its_line(docs):
    docs.step("true", front="requires: [gone.md]")
    assert docs.mark()[0] == "unproven"
    assert "page.md:3" in docs.warnings[0]


def test_the_list_of_tutorials_shows_each_mark(docs):
    docs.write('# Home\n\n<div class="doctorial-tutorials" data-under="guides/"></div>\n', "index.md")
    docs.step("true", "guides/a.md"), docs.step("true", "guides/b.md"), docs.step("true")
    docs.run(page="guides/a.md")
    rows = re.findall(r'<li><a href="([^"]*)".*?dt-badge dt-(\w+)', docs.build(""))
    assert rows == [("guides/a/", "passed"), ("guides/b/", "never")]


def test_a_pass_that_skips_the_step_does_not_mend_its_failure(docs):
    docs.write("```bash {.test}\ntrue\n```\n\n```bash {.test only=emulated}\nfalse\n```\n")
    assert (docs.run(cluster="emulated").status, docs.run().status) == (1, 0)
    assert docs.mark()[0] == "failed"


def test_a_pass_with_other_values_does_not_mend_a_failure_of_the_page_as_written(docs):
    docs.step("export N=1; test $N = 2 || test ! -e broken")
    docs.run(cluster="emulated")
    docs.site.write("", "broken")
    assert (docs.run().status, docs.run("--set", "N=2").status) == (1, 0)
    assert docs.mark()[0] == "failed"


def test_a_block_whose_tabs_the_site_turns_into_spaces_loses_the_mark_until_they_are_kept(docs):
    docs.write("```bash {.test}\ncat <<-EOF\n\thello\n\tEOF\n```\n")
    assert docs.run().status == 0
    assert docs.mark()[0] == "unproven"
    assert re.search(r"page.md:1.*preserve_tabs", docs.warnings[0], re.DOTALL)
    docs.configure(more="  - pymdownx.superfences: {preserve_tabs: true}\n")
    assert (docs.mark()[0], docs.warnings) == ("passed", [])


def test_a_step_named_as_a_heading_leaves_it_the_id(docs):
    docs.write("# Title\n\n## Train\n\n```bash {.test #train}\ntrue\n```\n")
    assert re.findall(r'<(\w+)[^>]* id="(.*?train)"', docs.build()) == [("h2", "train"), ("div", "step-train")]


def test_the_built_in_search_indexes_no_output(docs):
    docs.step("echo arbez | rev")
    docs.run()
    assert "zebra" in docs.build()
    index = (docs.out / "search" / "search_index.json").read_text()
    assert ("arbez" in index, "zebra" in index) == (True, False)


def test_a_block_with_slots_is_kept_from_highlighters_in_the_browser(docs):
    docs.configure(more="  - pymdownx.highlight: {use_pygments: false}\n")
    docs.write("---\ntutorial: {vars: {NAME: {}}}\n---\n```bash\necho <NAME>\n```\n\n```bash\necho plain\n```\n")
    assert re.findall(r'<code class="(.*?)"', docs.build()) == ["nohighlight", "nohighlight", "language-bash"]


def test_the_report_s_link_holds_without_directory_urls(docs):
    docs.configure(more="use_directory_urls: false\n")
    docs.step("true", "deep/page.md")
    docs.run(page="deep/page.md")
    docs.build("")
    link = re.search(r'href="([^"]*)"[^>]*>Report', (docs.out / "deep" / "page.html").read_text())[1]
    assert (docs.out / "deep" / link).is_file()


def test_an_archive_that_is_no_folder_is_named_and_one_that_is_no_text_is_refused(docs):
    docs.step("true")
    docs.configure("archive: '~no-such-user/runs'")
    assert (docs.mark()[0], docs.warnings) == ("never", [])
    assert "~no-such-user/runs is not a folder" in docs.caplog.text
    docs.configure("archive: [{runs: here}]")
    with pytest.raises(SystemExit):
        docs.build()
    assert "`archive` cannot hold" in docs.caplog.text
