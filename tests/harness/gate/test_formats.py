"""The commands work on reStructuredText and MDX as on Markdown, and leave notebooks alone."""

import json
from pathlib import Path

import pytest

FORMS = {
    "rst": (".. test: {}\n\n.. code-block:: {}\n\n   {}\n\n", ".. test: \n\n"),
    "mdx": ("{{/* test: {} */}}\n```{}\n{}\n```\n\n", "{/* test:  */}\n"),
}
NOTEBOOK = json.dumps({"nbformat": 4, "nbformat_minor": 5, "metadata": {}, "cells": []})


@pytest.fixture(params=FORMS)
def suffix(request):
    return request.param


def step(suffix, text, options="", language="bash"):
    return FORMS[suffix][0].format(options, language, text)


def test_a_page_is_found_by_name_run_after_what_it_requires_and_updated(site, suffix):
    site.write("pages:\n  docs/page.*: {requires: [docs/setup]}\n", "doctorial.yaml")
    site.write(step(suffix, "export N=2"), f"docs/setup.{suffix}")
    site.write(NOTEBOOK, "docs/other.ipynb")
    text = step(suffix, 'echo "got $N"') + step(suffix, "got 1", ".expect", "text")
    page = site.write(text, f"docs/page.{suffix}")
    outcome = site.run("page")
    assert (outcome.status, outcome.failures[0]["line"]) == (1, text.split("got 1")[0].count("\n") + 1)
    assert "got $N" in Path(outcome.report["pages"][0]["archive"], "report.html").read_text()
    assert site.run("page", "--update").status == 0
    assert page.read_text() == text.replace("got 1", "got 2")
    for words in (["plan", "page"], ["status"], ["completion", "--list", "pages"]):
        said = site.command(*words).said
        assert "setup" in said
        assert "other" not in said


def test_the_gate_selects_the_edited_page_and_misses_a_lost_tag(repository, suffix):
    for name in "ab":
        repository.write(step(suffix, "echo one") + step(suffix, "echo two"), f"docs/{name}.{suffix}")
    repository.branch()
    page = repository.root / f"docs/a.{suffix}"
    page.write_text(page.read_text().replace("one", "1"))
    assert repository.selected() == [f"docs/a.{suffix}"]
    page.write_text(page.read_text().replace("1", "one").replace(FORMS[suffix][1], "", 1))
    (lost,) = repository.selection().vanished
    assert 'test: .test skip="why"' in lost.fix


def test_the_gate_follows_an_include_even_when_it_is_gone(repository):
    repository.write(".. include:: ../part.inc\n", "docs/a.rst")
    part = repository.write(step("rst", "echo one"), "part.inc")
    repository.branch()
    part.write_text(step("rst", "echo two"))
    assert repository.selected() == ["docs/a.rst"]
    part.unlink()
    assert repository.run().status != 0


def test_a_notebook_that_a_script_runs_is_code_to_the_gate(repository):
    repository.page("docs/a.md", "python run.py")
    repository.page("docs/b.md")
    repository.write('execute("docs/fit.ipynb")\n', "run.py")
    repository.write(NOTEBOOK, "docs/fit.ipynb")
    repository.branch()
    repository.append("docs/fit.ipynb", "\n")
    assert repository.selected() == ["docs/a.md"]
