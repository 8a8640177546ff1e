"""A project's life, played with the shipped pipelines' own commands."""

from pathlib import Path

import pytest

from tests.harness.workflow.services import GitHub, GitLab

PROJECT = Path(__file__).parents[3]
SOURCE = "git+https://example.invalid/doctorial@0123abc"
MKDOCS = """
site_name: Test
theme: {name: null, custom_dir: theme}
plugins: [doctorial]
markdown_extensions: [attr_list, pymdownx.superfences]
"""
SCRIPT = 'test "$1" = --rate && echo trained\n'
BROKEN = SCRIPT.replace("--rate", "--speed")
CREDENTIALS = {"DOCTORIAL_WORKLOAD_IDENTITY_PROVIDER": "provider", "DOCTORIAL_SERVICE_ACCOUNT": "account"}
ALL_PASSED = {"train": "Passed", "greet": "Passed"}


@pytest.fixture
def project(repository, bucket):
    """Two pages on the branch `trunk`, of which one runs a script."""
    repository.git("switch", "-c", "trunk")
    repository.page("docs/train.md", "bash train.sh --rate")
    repository.page("docs/greet.md", "echo hello")
    repository.write(SCRIPT, "train.sh")
    repository.write(MKDOCS, "mkdocs.yml")
    repository.write("{{ page.content }}", "theme/main.html")
    repository.write("clusters: {emulated: {archive: 'gs://team-logs/ci'}}", "doctorial.yaml")
    assert repository.site.command("init", "--write", "--source", SOURCE).status == 0
    repository.commit()
    return repository


def commit(project, text, name="train.sh"):
    project.write(text, name)
    project.commit()


def reword(project):
    page = project.root / "docs/train.md"
    commit(project, f"Some more words.\n\n```text\nnot typed\n```\n\n{page.read_text()}", "docs/train.md")


def archived(project):
    said = project.site.command("runs", "list", "--archive", "gs://team-logs/ci").said
    return sorted(line.split()[1] for line in said.splitlines() if line[0].isdigit())


def test_a_pull_request_is_red_then_fixed_and_merged_and_the_site_says_passed(project):
    github = GitHub(project, "trunk")
    github.variables = CREDENTIALS | {"DOCTORIAL_PAGES": "true"}

    project.git("switch", "-c", "rename-the-flag")
    commit(project, BROKEN)
    pushed = github.play("push")
    assert set(pushed.results.values()) == {"skipped"} and "docs" not in pushed.checks
    red = github.play("pull_request", "trunk")
    assert (red.checks["docs"], red.pages_run) == ("failure", ["train"]), red.said
    assert "::error file=docs/train.md,line=2," in red.said

    project.page("docs/train.md", "bash train.sh --speed")
    project.commit()
    green = github.play("pull_request", "trunk")
    assert green.checks["docs"] == "success", green.said
    assert (archived(project), github.caches, github.signed_in, github.marks()) == ([], [], [], {})

    project.git("switch", "trunk")
    project.git("merge", "rename-the-flag")
    merged = github.play("push")
    assert (merged.results["publish"], github.marks()) == ("success", ALL_PASSED), merged.said
    assert archived(project) == ["passed", "passed"]

    # With the runs gone from the cache, the marks can come only from the bucket.
    (github.caches[-1][2] / "runs").rename(github.home / "lost runs")
    reword(project)
    prose = github.play("push")
    assert (prose.pages_run, github.marks(), len(archived(project))) == ([], ALL_PASSED, 2), prose.said
    html = (github.site / "train/index.html").read_text()
    assert html.index("Some more words") < html.index("--speed") < html.index(">trained<")


