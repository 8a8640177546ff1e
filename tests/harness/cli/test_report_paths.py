"""A report's flag with its file name forgotten takes the next word, which is often a page."""

import pytest

PAGE = "```bash {.test}\ntrue\n```\n"


@pytest.mark.parametrize("command", ["check", "run"])
@pytest.mark.parametrize("flag", ["--json", "--junit", "--sarif", "--summary"])
def test_a_page_is_not_written_over_and_an_earlier_report_is(site, command, flag):
    page = site.write(PAGE, "docs/a.md")
    words = [command, *(["--cluster=local"] if command == "run" else [])]
    outcome = site.command(*words, flag, "docs/a.md")
    assert (outcome.status, page.read_text()) == (2, PAGE) and "is not a report" in outcome.said
    assert [site.command(*words, "docs/a.md", flag, "docs/out.md").status for _ in range(2)] == [0, 0]


@pytest.mark.parametrize("name", ["train.py", "doctorial-baseline.json", "page.md"])
def test_nor_is_code_or_the_baseline(site, name):
    site.write(PAGE)
    path = site.write(PAGE, name)
    assert (site.command("mutate", "page.md", "--json", name).status, path.read_text()) == (2, PAGE)
