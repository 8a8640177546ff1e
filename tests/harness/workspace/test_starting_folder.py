"""`start` and `folder` say where a page's shell begins."""

import pytest

from tests.harness.runner.test_project_copy import IN_PLACE, sh

CLUSTERS = ["emulated", "local"]


def write(site, key, commands):
    site.write(f"---\ntutorial:\n  {key}\n---\n\n```bash {{.test #step}}\n{commands}\n```\n")


@pytest.mark.parametrize(("cluster", "settings"), [("emulated", ""), ("local", ""), ("local", IN_PLACE)])
def test_an_empty_start_has_no_file_and_no_repository(site, cluster, settings):
    site.write(settings, "doctorial.yaml")
    write(site, "start: empty", 'test -z "$(ls -A)"\n! git rev-parse\ntouch made')
    sh("git init -q")
    assert (outcome := site.run(cluster=cluster)).status == 0, outcome.said
    assert not (site.root / "made").exists()


@pytest.mark.parametrize("cluster", CLUSTERS)
def test_a_kept_run_goes_on_in_the_folder_that_was_empty(site, cluster):
    write(site, "start: empty", "echo once >> made\ncat made")
    site.run("page.md", "--keep", cluster=cluster)
    assert site.run("page.md", "--from", "step", cluster=cluster).log() == "once\nonce\n"


@pytest.mark.parametrize("cluster", CLUSTERS)
@pytest.mark.parametrize("folder", ["recipes/a b", "link"])
def test_a_page_starts_in_its_folder_of_the_copy(site, either, cluster, folder):
    site.write("", "recipes/a b/run.sh")
    (site.root / "link").symlink_to("recipes/a b")
    write(site, f"folder: {folder}", "rm run.sh\ntest -e ../../page.md")
    assert (outcome := site.run(cluster=cluster)).status == 0, outcome.said
    assert (site.root / "recipes/a b/run.sh").exists()


@pytest.mark.parametrize("cluster", CLUSTERS)
@pytest.mark.parametrize("folder", ["missing", "..", "ignored"])
def test_a_folder_that_a_clone_lacks_is_refused_at_its_line(site, either, cluster, folder):
    sh("git init -q; echo ignored > .gitignore; mkdir ignored; touch ignored/a")
    write(site, f"folder: {folder}", "true")
    outcome = site.run(cluster=cluster)
    assert outcome.status == 2 and "page.md:3" in outcome.said and folder in outcome.said
