import pytest

FAULT = "ls \\ \n  -l"


def test_an_error_in_a_later_block_refuses_before_anything_runs(site):
    site.step("touch started", then=f"```bash {{.test}}\n{FAULT}\n```\n")
    outcome = site.run("page.md", "--check-first", "--annotations")
    assert outcome.status == 2 and outcome.report["status"] == "refused"
    assert "page.md:6: error" in outcome.said and "::error file=page.md,line=6," in outcome.said
    assert not (site.root / "started").exists()


def test_an_error_on_a_required_page_refuses(site):
    site.write(f"```bash {{.test}}\n{FAULT}\n```\n", "first.md")
    site.write("---\ntutorial: {requires: [first.md]}\n---\n```bash {.test}\ntrue\n```\n")
    outcome = site.run("page.md", "--check-first")
    assert outcome.status == 2 and "first.md:2: error" in outcome.said


@pytest.mark.parametrize("tag", ["", "{.test only=emulated}"])
def test_an_error_in_a_block_that_would_not_run_does_not(site, tag):
    site.step("true", then=f"```bash {tag}\n{FAULT}\n```\n")
    assert site.command("check", "page.md").status == 1
    assert site.run("page.md", "--check-first").status == 0


def test_only_the_chosen_tab_counts(site):
    site.write(
        '=== "A"\n\n    ```bash {.test}\n    true\n    ```\n\n=== "B"\n\n    ```bash {.test}\n    A = 1\n    ```\n'
    )
    assert site.run("page.md", "--check-first", "--variant", "A").status == 0
    assert site.run("page.md", "--check-first", "--variant", "B").status == 2


def test_the_baseline_is_respected(site):
    site.step(FAULT)
    site.command("check", "page.md", "--write-baseline")
    assert site.run("page.md", "--check-first").status == 1


def test_a_secret_in_the_faulty_line_is_masked(site):
    site.step("export API_TOKEN=very-private; ls \\ \n  -l")
    outcome = site.run("page.md", "--check-first", "--annotations")
    assert outcome.status == 2 and "very-private" not in outcome.said + str(outcome.report)
