"""Runs the very commands that the shipped workflow, GitLab job and hook hold."""

import json
import os
import re
import subprocess
import sys
import textwrap
from pathlib import Path
from xml.etree import ElementTree

import pytest
import yaml

from doctorial.adopt.workflow import to_workflow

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


def bash(script, **variables):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = os.environ | {"PATH": path, "CI": "true"} | variables
    return subprocess.run(["bash", "-eo", "pipefail", "-c", script], env=environment, capture_output=True, text=True)


@pytest.fixture
def adopted(repository):
    """Docs that `init` took on, with a branch open against them."""
    repository.write(PAGE, "docs/greet.md")
    repository.write("# Old\n\n```bash\nls missing\n```\n", "docs/untouched.md")
    assert repository.site.command("init", "--write").status == 0
    repository.branch()
    repository.git("update-ref", "refs/remotes/origin/main", "main")
    return repository


def github_job(repository, name, base="main"):
    workflow = yaml.safe_load((repository.root / ".github/workflows/doctorial.yml").read_text())
    (script,) = (step["run"] for step in workflow["jobs"][name]["steps"] if step.get("run", "").startswith("doctorial"))
    variables = {key: text.replace("${{ github.base_ref }}", base) for key, text in workflow["env"].items()}
    temporary = repository.root.parent / "runner temp"
    return bash(script, **variables, RUNNER_TEMP=str(temporary), GITHUB_STEP_SUMMARY=str(temporary / "summary.md"))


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
    reports = adopted.root.parent / "runner temp/doctorial"
    line = change(adopted, good, bad)
    red = github_job(adopted, job)
    assert red.returncode == 1, red.stdout + red.stderr
    assert re.findall(r"^::error file=(.*?),line=(\d+),", red.stdout, re.MULTILINE) == [("docs/greet.md", str(line))]
    assert ElementTree.parse(reports / f"{job}.xml").getroot().get("failures") == "1"
    place = json.loads((reports / f"{job}.sarif").read_text())["runs"][0]["results"][0]["locations"][0]
    assert place["physicalLocation"] == {"artifactLocation": {"uri": "docs/greet.md"}, "region": {"startLine": line}}
    assert f"docs/greet.md:{line}" in (reports.parent / "summary.md").read_text()
    assert job == "check" or list(reports.glob("logs/*/manifest.json"))

    change(adopted, bad, good)
    change(adopted, "# Greet", "# Say hello")
    green = github_job(adopted, job)
    assert green.returncode == 0, green.stdout + green.stderr
    assert "::error" not in green.stdout
    suites = ElementTree.parse(reports / f"{job}.xml").getroot()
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
    repository.site.command("init", "--write")
    done = github_job(repository, "run", base="")
    assert done.returncode == 0, done.stdout + done.stderr
    summary = (repository.root.parent / "runner temp/summary.md").read_text()
    assert "doctorial run: rehearsed" in summary and "<b>rehearsed</b>" in summary and "pip install" in summary


def test_the_schedule_runs_pages_that_no_change_touched(adopted):
    assert github_job(adopted, "run").returncode == 0
    assert "::error file=docs/untouched.md" in github_job(adopted, "run", base="").stdout


def test_a_branch_name_stays_text(adopted):
    base = "x$(touch${IFS}made);'"
    adopted.git("update-ref", f"refs/remotes/origin/{base}", "main")
    assert github_job(adopted, "check", base).returncode == 0
    assert not (adopted.root / "made").exists()


@pytest.mark.parametrize("job", ["docs-check", "docs-run"])
def test_the_gitlab_example_is_green_then_red(adopted, job):
    pipeline = yaml.safe_load((PROJECT / "docs/examples/gitlab-ci.yml").read_text())
    shared = pipeline[".doctorial"]
    script = "\n".join([*shared["before_script"][1:], *pipeline[job]["script"]])
    variables = shared["variables"] | {"CI_MERGE_REQUEST_DIFF_BASE_SHA": adopted.git("rev-parse", "main").strip()}
    assert bash(script, **variables).returncode == 0
    change(adopted, '$NAME" \\', '$NAME" \\ "')
    assert bash(script, **variables).returncode == 1
    assert list(adopted.root.glob(shared["artifacts"]["reports"]["junit"]))


def test_the_hooks_stop_a_commit_that_breaks_a_page(adopted):
    staged, changed = (hook["entry"] for hook in yaml.safe_load((PROJECT / ".pre-commit-hooks.yaml").read_text()))
    hook = adopted.write(f"#!/bin/sh\n{changed}\n", ".git/hooks/pre-commit")
    hook.chmod(0o755)
    assert bash(f"{staged} docs/greet.md && git commit --allow-empty -m fine").returncode == 0
    adopted.write(PAGE.replace("\\", "\\ "), "docs/greet.md")
    assert bash(f"{staged} docs/greet.md").returncode == 1
    assert "docs/greet.md:5: error" in bash("git commit -am broken").stderr


def test_this_project_uses_the_workflow_that_init_proposes():
    assert (PROJECT / ".github/workflows/doctorial.yml").read_text() == to_workflow(".[ray]", "emulated")


@pytest.mark.parametrize("path", sorted(PROJECT.glob(".github/workflows/*")), ids=lambda path: path.name)
def test_pull_requests_get_no_secret_and_no_expression_reaches_a_shell(path):
    assert not re.search(r"\{\{[^}]*secrets|pull_request_target", path.read_text())
    for job in yaml.safe_load(path.read_text())["jobs"].values():
        assert not any("${{" in step.get("run", "") for step in job["steps"])
        if "id-token" in job.get("permissions", {}):
            assert job["if"].startswith("(github.event_name == 'schedule' || github.event_name == 'workflow_dispatch')")
            assert job["if"].count("&& vars.") == 3
