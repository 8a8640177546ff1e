"""Runs single steps of the shipped pipelines, and the hooks. test_life.py plays them whole."""

import json
import os
import re
import textwrap
from pathlib import Path
from xml.etree import ElementTree

import pytest
import yaml

from doctorial.adopt.workflow import to_workflow
from tests.harness.workflow.services import bash

PROJECT = Path(__file__).parents[3]
PAGE = """\
# Greet

```bash
export NAME=<NAME> # e.g., world
echo "hello $NAME" \\
  > greeting.txt
cat greeting.txt
```
"""


@pytest.fixture
def adopted(repository):
    """Docs that `init` took on, with a branch open against them."""
    repository.write(PAGE, "docs/greet.md")
    repository.write("# Old\n\n```bash\nls missing\n```\n", "docs/untouched.md")
    assert repository.site.command("init", "--write", "--no-baseline").status == 0
    repository.branch()
    repository.git("update-ref", "refs/remotes/origin/main", "main")
    return repository


def step(job, name):
    steps = yaml.safe_load(to_workflow("", "emulated"))["jobs"][job]["steps"]
    return next(step["run"] for step in steps if step.get("name", "").startswith(name))


def github_job(repository, name, base="origin/main"):
    workflow = yaml.safe_load((repository.root / ".github/workflows/doctorial.yml").read_text())
    (script,) = (step["run"] for step in workflow["jobs"][name]["steps"] if f"doctorial {name}" in step.get("run", ""))
    temporary = repository.root.parent / "runner temp"
    variables = workflow["env"] | {"BASE": base, "SHARD": "1", "SHARDS": "1", "DOCTORIAL_HOME": temporary}
    return bash(script, **variables, RUNNER_TEMP=temporary, GITHUB_STEP_SUMMARY=temporary / "summary.md")


def change(repository, old, new):
    """Commit an edit of the page, and give the number of its line."""
    page = repository.root / "docs/greet.md"
    text = page.read_text()
    page.write_text(text.replace(old, new))
    repository.commit()
    return text.count("\n", 0, text.index(old)) + 1


@pytest.mark.parametrize(
    ("job", "good", "bad"), [("check", '$NAME" \\', '$NAME" \\ '), ("run", "cat greeting.txt", "cat greting.txt")]
)
def test_a_broken_page_is_red_on_its_line_and_green_after_the_fix(adopted, job, good, bad):
    reports = adopted.root.parent / "runner temp/reports"
    name = {"run": "run-1"}.get(job, job)
    line = change(adopted, good, bad)
    red = github_job(adopted, job)
    assert red.returncode == 1, red.stdout
    assert re.findall(r"^::error file=(.*?),line=(\d+),", red.stdout, re.MULTILINE) == [("docs/greet.md", str(line))]
    assert ElementTree.parse(reports / f"{name}.xml").getroot().get("failures") == "1"
    place = json.loads((reports / f"{name}.sarif").read_text())["runs"][0]["results"][0]["locations"][0]
    assert place["physicalLocation"] == {"artifactLocation": {"uri": "docs/greet.md"}, "region": {"startLine": line}}
    assert f"docs/greet.md:{line}" in (reports.parent / "summary.md").read_text()
    assert job == "check" or list(reports.parent.glob("runs/*/manifest.json"))

    change(adopted, bad, good)
    change(adopted, "hello", "hi")
    green = github_job(adopted, job)
    assert green.returncode == 0, green.stdout
    assert "::error" not in green.stdout
    suites = ElementTree.parse(reports / f"{name}.xml").getroot()
    assert (suites.get("tests"), suites.get("failures")) == ("1", "0")


def test_a_page_with_a_workload_is_rehearsed_after_init_alone(repository):
    commands = """\
        pip install no-such-package-at-all
        export PROJECT_ID=<your project>
        export IMAGE=<your image>
        xpk workload create --workload <RUN_NAME> --cluster <CLUSTER_NAME> --project "$PROJECT_ID" --zone <ZONE> \\
          --tpu-type <TPU_TYPE> --docker-image "$IMAGE" --command "sleep 100000"
    """
    repository.write(f"```bash\n{textwrap.dedent(commands)}```\n", "docs/train.md")
    repository.site.command("init", "--write", "--no-baseline")
    done = github_job(repository, "run", base="")
    assert done.returncode == 0, done.stdout
    summary = (repository.root.parent / "runner temp/summary.md").read_text()
    assert "doctorial run: rehearsed" in summary and "<b>rehearsed</b>" in summary and "pip install" in summary


