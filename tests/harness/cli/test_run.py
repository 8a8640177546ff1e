"""Choosing pages, and what the reports hold."""

import subprocess
import sys
from xml.etree import ElementTree

import pytest

from doctorial.reports import console

PASSES = "```bash {.test}\ntrue\n```"


@pytest.fixture
def docs(site):
    site.write(PASSES, "docs/tutorials/part.md")
    site.write(f"---\ntutorial: {{requires: part.md}}\n---\n{PASSES}", "docs/tutorials/first.md")
    site.write(PASSES, "docs/included.md")
    site.write('--8<-- "docs/included.md"', "docs/second.md")
    site.write("```bash\nfalse\n```", "docs/index.md")
    (site.root / "docs/legacy.md").write_bytes(b"caf\xe9")


@pytest.mark.parametrize(
    ("names", "paths"),
    [
        (["--yes"], ["docs/second.md", "docs/tutorials/first.md"]),
        (["docs/tutorials"], ["docs/tutorials/first.md"]),
        (["part", "--yes", "docs/second.md", "second"], ["docs/tutorials/part.md", "docs/second.md"]),
    ],
)
def test_pages_are_chosen_by_name_path_or_folder(site, docs, names, paths):
    assert [page["path"] for page in site.run(*names).report["pages"]] == paths


@pytest.mark.parametrize(("name", "words"), [("frist", "Did you mean first?"), ("index", "has no step")])
def test_a_wrong_name_is_refused(site, docs, name, words):
    outcome = site.run(name)
    assert outcome.status == 2
    assert words in outcome.said


def test_a_slip_in_one_page_of_a_folder_is_not_passed_over(site, docs):
    site.write("```bash {.tset}\nfalse\n```", "docs/third.md")
    assert site.run("docs").status == 2


def test_the_json_report_has_the_documented_shape_and_later_pages_still_run(site):
    site.step("true\nfalse", "#submit", then=PASSES)
    site.write(PASSES, "other.md")
    report = site.run("page.md", "other.md").report
    assert (report["version"], report["status"]) == (1, "failed")
    assert [(page["variant"], page["status"]) for page in report["pages"]] == [(None, "failed"), (None, "passed")]
    failed, later = report["pages"][0]["steps"]
    assert (failed["id"], failed["line"], failed["exit"], failed["failure"]["line"]) == ("submit", 1, 1, 3)
    assert (later["status"], "failure" in later) == ("not-run", False)


def test_a_pages_text_stays_text_in_junit_and_in_a_ci_log(site):
    site.step(r"printf '::error::x\n##[error]x\n]]></failure>\001\033]0;t\a\n'; false", then=PASSES)
    said = site.run("page.md", "-v", "--junit", "reports/junit.xml").said
    assert "##[" not in said
    assert not [line for line in said.splitlines() if line.strip().startswith("::")]
    suites = ElementTree.parse(site.root / "reports/junit.xml").getroot()
    assert [suites.get(name) for name in ("tests", "failures", "skipped")] == ["2", "1", "1"]
    assert "]]></failure>" in suites.find(".//failure").text


def test_a_refused_run_is_an_error_in_junit(site):
    assert site.run("missing", "--junit", "junit.xml").status == 2
    assert ElementTree.parse(site.root / "junit.xml").getroot().get("errors") == "1"


def test_a_slow_step_shows_its_latest_line_in_whole_lines(site, monkeypatch):
    monkeypatch.setattr(console, "FIRST_BEAT_SECONDS", 0)
    monkeypatch.setattr(console, "BEAT_SECONDS", 0)
    site.step(r"printf 'old\n10%%\r50%%'" + "\nsleep 1", "#train")
    said = site.run().said
    assert [line for line in said.split("\n") if line.startswith("  ...  train") and line.endswith("| 50%")]
    assert "\r" not in said


def test_a_local_run_imports_nothing_heavy(site):
    site.step("true")
    command = [sys.executable, "-X", "importtime", "-m", "doctorial", "run", "page.md", "--cluster", "local"]
    imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    modules = {line.rpartition("|")[2].strip() for line in imports.splitlines()}
    assert "pexpect" in modules
    assert not modules & {"jax", "trainer", "google.cloud.storage", "rich", "doctorial.emulator", "doctorial.tools"}
