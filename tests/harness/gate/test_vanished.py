"""Under --changed, a block cannot stop being tested unseen."""

import pytest


def block(text, tags="", language="bash"):
    return f"```{language}{f' {{{tags}}}' if tags else ''}\n{text}\n```\n"


def page(*parts):
    return "\n".join(part if part.endswith("\n") else f"{part}\n" for part in parts)


FIRST = block("echo ready", ".test")
FIT = "python3 fit.py --steps 3 --rate 1"
SET_UP = "pip install --upgrade pip wheel jax optax\nexport SEED=1 HOSTS=2 STEPS=3"


@pytest.fixture
def change(repository):
    def change(old, new):
        repository.write(old, "docs/a.md")
        repository.branch()
        repository.write(new, "docs/a.md")
        return repository.selection()

    return change


def places(selection):
    return [f"{failure.path}:{failure.line}" for failure in selection.vanished]


@pytest.mark.parametrize(
    ("old", "new", "line"),
    [
        (page(FIRST, block(FIT, ".test")), page(FIRST, block(FIT)), 5),
        (page(FIRST, block(FIT, ".test")), page(block(f"{FIT} --fast", language="text"), FIRST), 1),
        (page(FIRST, "Train it:", block(FIT, ".test")), page(FIRST, "Train it:", block("make all")), 7),
        (page(FIRST, "<!-- test -->", block(FIT)), page(FIRST, block(FIT)), 5),
        (page(FIRST, block("ready", ".expect", "text")), page(FIRST, block("set", language="text")), 5),
        (page(FIRST, block("rm -f x", ".cleanup")), page(FIRST, block("rm -f x")), 5),
        (page(FIRST, block("a: 1", ".test file=x.yml", "yaml")), page(FIRST, block("a: 1", language="yaml")), 5),
        (block(FIT, ".test"), block(FIT), 1),
        (page(FIRST, FIRST), page(FIRST, block("echo ready")), 5),
        (block(f"{SET_UP}\n{FIT}", ".test"), page(block(SET_UP, ".test"), block(FIT)), 6),
        (page(FIRST, block(FIT, ".test"), block(SET_UP)), page(FIRST, block(f"{SET_UP}\n{FIT}")), 5),
        (page(block(FIT, ".test"), block("ok", ".expect")), page(block(FIT), block("ok")), 1),
        (page(FIRST, block(FIT, ".test")), page(FIRST, block(FIT), f"<!-- test\n{FIT}\n-->"), 5),
    ],
)
def test_a_block_that_is_still_there_without_its_tag_fails_at_its_line(change, old, new, line):
    assert places(change(old, new)) == [f"docs/a.md:{line}"]


@pytest.mark.parametrize(
    ("old", "new", "note"),
    [
        (page(FIRST, block(FIT, ".test")), FIRST, "docs/a.md: 1 tested block left this page."),
        (page(FIRST, block(FIT, ".test"), block(FIT)), page(FIRST, block(FIT)), "1 tested block left"),
        (page(block(FIT, ".test"), FIRST), page(FIRST, block("make docs")), "1 tested block left"),
        (page(FIRST, "Train it:", block(FIT, ".test")), page(FIRST, "See also this.", block("make")), "1 tested"),
        (block(f"{SET_UP}\n{FIT}", ".test"), page(block(f"{SET_UP}\n{FIT} --fast", ".test"), block(FIT)), "Selected"),
        (FIRST, page(block("echo ready"), FIRST, block("echo more")), "only in its prose"),
        (page(FIRST, block(FIT, '.test skip="slow"')), page(FIRST, block(FIT)), "Selected"),
        (
            page(FIRST, block(FIT, ".test"), block("ok", ".expect")),
            page(FIRST, block(FIT, '.test skip="needs a GPU"'), block("ok")),
            "docs/a.md:5: this block is now skipped: needs a GPU",
        ),
        (FIRST, block("echo ready", ".test only=real"), "docs/a.md:1: this block now runs only on real clusters."),
        (page(FIRST, block(FIT, ".test")), page(FIRST, f"<!-- test\n{FIT}\n-->"), "5: this step is now hidden"),
        (FIRST, f"---\ntutorial: {{clusters: [local]}}\n---\n{FIRST}", "docs/a.md now runs only on local."),
    ],
)
def test_other_edits_are_no_failure_and_what_is_tested_less_is_said(change, old, new, note):
    selection = change(old, new)
    assert places(selection) == []
    assert note in "\n".join(selection.notes)


