import json

import pytest

from doctorial.checks import check_pages, merged, named_paths

HOME = "https://github.com/acme-org/acme"
RAW = "https://raw.githubusercontent.com/acme-org/acme"
SPHINX = {"docs/conf.py": ""}
MKDOCS = {"mkdocs.yml": "site_name: Acme\n"}
DOCUSAURUS = {"docusaurus.config.js": ""}


@pytest.fixture(autouse=True)
def files(repo):
    empty = ("docs/setup.md", "docs/guide/index.md", "docs/guide/tuning.rst", "docs/img/a b.png", "tools/plot.py")
    repo.write({".git/config": f"url = {HOME}.git\n", ".gitignore": "docs/made/\n", **dict.fromkeys(empty, "")})


def found_in(repo, name, text):
    repo.write({name: text})
    return repo.brief(check_pages([repo.root / name], repo.root), 0)


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ("[a](old.md#part)", "Correct the link"),
        ('![a](img/gone.png "A title")', "Correct the link"),
        ("[`a`](../plot.py)", "../tools/plot.py"),
        ("[a](Setup.md)", "setup.md"),
        ("[a](tuning.md)", "guide/tuning.rst"),
        ('<img width="5" src="gone.png">', ""),
        ("[a]: <old.md>\n\nSee [a].", ""),
        ("[a](www.example.com/a)", "https://www.example.com/a"),
        (f"See {HOME}/blob/main/plot.py.", "tools/plot.py"),
        (f"[a]({HOME}/tree/master/gone#top)", ""),
        ("[a](https://colab.research.google.com/github/acme-org/acme/blob/main/a.ipynb)", ""),
        (f"![a]({RAW}/refs/heads/main/a.png?raw=true)", ""),
        ("It costs $5 for [a](old.md) or $6.", ""),
    ],
)
def test_a_dead_link_is_an_error_that_says_where_the_file_went(repo, text, advice):
    assert repo.found_on_page(f"# Title\n\n{text}\n") == "dead-link:3"
    assert advice in repo.check_page(text)[0].fix


@pytest.mark.parametrize(
    "text",
    [
        "[a](setup.md#x) [b](guide/) [c](img/a%20b.png) [d](<img/a b.png>) [e](../tools) [f](#top) [g](mailto:a@b.c)",
        "`[a](old.md)` ``x ` [a](old.md)`` $f[a](old.md)$ <!-- \n\n[a](old.md) -->",
        "```text\n[a](old.md)\n```\n\n    [a](old.md)",
        "[unused]: old.md",
        "[a](made/report.md) [b](../../issues) [c](path/to/x.md) [d]({{ base }}/x.md) [e](link)",
        f"{HOME}/blob/v1.0/gone.py {HOME}/blob/0a1b2c3/gone.py {HOME}/issues/5 {HOME}/blob/main/tools/<name>.py",
        f"{HOME}/blob/main/tools/plot.py#L3, https://github.com/other-org/acme/blob/main/gone.py",
        "<!-- doctorial: ignore-page dead-link -->\n[a](old.md)",
    ],
)
def test_what_is_sound_or_no_link_gives_no_finding(repo, text):
    assert repo.found_on_page(text) == ""


@pytest.mark.parametrize(
    ("site", "text", "expected"),
    [
        (SPHINX, "[a](setup) [b](guide/tuning.html) [c](/guide/index.md) [d](a-label) [e](genindex.html)", ""),
        (SPHINX, "{doc}`setup` {doc}`A <guide/tuning>` {doc}`numpy:user/basics`", ""),
        (SPHINX, "{doc}`guide/gone`", "dead-link:1"),
        (SPHINX, "[a](guide/gone.html)", "dead-link:1"),
        (SPHINX, "```{figure} img/gone.png\n```", "dead-link:1"),
        ({"docs/conf.py": "extensions = ['sphinx_gallery']"}, "[a](gallery/first.md)", ""),
        ({"docs/conf.py": "shutil.copy('../NEWS', 'news.md')"}, "[a](news.md)", ""),
        ({"docs/conf.py": "shutil.copytree(a, b)", "lab/one.ipynb": ""}, "[a](guide/one.ipynb)", "dead-link:1?"),
        (MKDOCS, "[a](../setup/) [b](../img/a%20b.png) [c](/other/product/)", ""),
        (MKDOCS, "[a](gone)", "dead-link:1"),
        ({"docs/_toctree.yml": ""}, "[a](setup) [b](./guide/index#x) [c](../other/model)", ""),
        ({"docs/_toctree.yml": ""}, "[a](gone#x)", "dead-link:1"),
        ({"docs/_toctree.yml": "", "docs/_redirects.yml": "gone: setup"}, "[a](gone)", ""),
        ({**MKDOCS, ".github/workflows/docs.yml": "run: cp NEWS docs/news.md"}, "[a](news.md)", ""),
        (DOCUSAURUS, "[a](a-slug) [b](/docs/a-slug) [c](/img/logo.png)", ""),
        (DOCUSAURUS, "[a](./gone.mdx)", "dead-link:1"),
        ({**MKDOCS, "docs/guide/all.md": '--8<-- "docs/page.md"'}, "[a](tuning.rst)", ""),
    ],
)
def test_a_link_is_read_as_its_site_may_read_it(repo, site, text, expected):
    repo.write(site)
    assert repo.found_on_page(text) == expected


