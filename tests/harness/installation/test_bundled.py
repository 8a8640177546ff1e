import pytest

OWN_PAGE = "```bash {.test}\necho my own page\n```\n"


def test_in_an_empty_folder_a_bundled_tutorial_runs_and_is_archived_there(site):
    outcome = site.run("launchers", "--variant", "xpk", cluster="emulated")
    assert outcome.status == 0, outcome.said
    assert outcome.report["pages"][0]["path"].startswith(".doctorial/bundled-")
    assert "launchers" in site.command("runs", "list").said
    assert [path.name for path in site.root.iterdir()] == [".doctorial"]


def test_a_kept_run_is_found_by_name_and_by_the_path_that_reports_give(site):
    kept = site.run("launchers", "--variant", "xpk", "--keep", cluster="emulated")
    shell = site.start("shell", "launchers", "--variant", "xpk", stdin=-1)
    said, _ = shell.communicate('echo "job $JOB"; ls trainer/rl.py\n', timeout=60)
    assert shell.returncode == 0 and "job hello-" in said, said
    path = kept.report["pages"][0]["path"]
    cleanup = next(step["id"] for step in kept.steps if step["role"] == "cleanup")
    assert site.run(path, "--variant", "xpk", "--from", cleanup, cluster="emulated").status == 0


def test_it_takes_the_profiles_of_the_users_project(site):
    site.write("clusters: {quick: {kind: emulated, values: {NUM_BATCHES: 3}}}", "doctorial.yaml")
    assert "NUM_BATCHES=3" in site.command("plan", "rl_multihost", "--cluster", "quick").said


@pytest.mark.parametrize("place", ["sft.md", "docs/guides/sft.md"])
def test_the_users_own_page_of_that_name_wins(site, place):
    site.write(OWN_PAGE, place)
    assert "my own page" in site.command("plan", "sft").said
    assert "trainer.sft" in site.command("plan", "bundled:sft").said


def test_it_does_not_stand_in_for_a_page_that_tested_docs_have_lost(site):
    site.write(OWN_PAGE, "docs/fine_tuning.md")
    outcome = site.command("run", "sft")
    assert outcome.status == 2
    assert "write bundled:sft" in outcome.said


def test_it_does_not_run_along_with_the_users_pages(site):
    site.write(OWN_PAGE)
    outcome = site.command("run", "page", "launchers")
    assert outcome.status == 2
    assert "Run it by itself" in outcome.said


@pytest.mark.parametrize("name", ["rl_multihots", "bundled:rl_multihots"])
def test_a_slip_in_its_name_is_mended(site, name):
    assert "Did you mean rl_multihost?" in site.command("plan", name).said


def test_what_was_left_in_the_copy_stays(site):
    site.command("plan", "sft")
    (page,) = site.root.glob(".doctorial/bundled-*/docs/tutorials/sft.md")
    page.write_text(OWN_PAGE)
    assert "my own page" in site.command("plan", "sft").said
