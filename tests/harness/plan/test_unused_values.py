"""A given value that has no effect cannot be missed."""

import subprocess

import pytest


def test_a_mistyped_blank_is_refused_before_anything_runs(site):
    site.step("touch ran; echo gs://my-bucket/x")
    outcome = site.run("page.md", "--set", "my-buckt=oak")
    assert (outcome.status, (site.root / "ran").exists()) == (2, False)
    assert "--set my-buckt matches nothing" in outcome.said
    assert "Did you mean my-bucket" in outcome.said


def test_a_name_that_no_page_holds_is_exported_with_a_warning(site):
    site.step("export STEPS=100; env | grep =20$")
    outcome = site.run("page.md", "--set", "STEP=20", "--annotations")
    assert outcome.status == 0
    assert "warning: --set STEP matches nothing" in outcome.said
    assert "Did you mean STEPS?" in outcome.said
    assert "::warning" in outcome.said
    assert "--set STEP matches nothing" in site.command("plan", "page.md", "--set", "STEP=20").said


@pytest.mark.parametrize("key", ["<a bucket>", "RUN", "DECLARED", "REPLY_TEXT"])
def test_a_key_may_serve_another_page_a_skipped_step_or_an_option(site, key):
    site.write("---\ntutorial:\n  vars: {DECLARED: {default: a}}\n---\n```bash {.test}\ntrue\n```")
    site.write(
        """
        ```bash {.test skip="needs a TPU"}
        train <a bucket> $RUN
        ```
        <!-- test: file=<REPLY_TEXT>.txt -->
        ```text
        a
        ```
        """,
        "other.md",
    )
    outcome = site.run("page.md", "other.md", "--set", "REPLY_TEXT=a", "--set", f"{key}=b")
    assert (outcome.status, "matches nothing" in outcome.said) == (0, False), outcome.said


def test_an_overwrite_is_a_warning_on_the_console_in_the_summary_and_in_annotations(site):
    site.write("RUN=b", "vars")
    site.step("source ./vars")
    outcome = site.run("page.md", "--set", "RUN=a", "--annotations", "--summary", "summary.md")
    lines = outcome.said.splitlines()
    assert outcome.status == 0
    assert lines[lines.index("Pages: 1 passed") - 1].startswith("page.md:2: warning: RUN from --set is not used")
    assert any(line.startswith("::warning file=page.md,line=2") and "RUN from --set" in line for line in lines)
    assert "unused-value" in (site.root / "summary.md").read_text()


def test_a_profiles_value_that_a_page_computes_is_no_warning(site):
    site.step("RUN=$(echo own)")
    site.write("clusters:\n  local:\n    values: {RUN: shared}", "doctorial.yaml")
    assert "warning" not in site.run("page.md", "--annotations").said


def test_a_key_for_a_page_that_a_change_does_not_select_is_only_noted(site):
    site.step("true")
    identity = ["-c", "user.name=A", "-c", "user.email=a@example.com"]
    for words in (["init", "-q"], ["add", "."], [*identity, "commit", "-qm", "Start"]):
        subprocess.run(["git", *words], cwd=site.root, check=True)
    site.step("echo changed")
    outcome = site.run("page.md", "--changed", "HEAD", "--set", "<a bucket>=oak")
    assert (outcome.status, outcome.log()) == (0, "changed\n")
    assert "--set <a bucket> matches nothing" in outcome.said