def test_the_schedule_runs_pages_that_no_change_touched(adopted):
    assert github_job(adopted, "run").returncode == 0
    assert "::error file=docs/untouched.md" in github_job(adopted, "run", base="").stdout


def test_a_branch_name_stays_text(adopted):
    base = "x$(touch${IFS}made);'"
    adopted.git("update-ref", f"refs/remotes/origin/{base}", "main")
    assert github_job(adopted, "check", f"origin/{base}").returncode == 0
    assert not (adopted.root / "made").exists()


@pytest.mark.parametrize("service", ["GitHub", "GitLab"])
def test_only_doctorial_itself_is_taken_as_the_source(site, service):
    site.write('[project]\nname = "their-model"\ndependencies = ["doctorial"]\n', "pyproject.toml")
    for folder in ("vendor/doctorial", "doctorial"):
        site.write((PROJECT / "pyproject.toml").read_text(), f"{folder}/pyproject.toml")
    script = step("plan", "Check that")
    if service == "GitLab":
        script = yaml.safe_load((PROJECT / "docs/examples/gitlab-ci.yml").read_text())["docs-plan"]["script"][0]
    for source in ("", ".", ".[ray]", "doctorial", "doctorial[site]", "doctorial==0.1.0", "./gone"):
        refused = bash(script, DOCTORIAL_SOURCE=source)
        assert (refused.returncode, "Set DOCTORIAL_SOURCE" in refused.stdout) == (1, True), source
    for source in (
        "./vendor/doctorial[ray]",
        "doctorial[site] @ git+https://x.invalid/d@1",
        "doctorial-1-py3.whl",
    ):
        assert bash(script, DOCTORIAL_SOURCE=source).returncode == 0, source
    assert bash(script, PROJECT, DOCTORIAL_SOURCE=".[ray]").returncode == 0


def test_the_real_cluster_s_job_sends_again_what_did_not_reach_the_profile_s_bucket(repository, bucket):
    repository.write("clusters: {lab: {kind: local, archive: 'gs://late-logs/ci'}}", "doctorial.yaml")
    repository.page("docs/a.md")
    variables = {"PROFILE": "lab", "DOCTORIAL_HOME": repository.root / "state", "GITHUB_STEP_SUMMARY": os.devnull}
    ran = bash(step("real-cluster", "Run the pages"), **variables)
    assert (ran.returncode, "not uploaded" in ran.stdout) == (0, True), ran.stdout
    bucket.create_bucket("late-logs")
    assert "uploaded to gs://late-logs/ci/" in bash(step("real-cluster", "Send"), **variables).stdout
    repository.page("docs/a.md", "false")
    assert bash(step("real-cluster", "Run the pages"), **variables).returncode == 1


def test_the_hooks_stop_a_commit_that_breaks_a_page(adopted):
    staged, changed = (hook["entry"] for hook in yaml.safe_load((PROJECT / ".pre-commit-hooks.yaml").read_text()))
    hook = adopted.write(f"#!/bin/sh\n{changed}\n", ".git/hooks/pre-commit")
    hook.chmod(0o755)
    assert bash(f"{staged} docs/greet.md && git commit --allow-empty -m fine").returncode == 0
    adopted.write(PAGE.replace("\\", "\\ "), "docs/greet.md")
    assert bash(f"{staged} docs/greet.md").returncode == 1
    assert "docs/greet.md:5: error" in bash("git commit -am broken").stdout


def test_this_project_uses_the_workflow_that_init_proposes():
    assert (PROJECT / ".github/workflows/doctorial.yml").read_text() == to_workflow(".[ray]", "emulated")


@pytest.mark.parametrize("path", sorted(PROJECT.glob(".github/workflows/*")), ids=lambda path: path.name)
def test_pull_requests_get_no_secret_and_no_expression_reaches_a_shell(path):
    assert not re.search(r"\{\{[^}]*secrets|pull_request_target", path.read_text())
    for job in yaml.safe_load(path.read_text())["jobs"].values():
        assert not any("${{" in step.get("run", "") for step in job["steps"])
        if "id-token" in job.get("permissions", {}):
            assert re.search(r"is-default-branch == 'true'|needs\.evidence\.result == 'success'", job["if"])