def test_with_no_bucket_the_marks_follow_pushes_that_are_skipped_red_lost_and_reverted(project):
    github = GitHub(project, "trunk")
    first = github.play("push")
    assert (github.marks(), first.results["publish"]) == (ALL_PASSED, "skipped"), first.said

    commit(project, BROKEN)  # no workflow ran on this one
    reword(project)
    red = github.play("push")
    assert (red.pages_run, github.marks()) == (["train"], ALL_PASSED | {"train": "Failed"}), red.said

    commit(project, SCRIPT)  # it is as it was when last green
    lost = github.play("push", lost_shard=2)
    assert (lost.results["docs"], github.marks()["train"]) == ("failure", "Failed")
    assert (github.play("push").pages_run, github.marks()) == (["greet", "train"], ALL_PASSED)
    assert archived(project) == []


@pytest.mark.parametrize("service", [GitHub, GitLab])
def test_refused_pages_lose_their_marks_and_the_site_is_still_built(project, service):
    ci = service(project, "trunk")
    ci.variables = {"DOCTORIAL_SOURCE": SOURCE}
    project.write((PROJECT / "docs/examples/gitlab-ci.yml").read_text(), ".gitlab-ci.yml")
    project.write(f"{MKDOCS}strict: true", "mkdocs.yml")
    project.page("docs/named.md", "echo <NAME>")
    commit(project, "clusters: {emulated: {values: {NAME: oak}}}", "doctorial.yaml")
    ci.play("push")
    assert ci.marks() == ALL_PASSED | {"named": "Passed"}

    project.write("```bash {.test timeout=soon}\necho hello\n```\n", "docs/greet.md")
    commit(project, "{}", "doctorial.yaml")
    refused = ci.play("push")
    marks = {"train": "Passed", "greet": "Not confirmed", "named": "Not confirmed"}
    assert ci.marks() == marks, refused.said

    commit(project, "clusters: [", "doctorial.yaml")
    assert "Not every page has a verdict" in ci.play("push").said


def test_a_project_without_mkdocs_gets_its_status_and_a_run_by_hand_on_a_branch_is_no_evidence(project):
    github = GitHub(project, "trunk")
    workflow = (project.root / ".github/workflows/doctorial.yml").read_text()
    project.git("rm", "mkdocs.yml")
    commit(project, workflow.replace('SHARDS: "2"', 'SHARDS: "1"'), ".github/workflows/doctorial.yml")
    weekly = github.play("schedule")
    assert (weekly.results["evidence"], weekly.results["real-cluster"]) == ("success", "skipped"), weekly.said
    assert "2 pages: 2 passed." in (weekly.folder / "summary.md").read_text()
    project.git("switch", "-c", "draft")
    github.variables = CREDENTIALS | {"DOCTORIAL_REAL_PROFILE": "tpu"}
    by_hand = github.play("workflow_dispatch").results
    assert (by_hand["docs"], by_hand["evidence"], by_hand["real-cluster"]) == ("success", "skipped", "skipped")


def test_the_same_life_on_gitlab(project):
    gitlab = GitLab(project, "trunk")
    gitlab.variables = {"DOCTORIAL_SOURCE": SOURCE}
    commit(project, (PROJECT / "docs/examples/gitlab-ci.yml").read_text(), ".gitlab-ci.yml")
    first = gitlab.play("push")
    assert gitlab.marks() == ALL_PASSED, first.said

    project.git("switch", "-c", "rename-the-flag")
    commit(project, BROKEN)
    request = gitlab.play("merge_request_event")
    assert (request.results["docs-run"], request.pages_run) == ("failure", ["train"]), request.said
    assert "docs-site" not in request.results and list(request.artifact("docs-run").rglob("run-*.xml"))

    project.git("switch", "trunk")
    project.git("merge", "rename-the-flag")
    gitlab.variables["GOOGLE_APPLICATION_CREDENTIALS"] = "unread.json"
    red = gitlab.play("push")
    assert (red.pages_run, gitlab.marks()) == (["train"], ALL_PASSED | {"train": "Failed"}), red.said
    assert archived(project) == ["failed", "passed", "passed"]