@pytest.mark.parametrize("is_staged", [True, False])
def test_a_renamed_page_is_compared_with_what_it_was(repository, is_staged):
    repository.write(page("# Fit", block(FIT, ".test")), "docs/a.md")
    repository.branch()
    (repository.root / "docs/a.md").unlink()
    repository.write(page("# Fit", block(FIT)), "docs/guides/b.md")
    repository.git("add", "-A" if is_staged else "-u")
    assert places(repository.selection()) == ["docs/guides/b.md:3"]


@pytest.mark.parametrize(
    ("source", "before", "after", "failed"),
    [
        (FIRST, None, page("# More", block(FIT)), ["docs/b.md:3"]),
        (FIRST, "# More\n", page("# More", block(FIT)), ["docs/b.md:3"]),
        (None, block("true", ".test"), page(block("true", ".test"), block(FIT)), ["docs/b.md:5"]),
        (FIRST, None, page(block(FIT, ".test"), block(FIT)), []),
        (FIRST, None, block(FIT, '.test skip="slow"'), []),
        (FIRST, block(FIT), page("# More", block(FIT)), []),
    ],
)
def test_a_block_that_moves_to_another_page_must_keep_its_tag(repository, source, before, after, failed):
    path = repository.write(page(FIRST, block(FIT, ".test")), "docs/a.md")
    if before:
        repository.write(before, "docs/b.md")
    repository.branch()
    path.write_text(source) if source else path.unlink()
    repository.write(after, "docs/b.md")
    assert places(repository.selection()) == failed


def test_a_block_in_an_include_fails_once_where_it_is_written(repository):
    repository.write(page("Words", block(FIT, ".test")), "parts/x.md")
    for name in "ab":
        repository.write(page(FIRST, '--8<-- "parts/x.md"'), f"docs/{name}.md")
    repository.branch()
    repository.write(page("Words", block(FIT)), "parts/x.md")
    assert places(repository.selection()) == ["parts/x.md:3"]


def test_a_block_in_a_prerequisite_outside_the_docs_fails_too(repository):
    repository.write(page(FIRST, block(FIT, ".test")), "ci/seed.md")
    repository.page("docs/a.md", front="requires: [../ci/seed.md]")
    repository.branch()
    repository.write(page(FIRST, block(FIT)), "ci/seed.md")
    assert places(repository.selection()) == ["ci/seed.md:5"]


@pytest.mark.parametrize(
    ("edit", "note"),
    [
        (lambda docs: docs.git("rm", "docs/a.md"), "docs/a.md had tests, and was deleted."),
        (lambda docs: docs.git("mv", "docs/a.md", "a.md"), "and was moved to a.md, where it is not run."),
        (lambda docs: docs.write("exclude: [docs/a.md]", "doctorial.yaml"), "docs/a.md had tests, and is now excluded"),
    ],
)
def test_a_page_that_no_longer_runs_is_said(repository, edit, note):
    repository.page("docs/a.md")
    repository.page("docs/b.md", "echo other")
    repository.branch()
    edit(repository)
    selection = repository.selection()
    assert not selection.pages and not selection.vanished and note in "\n".join(selection.notes)


def test_the_run_ends_with_1_though_no_page_is_left_to_run(repository, change):
    change(block("false", ".test"), block("false"))
    outcome = repository.run("--annotations")
    assert outcome.status == 1 and 'skip="why"' in outcome.said
    assert "::error file=docs/a.md,line=1," in outcome.said