def test_outside_a_site_a_link_must_name_its_file_exactly(repo):
    assert found_in(repo, "README.md", "[a](/docs/setup.md)\n[b](docs/setup)") == "dead-link:2"


def test_a_readme_may_have_links_for_the_place_that_links_to_it(repo):
    assert found_in(repo, "README.md", "[a](setup.md)") == "dead-link:1"
    (repo.root / "docs/index.md").symlink_to("../README.md")
    assert found_in(repo, "README.md", "[a](setup.md)") == ""


def test_restructured_text_has_links_of_its_own(repo):
    repo.write(SPHINX)
    lines = [
        "`a <one.py>`_ and ``:doc:`code``` and :doc:`tuning` and `b <label_>`_",
        ".. image:: two.png",
        ".. a comment\n   `a <hidden.py>`_",
        ":doc:`Three <three>`",
    ]
    assert found_in(repo, "docs/guide/a.rst", "\n\n".join(lines)) == "dead-link:1 dead-link:3 dead-link:8"


def test_a_notebook_and_mdx_have_links_outside_their_code(repo):
    cells = [("markdown", "[a](one.py) ![b](attachment:b.png)"), ("code", "x = calls[0](two.py)")]
    notebook = {"nbformat": 4, "cells": [{"cell_type": kind, "source": [text]} for kind, text in cells]}
    assert found_in(repo, "lab/a.ipynb", json.dumps(notebook, indent=1)) == "dead-link:7"
    assert found_in(repo, "docs/a.mdx", "{/* [a](one.py) */}\n\n<Tip>\n[b](two.py)\n</Tip>\n") == "dead-link:4"


def test_a_comment_silences_the_paragraph_under_it(repo):
    page = "<!-- doctorial: ignore dead-link -->\n\nSee\n[a](one.md).\n\n[b](two.md)"
    assert repo.found_on_page(page) == "dead-link:6"


def test_links_into_one_folder_that_is_gone_are_one_finding(repo):
    (finding,) = merged(repo.check_page("[a](../old/a.py)\n[b](../old/b.py)\n[c](../old/deep/c.py)"))
    assert finding.message.endswith("(also lines 2, 3)")


def test_silencing_one_link_leaves_the_others_to_the_same_place(repo):
    page = "<!-- doctorial: ignore dead-link -->\n[a](one.md)\n\n[b](one.md)"
    assert repo.found_on_page(page) == "dead-link:4"


def test_a_download_of_a_file_that_is_gone_is_found(repo):
    assert repo.found(f"wget {RAW}/main/tools/plot.py\ncurl -O {RAW}/main/plot.py") == "dead-link:2"


def test_only_the_default_branch_is_judged(repo):
    repo.write({".git/refs/remotes/origin/HEAD": "ref: refs/remotes/origin/develop\n"})
    assert repo.found_on_page(f"{HOME}/blob/main/a.py\n{HOME}/blob/develop/b.py") == "dead-link:2"


def test_a_page_depends_on_the_files_that_it_links_to(repo):
    repo.check_page(f"[a](old.md) [b](guide/gone) {HOME}/blob/main/tools/a.py\n```bash\nwget {RAW}/main/b.sh\n```")
    named = named_paths([repo.page], repo.root)[repo.page]
    assert named >= {"docs/old.md", "docs/guide/gone.rst", "tools/a.py", "b.sh"}


@pytest.mark.parametrize("piece", ["](", "`", "<a ", "$a ", "\n[a", "{doc}`", "<!--", "](a(", "` ``"])
def test_a_page_of_unclosed_marks_is_read(repo, piece):
    assert "dead-link" not in repo.found_on_page(piece * 3000)
