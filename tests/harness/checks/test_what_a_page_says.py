"""Pages that say they are archived or templates, usage lines, and files that the reader adds."""

import pytest

RUN = "python tools/go.py configs/wide.py"


@pytest.fixture(autouse=True)
def project(repo):
    repo.write({"tools/go.py": "", "configs/base.py": "", "pyproject.toml": '[project]\nname="acme"\nversion="2.0"'})


def under(repo, prose, tag=""):
    findings = repo.check_page(f"# Oak\n\n{prose}\n\n## Run\n\nNow:\n\n```bash{tag}\n{RUN}\n```\n")
    return [f"{one.severity} {one.rule}" for one in findings]


@pytest.mark.parametrize(
    "prose",
    [
        "> **This recipe is now\n> archived.**",
        "This example was archived on 2031-02-03.",
        "This is an archived tutorial.",
        "To run it, check out the\n[`oak-paper`](https://example.com/oak) tag.",
        "Switch to tag `v1.2` first.",
        "This is a sample README for contributors.",
    ],
)
def test_an_opening_that_disowns_todays_tree_leaves_a_warning(repo, prose):
    assert under(repo, prose) == ["warning missing-path"]
    assert under(repo, prose, " {.test}") == ["error missing-path"]


@pytest.mark.parametrize(
    "prose",
    [
        "Each run is archived.",
        "This code is archived on Zenodo.",
        "This folder is archived to a bucket each night.",
        "This project is not archived.",
        "Switch to the `nightly` tag of our image.",
        "Check out the `v2.0` tag.",
        "This is a template for training.",
        "```text\nThis project is archived.\n```",
        "Words.\n\n" * 12 + "This example was archived.",
        "Add `wide.py` to your list.",
        "We renamed it to `wide.py`.",
        "Rename `wide.py` to `narrow.py`.",
        "Rename the run, and pass it to `wide.py`.",
    ],
)
def test_other_words_leave_the_error(repo, prose):
    repo.write({"old/wide.py": ""})
    assert under(repo, prose) == ["error missing-path"]


@pytest.mark.parametrize(
    "prose",
    [
        'Add the following "wide.py" beside the others.',
        "Start by adding a new `configs/wide.py`.",
        "Rename your version to `wide.py`.",
        "I named my edited version as `wide.py`.",
    ],
)
def test_the_reader_adds_or_renames_a_file(repo, prose):
    repo.write({"old/wide.py": ""})
    assert under(repo, prose) == []
    assert under(repo, prose, " {.test}") == ["error missing-path"]


@pytest.mark.parametrize(
    ("opening", "expected"),
    [("This page is a template.", "dead-link:3?"), ("This is an example project.", "dead-link:3")],
)
def test_a_templates_links_may_be_dummies(repo, opening, expected):
    assert repo.found_on_page(f"{opening}\n\n[config](./net.py)\n") == expected


@pytest.mark.parametrize(
    ("commands", "rule"),
    [
        ("python tools/go.py \\\n  [--fast] \\\n  [--seed N] \\", "dangling-backslash"),
        ("python tools/go.py \\\n  --fast\n  [optional arguments]", "missing-backslash"),
    ],
)
def test_a_usage_line_is_not_continued_for_typing(repo, commands, rule):
    assert repo.found(commands) == ""
    assert (rule, "error") in [(one.rule, one.severity) for one in repo.check(commands, " {.test}")]


def test_a_command_beside_a_usage_line_is_still_judged(repo):
    assert repo.found("python tools/go.py [--fast]\npython tools/go.py --fast \\") == "dangling-backslash:2"
    assert repo.found("python tools/go.py \\\n  --fast\n  [your bucket]") == "missing-backslash:2"
